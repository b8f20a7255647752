//! File events in, "look again" out. Between changes its thread sleeps.
//!
//! `watcher` waits for events, and `interest` works out which folders to watch and which events matter.

mod interest;
mod watcher;

pub(crate) use self::watcher::{Watch, Watcher};
