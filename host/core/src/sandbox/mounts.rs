//! The worker's own view of the file system.
//!
//! Landlock only adds rights, so a grant on the root would include `.toolbay/`; and it does not stop
//! `chmod`. So the host's own files are covered, and all but the write grants is made read-only.
#![allow(unsafe_code, reason = "`mount_setattr` has no safe wrapper")]

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind, mount_bind_recursive, mount_change};

use super::Grants;

pub(super) fn make_private() -> io::Result<()> {
    Ok(mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
}

/// Programs expect a temporary folder. This one is the worker's own, in memory.
pub(super) const TEMPORARY: &str = "/dev/shm";

/// What the worker got of its own. Containers often forbid a new `/proc`.
#[derive(Clone, Copy, Default)]
pub(super) struct Own {
    pub(super) proc: bool,
    pub(super) temporary: bool,
}

pub(super) fn arrange(grants: &Grants) -> io::Result<Own> {
    let own = File::open(&grants.own)?;
    // A mount point cannot be renamed or removed, so no folder above a covered one can be swapped for another.
    let mut pinned: BTreeSet<&Path> = grants.write.iter().map(AsRef::as_ref).collect();
    for grant in &grants.write {
        pinned.extend(
            grants
                .protected_in(grant)
                .flat_map(|own| own.ancestors().skip(1).take_while(|above| above.starts_with(grant))),
        );
    }
    pinned.iter().filter(|path| path.parent().is_some()).try_for_each(|path| mount_bind_recursive(*path, *path))?;

    let sealed = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    let is_granted =
        |path: &&std::path::PathBuf| grants.read.iter().chain(&grants.write).any(|grant| path.starts_with(grant));
    let covered: Vec<_> = grants.protected.iter().filter(is_granted).collect();
    for path in &covered {
        if !path.is_dir() {
            mount_bind("/dev/null", *path)?;
        } else if grants.own.starts_with(path) {
            mount("tmpfs", *path, "tmpfs", sealed, c"mode=0500")?;
            fs::create_dir_all(&grants.own)?;
            mount_bind(format!("/proc/self/fd/{}", own.as_raw_fd()), &grants.own)?;
        } else {
            mount("tmpfs", *path, "tmpfs", sealed, c"mode=0500")?;
        }
    }
    let proc = mount("proc", "/proc", "proc", sealed, None).is_ok();

    change(Path::new("/"), libc::MOUNT_ATTR_RDONLY, 0, libc::AT_RECURSIVE)?;
    for path in &pinned {
        // What was read-only before stays so, and makes the recursive form fail.
        let _ = change(path, 0, libc::MOUNT_ATTR_RDONLY, libc::AT_RECURSIVE)
            .or_else(|_| change(path, 0, libc::MOUNT_ATTR_RDONLY, 0));
    }
    covered
        .iter()
        .try_for_each(|path| change(path, libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV, 0, libc::AT_RECURSIVE))?;
    let hides_a_grant = grants
        .read
        .iter()
        .chain(&grants.write)
        .chain([&grants.root, &grants.own])
        .any(|path| path.starts_with(TEMPORARY));
    let temporary = !hides_a_grant
        && mount(
            "tmpfs",
            TEMPORARY,
            "tmpfs",
            MountFlags::NOSUID | MountFlags::NODEV,
            c"mode=0700,size=128m,nr_inodes=16k",
        )
        .is_ok();
    Ok(Own { proc, temporary })
}

fn change(mount: &Path, set: u64, clear: u64, flags: libc::c_int) -> io::Result<()> {
    let (path, attributes) = (
        CString::new(mount.as_os_str().as_bytes())?,
        libc::mount_attr { attr_set: set, attr_clr: clear, propagation: 0, userns_fd: 0 },
    );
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
