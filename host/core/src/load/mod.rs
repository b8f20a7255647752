//! From a folder to code that can run, in this order: `discover` the files, copy them to the
//! `copies`, `inspect` the copy, which makes it a `plugin`, and `open` its `library` after those that it
//! is `linked` to. A copy is named by its `hash`, which a `memo` keeps while the file does not change.
//! `c_library` tells whether a Linux build can run on this system.

mod bundled;
mod c_library;
mod copies;
pub(crate) mod discover;
mod error;
mod hash;
mod inspect;
mod library;
mod linked;
mod memo;
mod open;
mod plugin;

pub use self::bundled::bundled_library;
pub use self::c_library::{CLibrary, c_library_of};
pub(crate) use self::copies::{COPIES, Copies, PARKED, PROBED};
pub use self::error::LoadError;
pub use self::hash::{TreeHash, hash_folder, list_folder};
pub use self::inspect::{any_plugin, needed_by};
pub(crate) use self::library::Symbols;
pub(crate) use self::open::open_plugin;
pub use self::plugin::plugin_at;
pub(crate) use self::plugin::{Code, Installed, Plugin, PluginFile};
