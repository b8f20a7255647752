//! The files of a root, and this user's records of it. The host reads them to know what to run; the store and the
//! command change them. Nothing here runs a plugin's code or starts a thread. Apps use the crate `toolbay`, which has
//! the types that they need from here.
//!
//! | Module | Holds |
//! |---|---|
//! | [`trust`] | what the user has agreed to, and what a change would gain |
//! | [`plugin`] | a plugin's files: which they are, their hash, and their manifest |
//! | [`settings`], [`lockfile`] | `config.toml` and `.env`; `toolbay.lock` |
//! | [`log`], [`login`] | what `toolbay log` shows; the tokens of `toolbay login` |
//! | `root`, `text` | where each of these is; text as editors save it |
//! | `secrets`, `isolation`, `error` | the values to keep out of all that is shown; where code runs; why a root is unusable |

mod error;
mod isolation;
pub mod lockfile;
pub mod log;
pub mod login;
pub mod plugin;
mod root;
mod secrets;
pub mod settings;
mod text;
pub mod trust;

pub use self::error::Error;
pub use self::isolation::Isolation;
pub use self::root::{Root, data_folder, keep_out_of_git, logins_of_a_root, state_of_a_root, token_file};
pub use self::secrets::Secrets;
pub use self::text::read_text;
