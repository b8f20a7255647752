//! Why a toolkit did not start. Each text is one line with the cause and the fix, for a status.

use std::path::PathBuf;
use std::time::Duration;

use toolbay_root::Isolation;
use toolbay_root::plugin::LoadError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum RunError {
    #[error(transparent)]
    Load(#[from] LoadError),
    /// No code of the plugin had run, so the plugin cannot have made this up.
    #[error(transparent)]
    Sandbox(#[from] toolbay_sandbox::Error),
    #[error("it is compiled into the app, so it cannot have isolation = \"{0}\"; load it from a file")]
    BuiltinCannotBeIsolated(Isolation),

    #[error("it gave no settings schema; the plugin says: {0}")]
    SettingsSchemaRefused(String),
    #[error("its settings schema is not JSON: {0}")]
    SettingsSchemaNotJson(serde_json::Error),
    /// `create_tools` made no toolkit.
    #[error("it did not start: {0}")]
    NotStarted(String),
    #[error("its `definitions` gave no answer")]
    NoDefinitions,
    /// The words of a plugin, or of a worker in which one runs.
    #[error("{0}")]
    Reported(String),

    #[error(
        "it needs a worker process, and this app offers none; call toolbay::run_worker_if_asked() first in main, \
         or name a program with HostBuilder::worker_program"
    )]
    NoWorkerProgram,
    #[error("cannot find this program, to run it as a worker: {0}")]
    OwnProgramMissing(std::io::Error),
    #[error("cannot start the worker {}: {cause}", program.display())]
    Spawn { program: PathBuf, cause: std::io::Error },
    #[error("cannot describe it to a worker ({0}); use only UTF-8 in its paths")]
    UnsendableConfig(serde_json::Error),
    #[error("its worker's first answer is invalid ({0}); use a worker of the host's own version")]
    InvalidFirstAnswer(serde_json::Error),
    #[error("its worker {0} while loading")]
    EndedWhileLoading(String),
    #[error("it did not load within {}", humantime::format_duration(*.0))]
    LoadTimeout(Duration),
    #[error("it is no longer wanted")]
    Abandoned,
    #[error("it was tried in a child first, and {0}; fix the plugin, or remove it")]
    ProbeCrashed(Box<RunError>),
    #[error("{0} (that was within the last hour; touch its file, or change its settings, to try again now)")]
    HungBefore(String),
}

impl RunError {
    pub(crate) fn is_hang(&self) -> bool {
        match self {
            Self::ProbeCrashed(cause) => cause.is_hang(),
            other => matches!(other, Self::LoadTimeout(_)),
        }
    }

    /// Whether the worker died or hung, rather than answer with an error.
    pub(super) fn is_crash(&self) -> bool {
        matches!(self, Self::EndedWhileLoading(_) | Self::LoadTimeout(_))
    }
}
