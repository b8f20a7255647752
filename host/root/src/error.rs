//! Why a host or a root cannot be had. A failed plugin or call is no such error.

use std::path::{Path, PathBuf};

/// A fault that stops a host from being built or reloaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The settings are wrong, outside any toolkit's own table.
    #[error("{}{}: {message}", file.display(), line.map(|line| format!(", line {line}")).unwrap_or_default())]
    #[non_exhaustive]
    Settings {
        /// The settings file.
        file: PathBuf,
        /// Counted from 1.
        line: Option<usize>,
        /// What is wrong, and the fix.
        message: String,
    },
    /// `max_permissions` has an entry that grants nothing.
    #[error("in `max_permissions`: {0}")]
    Ceiling(String),
    /// A root that was found by looking upward has not been trusted.
    #[error(
        "{} holds a .toolbay folder that you have not trusted, and its plugins would run with all your rights; \
         if you trust them, run `toolbay trust`", root.display()
    )]
    #[non_exhaustive]
    Untrusted {
        /// The root.
        root: PathBuf,
    },
    /// The user has no folder for application data.
    #[error("cannot find this user's data folder; set HOME, or name a root with --root")]
    NoDataFolder,
    /// A file or folder cannot be used.
    #[error("cannot {step} {}", path.display())]
    #[non_exhaustive]
    Io {
        /// What was tried, such as "read".
        step: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },
    /// The app asked to change a toolkit that does not exist, or that would then not run.
    #[error("nothing was changed for the toolkit `{name}`: {cause}")]
    #[non_exhaustive]
    Toolkit {
        /// The toolkit.
        name: String,
        /// What is wrong, and the fix.
        cause: String,
    },
    /// `Host::shutdown` was called.
    #[error("the host has been shut down; build a new one")]
    ShutDown,
    /// The host's threads and workers belong to the process from which this one was forked.
    #[error("the host was inherited through `fork`, which copies none of its threads; build a new one in this process")]
    Forked,
}

/// For the host, which cannot write out a variant that may grow.
#[doc(hidden)]
impl Error {
    pub fn settings(file: PathBuf, message: String) -> Self {
        Self::Settings { file, line: None, message }
    }

    pub fn toolkit(name: &str, cause: String) -> Self {
        Self::Toolkit { name: name.to_owned(), cause }
    }

    pub fn io(step: &'static str, path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io { step, path: path.to_owned(), source }
    }
}
