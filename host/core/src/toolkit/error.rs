//! Why a toolkit does not run. Each text is one line with the cause and the fix, for a status.

use toolbay_root::Error;
use toolbay_root::settings::ToolkitSettings;
use toolbay_sandbox::InvalidNetGrant;
use toolbay_schema::SchemaError;
use toolbay_system::with_causes;

use crate::model::limits::{RESULT_BYTES, TOOLS_PER_TOOLKIT};
use crate::runner::RunError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum StartError {
    #[error(transparent)]
    Run(#[from] RunError),
    /// Nobody has tried to configure it, which is no failure.
    #[error("{missing}; set it in `config` under [toolkits.{toolkit}] in .toolbay/config.toml")]
    Unconfigured { toolkit: String, missing: String },
    /// `key` is the dotted path, inside the toolkit's table, of what is wrong.
    #[error("{message}")]
    Settings { key: String, message: String },
    #[error("its settings schema {0}")]
    SettingsSchema(SchemaError),
    #[error(transparent)]
    NetGrant(#[from] InvalidNetGrant),
    #[error("it has no private folder: {}", with_causes(.0))]
    StateFolder(Error),
    #[error("cannot name the root to the plugin: {0}")]
    UnsendableSetup(serde_json::Error),
    #[error("its definitions are larger than the limit of {} MiB", RESULT_BYTES >> 20)]
    DefinitionsTooLarge,
    #[error("its definitions are invalid: {0}")]
    InvalidDefinitions(serde_json::Error),
    #[error("it defines {0} tools, and the limit is {TOOLS_PER_TOOLKIT}; split the plugin")]
    TooManyTools(usize),
    #[error("its old version must stop first, and is stuck in a call; restart the host")]
    OldVersionStuck,
    #[error("its dependencies are not on this machine; `toolbay install` fetches them")]
    NoEnvironment,
    #[error("the host panicked while starting it; the log has the message")]
    Panicked,
}

impl StartError {
    /// Whether every reload should try again. These depend on files that no spec covers, such as a link in a
    /// granted path, and come before any of the plugin's code runs, so a retry cannot hang.
    pub(crate) fn is_worth_retrying(&self) -> bool {
        matches!(self, Self::Run(RunError::Sandbox(_) | RunError::Spawn { .. }) | Self::StateFolder(_))
    }

    /// Its text, with the line that it is about in `settings` as they are now.
    pub(crate) fn located_in(&self, settings: &ToolkitSettings) -> String {
        match self {
            Self::Settings { key, message } => settings.locate(key, message),
            other => other.to_string(),
        }
    }
}
