//! File events in, "look again" out. Between changes, a host has no thread for this.
//!
//! `events` are the system's, `watcher` looks after them, and `interest` works out which folders to watch and which
//! events matter.

mod events;
mod interest;
mod watcher;

pub(crate) use self::watcher::{Watch, Watcher};
