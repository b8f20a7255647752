//! A plugin's files, read without running any of them.
//!
//! `discover` lists them, `hash` names their content, and `find` picks the library among them, whose manifest `inspect`
//! reads. `c_library` tells whether a Linux build can run on this system. `bundled` finds those that come with Toolbay.

mod bundled;
mod c_library;
pub mod discover;
mod error;
mod find;
mod hash;
mod inspect;

pub use self::bundled::bundled_library;
pub use self::c_library::{CLibrary, c_library_of};
pub use self::error::LoadError;
pub use self::find::{find_library, plugin_at};
pub use self::hash::{TreeHash, digest, hash, hash_folder, list_folder};
pub use self::inspect::{inspect, needed, needed_by};

/// The most files in a plugin's folder.
pub const FILES_PER_PLUGIN: usize = 10_000;
