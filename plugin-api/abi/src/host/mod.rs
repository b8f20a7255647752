//! The host's side of the ABI, as safe Rust. The host, `toolbay check` and the SDK's test kit all
//! call plugins through it. It is no part of this crate's API.
//!
//! | Module | Holds |
//! |---|---|
//! | `plugin` | a [`Plugin`]: code from which toolkits are made |
//! | `toolkit` | a [`Toolkit`]: one safe method for each slot of its vtable |
//! | `inbox` | the host's table, through which a toolkit's messages reach an [`Inbox`] |
//! | `replies` | the replies that a plugin is handed, and the strict ones that notice misuse |
//! | `error` | how a plugin can break the contract |
//! | `grant` | [`Permissions`](crate::Permissions), one [`Grant`] at a time |
//! | `fill` | puts a toolkit's settings into its permissions |

mod error;
mod fill;
mod grant;
mod inbox;
mod plugin;
mod replies;
mod toolkit;

pub use self::error::{Breach, CreateError};
pub use self::fill::settings_in;
pub use self::grant::{Grant, GrantSlot};
pub use self::inbox::{BorrowedReply, Inbox, Message};
pub use self::plugin::Plugin;
pub use self::replies::{OnAnswer, OwnedAnswer};
pub use self::toolkit::{Call, Toolkit};
