//! The process's own view of the file system.
//!
//! Landlock only adds rights, so a grant on a folder would include the protected and hidden paths in it. So those are
//! covered by mounts, and all but the write grants is made read-only. Without a broker, so are the guarded paths in them.
#![allow(unsafe_code, reason = "`mount_setattr` has no safe wrapper")]

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use libc::{AT_RECURSIVE, MOUNT_ATTR_NODEV, MOUNT_ATTR_RDONLY};
use rustix::fs::CWD;
use rustix::mount::{
    MountFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags, mount, mount_bind, move_mount, open_tree, unmount,
};

use super::tracked::{Repository, Tracked};
use crate::paths::is_inside_any;
use crate::policy::{Policy, TEMPORARY};
use crate::{Error, Obstacle};

const SEALED: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV).union(MountFlags::NOEXEC);

/// What the process got for itself.
#[derive(Default)]
pub(super) struct PrivateMounts {
    /// Containers often forbid a new `/proc`.
    pub(super) proc: bool,
    pub(super) terminals: bool,
    pub(super) temporary: Option<PathBuf>,
    pub(super) tracked: Vec<Tracked>,
}

/// What a mount makes of all that is under it.
#[derive(Clone, Copy, PartialEq)]
enum Layer {
    Writable,
    ReadOnly,
    /// It looks like an empty folder.
    Empty,
    /// Opening it is an error.
    Closed,
}

/// Each path at which the rights change, with a folder before what is in it.
fn layers(policy: &Policy, has_broker: bool) -> BTreeMap<&Path, Layer> {
    let is_granted = |path: &&PathBuf| is_inside_any(path, &policy.readable) || is_inside_any(path, &policy.writable);
    let exists = |path: &&PathBuf| path.symlink_metadata().is_ok();
    let mut wanted = BTreeMap::new();
    if let Some(root) = &policy.excepted {
        wanted.insert(
            root.as_path(),
            if is_inside_any(root, &policy.writable) { Layer::Writable } else { Layer::ReadOnly },
        );
    }
    wanted.extend(policy.writable.iter().map(|path| (path.as_path(), Layer::Writable)));
    if !has_broker {
        let read_only = policy.read_only.iter().chain(&policy.never_writable).filter(exists);
        wanted.extend(read_only.map(|path| (path.as_path(), Layer::ReadOnly)));
    }
    wanted.extend(policy.hidden.iter().filter(exists).map(|path| (path.as_path(), Layer::Closed)));
    for path in policy.protected.iter().filter(is_granted).filter(exists).filter(|path| !path.is_symlink()) {
        wanted.insert(path.as_path(), if path.is_dir() { Layer::Empty } else { Layer::Closed });
    }

    let mut layers = BTreeMap::new();
    for (path, layer) in wanted {
        let above = layer_at(&layers, path);
        let is_covered = matches!(above, Layer::Empty | Layer::Closed) && policy.excepted.as_deref() != Some(path);
        if layer != above && !is_covered {
            layers.insert(path, layer);
        }
    }
    layers
}

fn layer_at(layers: &BTreeMap<&Path, Layer>, path: &Path) -> Layer {
    path.ancestors().find_map(|above| layers.get(above).copied()).unwrap_or(Layer::ReadOnly)
}

/// Fails if Landlock alone cannot keep the policy.
pub(super) fn do_without(policy: &Policy, obstacle: Obstacle) -> Result<(), Error> {
    for grant in &policy.writable {
        if let Some(protected) = policy.unreadable_in(grant).next() {
            return Err(Error::NeedsNamespaces { grant: grant.clone(), protected: protected.clone(), obstacle });
        }
    }
    match layers(policy, false).into_iter().find(|(_, layer)| *layer == Layer::ReadOnly) {
        Some((path, _)) => Err(Error::CannotKeepReadOnly { path: policy.as_grant(path), obstacle }),
        None => Ok(()),
    }
}

