//! What differs between operating systems, except loading a library and running a worker.

mod standard_error;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

pub use self::standard_error::log_line;
pub(crate) use self::system::{can_be_swapped, has_room_for_a_library, keep_descriptors_free, lacks_file_events};
#[cfg(unix)]
use self::unix as system;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(crate) use self::unix::release_free_memory;
#[cfg(windows)]
use self::windows as system;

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

/// Takes the lock of a file that is open for appending, until it is closed. It goes on without one where the system
/// has none for such a file, or another program keeps it.
pub(crate) fn lock_for_a_moment(file: &File) {
    let began = Instant::now();
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && began.elapsed() < Duration::from_secs(1) {
        std::thread::sleep(Duration::from_micros(50));
    }
}
