//! Linux and macOS.
#![allow(unsafe_code, reason = "counts thread keys, and asks the C library for its free memory")]

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Resource, getrlimit, setrlimit};

/// Whether another user could put another folder in the place of the real `path`.
pub(crate) fn can_be_swapped(path: &Path) -> bool {
    // A sticky folder such as /tmp is safe, and so is the group that many systems give each user.
    let is_safe = |above: Metadata| [0, user_id()].contains(&above.uid()) && above.mode() & 0o1002 != 0o002;
    !path.ancestors().skip(1).all(|above| above.metadata().is_ok_and(is_safe))
}

/// Whether `path` is on a file system that reports no changes made by other machines.
pub(crate) fn lacks_file_events(path: &Path) -> bool {
    // Linux's numbers for NFS, SMB, CIFS, SMB2, 9p, FUSE (virtiofs too), Ceph and VirtualBox's shared folders.
    const REMOTE: [u64; 8] =
        [0x6969, 0x517B, 0xFF53_4D42, 0xFE53_4D42, 0x0102_1997, 0x6573_5546, 0x00C3_6400, 0x786F_4256];
    cfg!(target_os = "linux")
        && rustix::fs::statfs(path).is_ok_and(|system| REMOTE.contains(&(system.f_type as u64 & 0xFFFF_FFFF)))
}

fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// False when one more library could end the process. Each Rust library that starts a thread takes one
/// of a process's few keys for thread-local data, never gives it back, and aborts if there is none.
pub(crate) fn has_room_for_a_library() -> bool {
    // Libraries that are loaded already may yet take theirs.
    const RESERVE: usize = 12;
    let take = || {
        let mut key = 0;
        // SAFETY: `key` outlives the call, and there is no destructor.
        (unsafe { libc::pthread_key_create(&mut key, None) } == 0).then_some(key)
    };
    let keys: Vec<_> = std::iter::from_fn(take).take(RESERVE).collect();
    for key in &keys {
        // SAFETY: the key is ours alone, and was never used.
        unsafe { libc::pthread_key_delete(*key) };
    }
    keys.len() == RESERVE
}

/// Raises the soft limit on open files once `newest` is past half of it. Each worker takes four, and the
/// usual limit is 1,024. A host with few toolkits leaves the limit alone, as its children inherit it.
pub(crate) fn keep_descriptors_free(newest: &impl AsRawFd) {
    let mut limit = getrlimit(Resource::Nofile);
    if let Some(soft) = limit.current
        && u64::try_from(newest.as_raw_fd()).is_ok_and(|number| number > soft / 2)
    {
        limit.current = Some(soft.saturating_mul(4).min(limit.maximum.unwrap_or(u64::MAX)));
        // If this is refused, the start that runs out of descriptors says so.
        let _ = setrlimit(Resource::Nofile, limit);
    }
}

/// Returns how many bytes were written before the reader took none for `patience`.
pub(super) fn write_standard_error(bytes: &[u8], patience: Duration) -> usize {
    let stream = rustix::stdio::stderr();
    let patience = patience.try_into().ok();
    let mut written = 0;
    while written < bytes.len() {
        let mut waiting = [PollFd::new(&stream, PollFlags::OUT)];
        if retry_on_intr(|| poll(&mut waiting, patience.as_ref())) != Ok(1) {
            break;
        }
        // A pipe that is ready takes this much without waiting.
        let piece = &bytes[written..bytes.len().min(written + libc::PIPE_BUF)];
        let Ok(count @ 1..) = retry_on_intr(|| rustix::io::write(stream, piece)) else { break };
        written += count;
    }
    written
}

pub(super) fn take_streams() -> io::Result<(File, File)> {
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok((input.into(), output.into()))
}

/// Gives the system back what the C library's allocator, which plugins use, has free. By itself it keeps all that
/// lies below memory in use.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(crate) fn release_free_memory() {
    // SAFETY: any thread may call it at any time, and it touches no memory that is in use.
    unsafe { libc::malloc_trim(0) };
}
