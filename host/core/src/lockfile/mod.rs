//! What `toolbay-store` writes and a host reads.
//!
//! `format` is the lock file, and `texts` reads it together with the settings.

mod format;
mod texts;

pub use self::format::{FIRST_PARTY, FORMAT, Lock, Locked, platform};
pub use self::texts::{Paths, Proposal, Texts};
