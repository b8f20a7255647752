//! Confines a worker on Linux, before any of the plugin's code runs.
//!
//! The host turns `allow` into `grants`. The worker then applies three layers: `mounts` in its own
//! namespaces, where the system allows those; `files`, with Landlock; and `syscalls`, with seccomp.

mod files;
mod grants;
mod mounts;
mod syscalls;

use std::io;

use rustix::process::{Gid, Uid};
use rustix::thread::{CapabilitySet, CapabilitySets};

pub(crate) use self::grants::Grants;

/// The flags for `clone`.
pub(crate) fn namespaces(grants: &Grants) -> libc::c_int {
    let network = if grants.sockets { 0 } else { libc::CLONE_NEWNET };
    libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC | network
}

/// The first step inside new namespaces. It fails where a system hands them out without rights in them.
pub(crate) fn take_over_namespaces(user: Uid, group: Gid) -> io::Result<()> {
    std::fs::write("/proc/self/setgroups", "deny")?;
    std::fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
    std::fs::write("/proc/self/gid_map", format!("{0} {0} 1", group.as_raw()))?;
    mounts::make_private()
}

/// Confines this process for good. On an error, no plugin may be loaded.
pub(crate) fn enter(grants: &Grants, has_namespaces: bool) -> Result<(), String> {
    let failed = |step: &'static str| {
        move |error: io::Error| format!("the sandbox cannot {step}: {error}; the toolkit does not run without it")
    };
    let own = if has_namespaces {
        mounts::arrange(grants).map_err(failed("arrange its mounts"))?
    } else {
        mounts::Own::default()
    };
    std::env::set_current_dir(&grants.root).map_err(failed("enter the root"))?;
    files::restrict(grants, has_namespaces, own)?;
    // With no new privileges, which Landlock has set, not even root gets these back by `exec`.
    let none = CapabilitySets {
        effective: CapabilitySet::empty(),
        permitted: CapabilitySet::empty(),
        inheritable: CapabilitySet::empty(),
    };
    rustix::thread::set_capabilities(None, none).map_err(io::Error::from).map_err(failed("drop its capabilities"))?;
    syscalls::restrict(grants, has_namespaces).map_err(io::Error::other).map_err(failed("filter system calls"))
}
