//! Gives a child its own users, mounts, processes and, without `sockets`, network.
#![allow(unsafe_code, reason = "`clone` has no safe wrapper")]

use std::fs;
use std::io::{self, Read, Write};

use rustix::mount::{MountPropagationFlags, mount_change};
use rustix::process::{self, Gid, Pid, Uid, WaitOptions};

use crate::Policy;

/// Whether a process has namespaces of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Namespaces {
    /// It is the child of [`fork_into_namespaces`], or descends from it.
    Own,
    /// It has those of the rest of the system.
    Shared,
}

/// The two returns of a fork.
#[derive(Clone, Copy, Debug)]
pub enum Fork {
    /// In the parent, with the child's id.
    Parent(Pid),
    /// In the child.
    Child,
}

/// Forks a child that is the first process of new namespaces. `None` where the system allows no
/// namespaces, or no mounts in them.
///
/// # Safety
/// The process must have one thread.
pub unsafe fn fork_into_namespaces(policy: &Policy) -> Option<Fork> {
    let mut flags = libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC | libc::SIGCHLD;
    if !policy.allow.sockets {
        flags |= libc::CLONE_NEWNET;
    }
    let user = process::geteuid();
    let group = process::getegid();
    let (mut hear_ready, mut say_ready) = io::pipe().ok()?;

    // SAFETY: without a stack of its own, `clone` is a `fork`, and the caller has one thread.
    let pid = unsafe { libc::syscall(libc::SYS_clone, libc::c_long::from(flags), 0usize, 0usize, 0usize, 0usize) };
    if pid < 0 {
        return None;
    }
    let Some(child) = Pid::from_raw(pid as i32) else {
        if take_over(user, group).and_then(|()| say_ready.write_all(b"!")).is_err() {
            // SAFETY: ends the child at once, without the exit handlers of its parent.
            unsafe { libc::_exit(1) }
        }
        return Some(Fork::Child);
    };
    drop(say_ready);
    if hear_ready.read_exact(&mut [0]).is_err() {
        let _ = process::waitpid(Some(child), WaitOptions::empty());
        return None;
    }
    Some(Fork::Parent(child))
}

/// The first step inside new namespaces. It fails where a system hands them out without rights in them.
fn take_over(user: Uid, group: Gid) -> io::Result<()> {
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
    fs::write("/proc/self/gid_map", format!("{0} {0} 1", group.as_raw()))?;
    Ok(mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
}
