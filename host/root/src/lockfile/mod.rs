//! What `toolbay-store` writes and a host reads.
//!
//! `format` is the lock file, `server` its entries for MCP servers, and `texts` reads it together with the settings.

mod format;
mod script;
mod server;
mod texts;

pub use self::format::{FIRST_PARTY, Lock, Locked};
pub use self::script::Script;
pub use self::server::{LockedServer, ServerStart, platform, server_store};
pub use self::texts::{Proposal, Texts, installed_folder, staged_settings};
