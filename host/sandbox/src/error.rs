//! Why a process cannot be confined. A child sends these to its parent, so each is plain data.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{InvalidNetGrant, Obstacle, Unavailable};

/// A refused grant, or a failed step. The text names the cause and the fix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error("{0}; isolation = \"process\" runs the toolkit unconfined")]
    Unavailable(Unavailable),
    #[error("cannot create {}: {cause}", path.display())]
    Create { path: PathBuf, cause: String },
    #[error("cannot use `{grant}` of `allow`: {cause}")]
    UnusableGrant { grant: String, cause: String },
    #[error(
        "cannot list {}, and so cannot find what must stay read-only in it; run `chmod u+rx` on it", .0.display()
    )]
    CannotSearch(PathBuf),
    #[error("cannot read {}, and so cannot find the scripts that git runs: {cause}; mend that file", file.display())]
    GitConfig { file: PathBuf, cause: String },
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
    #[error(transparent)]
    NetGrant(#[from] InvalidNetGrant),
    #[error(
        "this system has no user namespaces and no broker, without which a write grant on {} would include {}; \
         grant folders beside it instead, or {}", grant.display(), protected.display(), obstacle.advice()
    )]
    NeedsNamespaces { grant: PathBuf, protected: PathBuf, obstacle: Obstacle },
    #[error(
        "this system has no user namespaces and no broker, without which {path:?} cannot stay read-only inside a write grant; \
         grant folders beside it instead, or add it to `write` and to no `protect`, or {}", obstacle.advice()
    )]
    CannotKeepReadOnly { path: String, obstacle: Obstacle },
    #[error(
        "this system lets no broker watch over the sandbox, so the programs of `{0}` could create files that your own \
         tools then run, such as .envrc, and read secrets that you make meanwhile; `toolbay trust {0}` accepts that"
    )]
    NoBroker(String),
    #[error("the sandbox cannot {step}: {cause}; the toolkit does not run without it")]
    Step { step: String, cause: String },
}

impl Error {
    pub(crate) fn create(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |error| Self::Create { path: path.to_owned(), cause: error.to_string() }
    }
}
