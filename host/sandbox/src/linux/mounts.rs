//! The process's own view of the file system.
//!
//! Landlock only adds rights, so a grant on a folder would include the protected paths in it; and it does
//! not stop `chmod`. So those paths are hidden under mounts, and all but the write grants is made read-only.
#![allow(unsafe_code, reason = "`mount_setattr` has no safe wrapper")]

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::{AT_RECURSIVE, MOUNT_ATTR_NODEV, MOUNT_ATTR_RDONLY};
use rustix::mount::{MountFlags, mount, mount_bind, mount_bind_recursive};

use crate::policy::{Policy, TEMPORARY, is_inside_any};

const SEALED: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV).union(MountFlags::NOEXEC);

/// Which of these the process got for itself. Containers often forbid a new `/proc`.
#[derive(Clone, Copy, Default)]
pub(super) struct PrivateMounts {
    pub(super) proc: bool,
    pub(super) temporary: bool,
}

pub(super) fn arrange(policy: &Policy) -> io::Result<PrivateMounts> {
    let code = File::open(&policy.code)?;
    let writable = writable_mount_points(policy);
    for path in &writable {
        // `/` is a mount point already.
        if path.parent().is_some() {
            mount_bind_recursive(*path, *path)?;
        }
    }

    let is_granted = |path: &&PathBuf| is_inside_any(path, &policy.readable) || is_inside_any(path, &policy.writable);
    let hidden: Vec<&PathBuf> = policy.protected.iter().filter(is_granted).collect();
    for path in &hidden {
        if !path.is_dir() {
            mount_bind("/dev/null", *path)?;
            continue;
        }
        mount("tmpfs", *path, "tmpfs", SEALED, c"mode=0500")?;
        if policy.code.starts_with(path) {
            fs::create_dir_all(&policy.code)?;
            mount_bind(format!("/proc/self/fd/{}", code.as_raw_fd()), &policy.code)?;
        }
    }
    let proc = mount("proc", "/proc", "proc", SEALED, None).is_ok();

    set_attributes(Path::new("/"), MOUNT_ATTR_RDONLY, 0, AT_RECURSIVE)?;
    for path in &writable {
        // What was read-only before stays so, and makes the recursive form fail.
        if set_attributes(path, 0, MOUNT_ATTR_RDONLY, AT_RECURSIVE).is_err() {
            let _ = set_attributes(path, 0, MOUNT_ATTR_RDONLY, 0);
        }
    }
    for path in &hidden {
        set_attributes(path, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV, 0, AT_RECURSIVE)?;
    }
    Ok(PrivateMounts { proc, temporary: mount_temporary(policy) })
}

/// The write grants, and each folder between one and a protected path in it. A mount point cannot be
/// renamed or removed, so none of those folders can be swapped for another.
fn writable_mount_points(policy: &Policy) -> BTreeSet<&Path> {
    let mut points = BTreeSet::new();
    for grant in &policy.writable {
        points.insert(grant.as_path());
        for protected in policy.protected_in(grant) {
            points.extend(protected.ancestors().skip(1).take_while(|above| above.starts_with(grant)));
        }
    }
    points
}

/// False if it would hide something that the process needs, or if the system refuses.
fn mount_temporary(policy: &Policy) -> bool {
    let mut needed = policy.readable.iter().chain(&policy.writable).chain([&policy.root, &policy.code]);
    if needed.any(|path| path.starts_with(TEMPORARY)) {
        return false;
    }
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    mount("tmpfs", TEMPORARY, "tmpfs", flags, c"mode=0700,size=128m,nr_inodes=16k").is_ok()
}

fn set_attributes(mount: &Path, set: u64, clear: u64, flags: libc::c_int) -> io::Result<()> {
    let path = CString::new(mount.as_os_str().as_bytes())?;
    let attributes = libc::mount_attr { attr_set: set, attr_clr: clear, propagation: 0, userns_fd: 0 };
    // SAFETY: the path and the attributes outlive the call, which only reads them.
    let status = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &raw const attributes,
            size_of_val(&attributes),
        )
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
