//! What differs between operating systems, but for loading a library and isolating one.

#[cfg(target_os = "linux")]
mod pages;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

#[cfg(target_os = "linux")]
pub(crate) use self::pages::release_pages;
pub(crate) use self::system::{has_room_for_a_library, lacks_file_events, private_folder, user_id};
#[cfg(unix)]
use self::unix as system;
#[cfg(windows)]
use self::windows as system;

#[cfg(not(target_os = "linux"))]
pub(crate) fn release_pages(_address: usize) {}

/// Takes the process's real input and output. From now on, standard input is empty and standard
/// output leads to standard error, for plugins and their children too.
pub fn take_streams() -> io::Result<(File, File)> {
    system::take_streams()
}

/// Opens a file for appending. If it is new, only this user can read it.
pub(crate) fn append_privately(path: &Path) -> io::Result<File> {
    system::options(0o600).create(true).append(true).open(path)
}

/// Opens the file at `path` to take a lock on it, which Windows refuses for one that only appends.
pub(crate) fn lock_file(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Creates a file that only its owner can change.
pub(crate) fn create_new(path: &Path, executable: bool) -> io::Result<File> {
    system::options(if executable { 0o755 } else { 0o644 }).create_new(true).write(true).open(path)
}

/// What changes whenever a file does. On Unix, that holds even if a copy keeps its size and its modification time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
    /// Its device and inode.
    identity: (u64, u64),
    /// The time of its last change, which no program can set.
    changed: Option<SystemTime>,
    pub(crate) executable: bool,
}

impl Stamp {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        system::stamp(metadata)
    }

    /// Whether the next change is sure to give another stamp. Some file systems count in seconds.
    pub(crate) fn is_settled(&self) -> bool {
        self.changed.is_some_and(|changed| changed.elapsed().is_ok_and(|age| age > Duration::from_secs(2)))
    }
}