pub(super) fn arrange(policy: &Policy, has_broker: bool) -> io::Result<PrivateMounts> {
    let code = File::open(&policy.code)?;
    let state = policy.state.as_deref().map(clone_of).transpose()?;
    let mut excepted = policy.excepted.as_deref().map(clone_of).transpose()?;
    let layers = layers(policy, has_broker);
    let mut tracked = Vec::new();
    // Git rewrites tracked files at a `stash` or a `reset`. Where it can do those, the cover takes the writes.
    let mut writable_covers = Vec::new();
    for (&path, layer) in &layers {
        if let Some(mount) = excepted.take_if(|_| policy.excepted.as_deref() == Some(path)) {
            fs::create_dir_all(path)?;
            attach(&mount, path)?;
        }
        match layer {
            // The broker keeps folders in their places.
            Layer::Writable if has_broker => bind_and_pin(path, std::iter::empty())?,
            Layer::Writable => bind_and_pin(path, layers.keys().copied())?,
            Layer::ReadOnly => attach(&clone_of(path)?, path)?,
            Layer::Closed if path.is_dir() => mount("tmpfs", path, "tmpfs", SEALED, c"mode=0000,size=4k")?,
            Layer::Closed => {}
            Layer::Empty => {
                mount("tmpfs", path, "tmpfs", SEALED, c"mode=0700,size=256m,nr_inodes=16k")?;
                if policy.code.starts_with(path) {
                    fs::create_dir_all(&policy.code)?;
                    mount_bind(format!("/proc/self/fd/{}", code.as_raw_fd()), &policy.code)?;
                } else if policy.grants.allow.run
                    && !policy.state.as_ref().is_some_and(|state| state.starts_with(path))
                    && let Some(repository) = Repository::around(path)
                {
                    let is_granted = |grant: &PathBuf| grant.ends_with(".git") && repository.index.starts_with(grant);
                    if policy.writable.iter().any(is_granted) {
                        writable_covers.push(path);
                    }
                    tracked.push(Tracked::new(path, clone_of(path)?, repository));
                }
            }
        }
    }
    let closed_files = layers.iter().filter(|(path, layer)| **layer == Layer::Closed && !path.is_dir());
    close_files(closed_files.map(|(path, _)| *path).collect(), &policy.code)?;
    if let (Some(mount), Some(path)) = (state, &policy.state) {
        // It is missing if a grant holds the folder of all toolkits' state, which is hidden by now.
        fs::create_dir_all(path)?;
        attach(&mount, path)?;
    }
    let proc = mount("proc", "/proc", "proc", SEALED, None).is_ok();

    set_attributes(Path::new("/"), MOUNT_ATTR_RDONLY, 0, AT_RECURSIVE)?;
    for (path, layer) in &layers {
        match layer {
            Layer::Writable => make_writable(path),
            Layer::ReadOnly => set_attributes(path, MOUNT_ATTR_RDONLY, 0, AT_RECURSIVE)?,
            Layer::Empty if writable_covers.contains(path) => make_writable(path),
            Layer::Empty | Layer::Closed => {
                set_attributes(path, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV, 0, AT_RECURSIVE)?
            }
        }
    }
    if let Some(state) = &policy.state {
        set_attributes(state, 0, MOUNT_ATTR_RDONLY, 0)?;
    }
    let terminals = policy.grants.allow.run && mount_terminals().is_ok();
    Ok(PrivateMounts { proc, terminals, temporary: mount_temporary(policy), tracked })
}

/// Covers each of `files` with one that nobody may open. That is made on a mount over the folder `spare`, for a moment.
fn close_files(files: Vec<&Path>, spare: &Path) -> io::Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    mount("tmpfs", spare, "tmpfs", SEALED, None)?;
    let closed = spare.join("closed");
    File::options().write(true).create_new(true).mode(0o000).open(&closed)?;
    for file in files {
        match clone_of(&closed).and_then(|cover| attach(&cover, file)) {
            // It has been removed since the search.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            attached => attached?,
        }
    }
    Ok(unmount(spare, UnmountFlags::DETACH)?)
}

/// Terminals of its own, among which none is the user's.
fn mount_terminals() -> io::Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NOEXEC;
    mount("devpts", "/dev/pts", "devpts", flags, c"newinstance,ptmxmode=0666,mode=0600,max=64")?;
    if !Path::new("/dev/ptmx").is_symlink() {
        mount_bind("/dev/pts/ptmx", "/dev/ptmx")?;
    }
    Ok(())
}

/// Gives a write grant a mount of its own, and pins each folder between it and one of the `covered` paths.
///
/// A mount point cannot be renamed or removed, so none of those folders can be swapped for another. The pins lie
/// beneath the grant's own mount, because a file cannot be renamed from one mount to another.
fn bind_and_pin<'a>(grant: &Path, covered: impl Iterator<Item = &'a Path>) -> io::Result<()> {
    let is_inside = |above: &&Path| above.starts_with(grant) && *above != grant;
    let pins: BTreeSet<&Path> = covered.flat_map(|path| path.ancestors().skip(1).take_while(is_inside)).collect();
    // `/` is a mount point already, and no path would lead to a mount on top of it.
    let own_mount = if grant.parent().is_some() { Some(clone_of(grant)?) } else { None };
    for folder in pins {
        attach(&clone_of(folder)?, folder)?;
    }
    own_mount.map_or(Ok(()), |mount| attach(&mount, grant))
}

/// A copy of the mounts at and under `path`, which may be a link.
fn clone_of(path: &Path) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
    Ok(open_tree(CWD, path, flags)?)
}

fn attach(mount: &OwnedFd, path: &Path) -> io::Result<()> {
    Ok(move_mount(mount, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

fn make_writable(mount: &Path) {
    // What was read-only before stays so, and makes the recursive form fail.
    if set_attributes(mount, 0, MOUNT_ATTR_RDONLY, AT_RECURSIVE).is_err() {
        let _ = set_attributes(mount, 0, MOUNT_ATTR_RDONLY, 0);
    }
}

/// Whether a mount for temporary files would hide nothing that the process needs.
pub(super) fn has_room_for_temporary(policy: &Policy) -> bool {
    let mut needed =
        policy.readable.iter().chain(&policy.writable).chain(&policy.state).chain([&policy.root, &policy.code]);
    !needed.any(|path| path.starts_with(TEMPORARY))
}

/// `None` if there is no room, or if the system refuses.
fn mount_temporary(policy: &Policy) -> Option<PathBuf> {
    if !has_room_for_temporary(policy) {
        return None;
    }
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    mount("tmpfs", TEMPORARY, "tmpfs", flags, c"mode=0700,size=512m,nr_inodes=128k").ok()?;
    Some(TEMPORARY.into())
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
            flags | libc::AT_SYMLINK_NOFOLLOW,
            &raw const attributes,
            size_of_val(&attributes),
        )
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
