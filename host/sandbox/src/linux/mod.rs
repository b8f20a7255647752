//! Enforces a policy on Linux, in layers: `namespaces` and their `mounts`, where the system allows
//! those; `files`, with Landlock; and `syscalls`, with seccomp.

mod files;
mod mounts;
mod namespaces;
mod syscalls;

use std::fmt::Display;

use rustix::thread::{CapabilitySet, CapabilitySets};

pub use self::namespaces::{Fork, Namespaces, fork_into_namespaces};
use crate::{Error, Policy};

/// Confines this process for good. It must have one thread. After an error, it must run nothing that
/// was to be confined.
pub fn confine(policy: &Policy, namespaces: Namespaces) -> Result<(), Error> {
    let private_mounts = match namespaces {
        Namespaces::Own => mounts::arrange(policy).map_err(|error| failed("arrange its mounts", error))?,
        Namespaces::Shared => mounts::PrivateMounts::default(),
    };
    std::env::set_current_dir(&policy.root).map_err(|error| failed("enter the root", error))?;
    files::restrict(policy, namespaces, private_mounts)?;
    // With no new privileges, which Landlock has set, not even root gets these back by `exec`.
    let none = CapabilitySets {
        effective: CapabilitySet::empty(),
        permitted: CapabilitySet::empty(),
        inheritable: CapabilitySet::empty(),
    };
    rustix::thread::set_capabilities(None, none).map_err(|error| failed("drop its capabilities", error))?;
    syscalls::restrict(policy, namespaces).map_err(|error| failed("filter system calls", error))
}

fn failed(step: &str, cause: impl Display) -> Error {
    Error::Step { step: step.to_owned(), cause: cause.to_string() }
}
