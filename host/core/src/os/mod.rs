//! What differs between operating systems, except loading a library and running a worker.

mod stamp;
mod standard_error;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub(crate) use self::stamp::Stamp;
pub use self::standard_error::log_line;
pub(crate) use self::system::{
    can_be_swapped, has_room_for_a_library, keep_descriptors_free, lacks_file_events, private_folder,
};
#[cfg(unix)]
use self::unix as system;
#[cfg(windows)]
use self::windows as system;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(crate) use self::unix::{glibc_version, release_free_memory};

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn glibc_version() -> Option<&'static str> {
    None
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn release_free_memory() {}

/// Whether something is mounted on `path`, as a container's single files are.
#[cfg(target_os = "linux")]
pub(crate) fn is_mount_point(path: &Path) -> bool {
    use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};

    statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())
        .is_ok_and(|facts| facts.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn is_mount_point(_path: &Path) -> bool {
    false
}

/// Takes the process's real input and output. From now on, standard input is empty and standard
/// output leads to standard error, for plugins and their children too.
pub fn take_streams() -> io::Result<(File, File)> {
    system::take_streams()
}

/// Opens a file for appending. If it is new, only this user can read it.
pub(crate) fn append_privately(path: &Path) -> io::Result<File> {
    system::options(0o600).create(true).append(true).open(path)
}

/// Takes the lock of a file that is open for appending, until it is closed. It goes on without one where the system
/// has none for such a file, or another program keeps it.
pub(crate) fn lock_for_a_moment(file: &File) {
    let began = Instant::now();
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && began.elapsed() < Duration::from_secs(1) {
        std::thread::sleep(Duration::from_micros(50));
    }
}

/// Opens the file at `path` to take a lock on it, which Windows refuses for one that only appends.
pub(crate) fn lock_file(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// What is in `folder`, as far as it can be listed.
pub(crate) fn entries_of(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = folder.read_dir() else { return Vec::new() };
    entries.flatten().map(|entry| entry.path()).collect()
}

/// Creates a file that only its owner can change.
pub(crate) fn create_new(path: &Path, executable: bool) -> io::Result<File> {
    system::options(if executable { 0o755 } else { 0o644 }).create_new(true).write(true).open(path)
}
