//! The system calls behind a replacement, on Linux and macOS.
#![allow(unsafe_code, reason = "asks for a lease, which no library wraps")]

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};

use cap_std::fs::Dir;
use rustix::fs::{AtFlags, FlockOperation, Mode, OFlags, RenameFlags, flock, openat, renameat_with};
use rustix::io::Errno;
use xattr::FileExt;

/// What a process in a user namespace sees for every owner that it does not know.
const UNKNOWN_OWNER: u32 = 65534;

#[derive(PartialEq)]
pub enum Swap {
    /// Each file has the other's name now.
    Exchanged,
    /// The file system cannot do that, so the old file is gone.
    Replaced,
}

/// A file system without locks counts as locked: the check for changes still guards it.
pub fn try_lock(file: &File) -> bool {
    flock(file, FlockOperation::NonBlockingLockExclusive) != Err(Errno::WOULDBLOCK)
}

pub fn is_at(file: &File, folder: &Dir, name: &OsStr) -> bool {
    match (rustix::fs::fstat(file), rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)) {
        (Ok(open), Ok(named)) => (open.st_dev, open.st_ino) == (named.st_dev, named.st_ino),
        _ => false,
    }
}

pub fn sync(folder: &Dir) -> io::Result<()> {
    match rustix::fs::fsync(openat(folder, ".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?) {
        // Some network file systems have no such call.
        Err(Errno::INVAL | Errno::NOTSUP) => Ok(()),
        synced => Ok(synced?),
    }
}

pub fn mode_of(file: &File) -> io::Result<u32> {
    Ok(file.metadata()?.mode() & 0o777)
}

pub fn create(folder: &Dir, name: &OsStr, mode: u32) -> io::Result<File> {
    let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    Ok(openat(folder, name, flags, Mode::from_raw_mode(mode as _))?.into())
}

/// Gives `draft` the owner, the mode, the ACL and the other attributes of `old`. False if that is not allowed, or
/// `old` has other names too.
pub fn stand_in_for(draft: &File, old: &File) -> bool {
    let (Ok(wanted), Ok(attributes)) = (old.metadata(), attributes_of(old)) else { return false };
    // Whatever fails here shows in the comparison below.
    let _ = fchown(draft, Some(wanted.uid()), Some(wanted.gid()));
    for inherited in attributes_of(draft).unwrap_or_default().keys().filter(|name| !attributes.contains_key(*name)) {
        let _ = draft.remove_xattr(inherited);
    }
    for (name, value) in &attributes {
        let _ = draft.set_xattr(name, value);
    }
    let _ = draft.set_permissions(wanted.permissions());
    let access = |file: &std::fs::Metadata| (file.mode(), file.uid(), file.gid());
    wanted.nlink() <= 1
        && ![wanted.uid(), wanted.gid()].contains(&UNKNOWN_OWNER)
        && draft.metadata().is_ok_and(|given| access(&given) == access(&wanted))
        && attributes_of(draft).is_ok_and(|given| given == attributes)
}

fn attributes_of(file: &File) -> io::Result<BTreeMap<OsString, Vec<u8>>> {
    let names = match file.list_xattr() {
        Err(error) if error.raw_os_error() == Some(libc::ENOTSUP) => return Ok(BTreeMap::new()),
        names => names?,
    };
    names.map(|name| Ok((name.clone(), file.get_xattr(name)?.unwrap_or_default()))).collect()
}

fn is_not_supported(error: Errno) -> bool {
    [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&error)
}

pub fn swap(folder: &Dir, draft: &OsStr, name: &OsStr) -> io::Result<Swap> {
    match renameat_with(folder, draft, folder, name, RenameFlags::EXCHANGE) {
        Ok(()) => Ok(Swap::Exchanged),
        Err(error) if is_not_supported(error) => folder.rename(draft, folder, name).map(|()| Swap::Replaced),
        Err(error) => Err(error.into()),
    }
}

pub fn rename_to_new(from_folder: &Dir, from: &OsStr, to_folder: &Dir, to: &OsStr) -> io::Result<()> {
    match renameat_with(from_folder, from, to_folder, to, RenameFlags::NOREPLACE) {
        Err(error) if is_not_supported(error) => {}
        renamed => return Ok(renamed?),
    }
    // A link never replaces a file either, and a folder can replace only an empty one.
    match from_folder.hard_link(from, to_folder, to) {
        Ok(()) => from_folder.remove_file(from),
        Err(_) if to_folder.symlink_metadata(to).is_ok() => Err(io::ErrorKind::AlreadyExists.into()),
        Err(_) => from_folder.rename(from, to_folder, to),
    }
}

#[cfg(target_os = "linux")]
pub use self::linux::{create_unnamed, is_open_for_writing, link};

#[cfg(target_os = "linux")]
mod linux {
    use std::os::fd::AsRawFd;

    use rustix::fs::{CWD, linkat};

    use super::*;

    const F_SETSIG: libc::c_int = 10;

    /// `None` where such a file could not be given a name later.
    pub fn create_unnamed(folder: &Dir, mode: u32) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(openat(folder, ".", flags, Mode::from_raw_mode(mode)).ok()?);
        // The system finds the file before it looks at the new name, which is taken.
        (link(&file, folder, ".".as_ref()).err()?.kind() == io::ErrorKind::AlreadyExists).then_some(file)
    }

    pub fn link(file: &File, folder: &Dir, name: &OsStr) -> io::Result<()> {
        match linkat(file, "", folder, name, AtFlags::EMPTY_PATH) {
            // Before Linux 6.10, only root may do that.
            Err(Errno::NOENT) => {
                Ok(linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), folder, name, AtFlags::SYMLINK_FOLLOW)?)
            }
            linked => Ok(linked?),
        }
    }

    /// Linux refuses a lease to read such a file. It tells only the file's owner, and only of a file that is open to read.
    pub fn is_open_for_writing(file: &File) -> bool {
        // Network file systems refuse leases for reasons of their own.
        const NFS_AND_SMB: [u32; 3] = [0x6969, 0xFF53_4D42, 0xFE53_4D42];
        let is_remote = rustix::fs::fstatfs(file).is_ok_and(|system| NFS_AND_SMB.contains(&(system.f_type as u32)));
        if is_remote || rustix::fs::fcntl_getfl(file).is_ok_and(|flags| flags.contains(OFlags::RDWR)) {
            return false;
        }
        // SAFETY: the descriptor is open, and these commands take a number and touch no memory.
        let control = |command, value: libc::c_int| unsafe { libc::fcntl(file.as_raw_fd(), command, value) };
        // A program that opens the file during the lease sends a signal. This one is ignored, where the usual one kills.
        if control(F_SETSIG, libc::SIGURG) != 0 {
            return false;
        }
        if control(libc::F_SETLEASE, libc::F_RDLCK) != 0 {
            return io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock;
        }
        control(libc::F_SETLEASE, libc::F_UNLCK);
        false
    }
}

#[cfg(not(target_os = "linux"))]
pub fn create_unnamed(_: &Dir, _mode: u32) -> Option<File> {
    None
}

#[cfg(not(target_os = "linux"))]
pub fn link(_: &File, _: &Dir, _: &OsStr) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(not(target_os = "linux"))]
pub fn is_open_for_writing(_: &File) -> bool {
    false
}
