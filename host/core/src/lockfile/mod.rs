//! What `toolbay-store` writes and a host reads.
//!
//! `format` is the lock file, `texts` reads it together with the settings, and `consent` records which
//! builds may run outside the sandbox.

mod consent;
mod format;
mod texts;

pub(crate) use self::consent::chosen_for;
pub use self::consent::{consent, consent_file, key_of_toolkit};
pub use self::format::{FIRST_PARTY, FORMAT, Lock, Locked, platform};
pub use self::texts::{Paths, Proposal, Texts};
