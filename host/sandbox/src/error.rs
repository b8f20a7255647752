//! Why a process cannot be confined. A child sends these to its parent, so each is plain data.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A refused grant, or a failed step. The text names the cause and the fix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error("{0}; isolation = \"process\" runs the toolkit unconfined")]
    Unavailable(Unavailable),
    #[error("cannot create {}: {cause}", folder.display())]
    CreateFolder { folder: PathBuf, cause: String },
    #[error("cannot use `{grant}` of `allow`: {cause}")]
    UnusableGrant { grant: String, cause: String },
    #[error("`allow` names {0}, which is the host's own and cannot be granted")]
    GrantIsProtected(String),
    #[error(
        "`allow.write` includes {}, which the host itself uses; grant a narrower folder, or move that into .toolbay/",
        .0.display()
    )]
    CannotHide(PathBuf),
    #[error("`{0}` of `allow` is a link that leads out of the root; grant its target by its full path")]
    LinkLeavesRoot(String),
    #[error("`{0}` of `allow` goes through a link that the toolkit can change; grant its target instead")]
    WritableLink(String),
    #[error(
        "this system has no user namespaces, without which a write grant on {} would include {}; \
         grant folders beside it instead", grant.display(), protected.display()
    )]
    NeedsNamespaces { grant: PathBuf, protected: PathBuf },
    #[error("the sandbox cannot {step}: {cause}; the toolkit does not run without it")]
    Step { step: String, cause: String },
}

/// Why this system can confine nothing at all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Unavailable {
    #[error("this system has no sandbox, which needs Linux")]
    NotLinux,
    #[error(
        "this system has no sandbox, as its kernel lacks Landlock, of Linux 5.13 and later, or has it switched off"
    )]
    NoLandlock,
    #[error("this system has no sandbox, as Landlock failed ({0})")]
    LandlockFailed(String),
    #[error("this system has no sandbox, as it needs either user namespaces or Linux 6.12")]
    NoSignalLimit,
}
