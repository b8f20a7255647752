//! From a plugin's files to code that can run, in this order: copy them to the `copies`, read the copy, which makes it a
//! `plugin`, and `open` its `library` after those that it is `linked` to. A copy is named by its hash, which a `memo`
//! keeps while the file does not change.

mod copies;
mod library;
mod linked;
mod memo;
mod open;
mod plugin;

pub(crate) use self::copies::{COPIES, Copies, PARKED, PROBED};
pub(crate) use self::library::Symbols;
pub(crate) use self::open::open_plugin;
pub(crate) use self::plugin::{Code, Installed, Plugin, PluginFile};
