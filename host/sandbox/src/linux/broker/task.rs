//! The thread that has made a request: its memory, its descriptors and its mask for new files.
#![allow(unsafe_code, reason = "`process_vm_readv` has no safe wrapper")]

use std::os::fd::{OwnedFd, RawFd};
use std::path::PathBuf;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

const LONGEST_PATH: usize = 4096;
/// A read of memory never crosses a multiple of this, as the next page may not exist.
const STEP: u64 = 512;

#[derive(Clone, Copy)]
pub(super) struct Task(pub(super) Pid);

impl Task {
    pub(super) fn bytes(self, address: u64, length: usize) -> Result<Vec<u8>, Errno> {
        let mut bytes = vec![0; length];
        let here = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
        let there = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: length };
        // SAFETY: the kernel writes at most `length` bytes to `bytes`, and checks the other address itself.
        let read = unsafe { libc::process_vm_readv(self.0.as_raw_pid(), &here, 1, &there, 1, 0) };
        // Docker 20 refuses that call, and not this slower way.
        let read = if read < 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::EPERM) {
            let memory = rustix::fs::open(format!("/proc/{}/mem", self.0), OFlags::CLOEXEC, Mode::empty());
            memory.and_then(|memory| rustix::io::pread(memory, &mut bytes[..], address)).ok()
        } else {
            usize::try_from(read).ok()
        };
        if read == Some(length) { Ok(bytes) } else { Err(Errno::FAULT) }
    }

    /// Unlike the task's number, this never comes to mean another process.
    pub(super) fn memory(self) -> Result<OwnedFd, Errno> {
        rustix::fs::open(format!("/proc/{}/mem", self.0), OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())
    }

    /// So many numbers of 64 bits.
    pub(super) fn numbers<const N: usize>(self, address: u64) -> Result<[u64; N], Errno> {
        let bytes = self.bytes(address, N * 8)?;
        Ok(std::array::from_fn(|at| u64::from_ne_bytes(bytes.as_chunks().0[at])))
    }

    /// A C string, without its end.
    pub(super) fn text(self, mut address: u64) -> Result<Vec<u8>, Errno> {
        let mut text = Vec::new();
        while text.len() < LONGEST_PATH {
            let length = STEP - address % STEP;
            let part = self.bytes(address, length as usize)?;
            let end = part.iter().position(|byte| *byte == 0);
            text.extend(&part[..end.unwrap_or(part.len())]);
            if end.is_some() && text.len() < LONGEST_PATH {
                return Ok(text);
            }
            address = address.wrapping_add(length);
        }
        Err(Errno::NAMETOOLONG)
    }

    /// The link to what a descriptor has open, or to the working directory.
    pub(super) fn link_to(self, descriptor: RawFd) -> PathBuf {
        match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.0).into(),
            _ => format!("/proc/{}/fd/{descriptor}", self.0).into(),
        }
    }

    /// The very socket that it has open.
    pub(super) fn take(self, descriptor: RawFd) -> Result<OwnedFd, Errno> {
        let process = Pid::from_raw(self.field("status", "Tgid:", 10)? as i32).ok_or(Errno::SRCH)?;
        pidfd_getfd(pidfd_open(process, PidfdFlags::empty())?, descriptor, PidfdGetfdFlags::empty())
    }

    pub(super) fn flags_of(self, descriptor: RawFd) -> Result<OFlags, Errno> {
        let flags = self.field(&format!("fdinfo/{descriptor}"), "flags:", 8).map_err(|_| Errno::BADF)?;
        Ok(OFlags::from_bits_retain(flags))
    }

    /// Gives the keeper the task's mask, which the kernel then applies, or sets aside for a folder's default ACL.
    pub(super) fn lend_mask(self) -> Result<(), Errno> {
        rustix::process::umask(Mode::from_raw_mode(self.field("status", "Umask:", 8)?));
        Ok(())
    }

    fn field(self, file: &str, name: &str, radix: u32) -> Result<u32, Errno> {
        let file = rustix::fs::open(format!("/proc/{}/{file}", self.0), OFlags::CLOEXEC, Mode::empty())?;
        // Each field that is asked for is among the first.
        let mut start = [0; 256];
        let length = rustix::io::read(file, &mut start)?;
        let text = String::from_utf8_lossy(&start[..length]);
        let value = text.split('\n').find_map(|line| line.strip_prefix(name)).ok_or(Errno::SRCH)?;
        u32::from_str_radix(value.trim(), radix).map_err(|_| Errno::SRCH)
    }
}
