//! Windows.
#![allow(unsafe_code, reason = "replaces the standard handles")]

use std::fs::File;
use std::io;
use std::os::windows::io::AsHandle;
use std::path::Path;

use windows_sys::Win32::System::Console::{STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle};

pub(crate) fn can_be_swapped(_: &Path) -> bool {
    false
}

pub(crate) fn lacks_file_events(_: &Path) -> bool {
    false
}

pub(crate) fn has_room_for_a_library() -> bool {
    true
}

/// Windows has no such limit.
pub(crate) fn keep_descriptors_free<T>(_newest: &T) {}

/// Windows cannot say whether a pipe has room, so this waits for its reader.
pub(super) fn write_standard_error(bytes: &[u8], _patience: std::time::Duration) -> usize {
    io::Write::write_all(&mut io::stderr(), bytes).map_or(0, |()| bytes.len())
}

pub(super) fn take_streams() -> io::Result<(File, File)> {
    let input = io::stdin().as_handle().try_clone_to_owned()?;
    let output = io::stdout().as_handle().try_clone_to_owned()?;
    // The C runtime has its own table, which `printf` uses. Its `dup2` also closes the handles that children would inherit.
    // SAFETY: the descriptors are the runtime's own, and nothing else holds the handles that are closed.
    let is_done = unsafe {
        let empty = libc::open(c"NUL".as_ptr(), libc::O_RDWR);
        empty >= 0
            && libc::dup2(empty, 0) >= 0
            && (libc::dup2(2, 1) >= 0 || libc::dup2(empty, 1) >= 0)
            && SetStdHandle(STD_INPUT_HANDLE, libc::get_osfhandle(0) as _) != 0
            && SetStdHandle(STD_OUTPUT_HANDLE, libc::get_osfhandle(1) as _) != 0
    };
    if is_done { Ok((input.into(), output.into())) } else { Err(io::Error::last_os_error()) }
}
