//! What the user has agreed to run in a root.
//!
//! Others can change the files that a repository tracks. So a record outside the root says what was agreed to, and a
//! change to such a file that adds rights waits for `toolbay trust`. A toolkit that may write `.git` can stage any file,
//! so a root that has had such a grant is *guarded*: all of its files count as tracked.
//!
//! | Module | Does |
//! |---|---|
//! | `roots` | `Root::init` and `Root::trust` |
//! | `repositories` | which roots become guarded |
//! | `tracked` | which files a repository tracks |
//! | `rights` | what the settings and the lock file give each toolkit, and what one state adds to another |
//! | `record` | a root's record, and each way in which it accepts a change |
//! | `gate` | holds back, in a host, what is not accepted |
//! | `overview` | describes a root to the person who is to trust it |

mod gate;
mod overview;
mod record;
mod repositories;
mod rights;
mod roots;
mod tracked;

pub(crate) use self::gate::{Gate, can_others_change};
pub use self::overview::{Overview, overview, waiting_for_trust};
pub(crate) use self::record::{GUARDED, RECORDS, is_guarded};
pub use self::record::{accept_build, accept_plugin};
pub(crate) use self::repositories::guard_if_git_is_granted;
