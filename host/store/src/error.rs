//! Why an operation did not happen. After any of these errors the root is as it was, except that a
//! restore keeps the plugins that it could restore.

use std::path::{Path, PathBuf};

/// A failure, with its cause and its fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A source cannot be named, fetched or built.
    #[error("{0}")]
    Source(String),
    /// A package, a library or a key is not what it should be.
    #[error("{0}")]
    Invalid(String),
    /// The plugin does not fit this root: a name is taken or missing, or it does not start.
    #[error("{0}")]
    Unfit(String),
    /// A question was answered with no. It holds how to say yes.
    #[error("nothing was changed: {0}")]
    Declined(String),
    /// A file cannot be used.
    #[error("cannot {step} {}", path.display())]
    #[non_exhaustive]
    Io {
        /// What was tried.
        step: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        source: std::io::Error,
    },
    /// The root's settings or lock file are wrong.
    #[error(transparent)]
    Host(#[from] toolbay::Error),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// For `map_err`: makes an [`Error::Io`] that reads "cannot `step` `path`".
pub(crate) fn io(step: &'static str, path: &Path) -> impl FnOnce(std::io::Error) -> Error {
    move |source| Error::Io { step, path: path.to_owned(), source }
}
