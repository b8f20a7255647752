//! Enforces a policy on Linux.
//!
//! | Module | Does |
//! |---|---|
//! | `confine` | the fork, and the steps on each side of it |
//! | `namespaces` | gets the child as many namespaces as the system allows |
//! | `mounts`, `network`, `home` | arrange its files, its loopback and its home folder |
//! | `tracked` | shows git the files that it tracks in a hidden folder |
//! | `files` | Landlock |
//! | `syscalls` | seccomp |
//! | `broker` | carries out, in the keeper, what the child may do but cannot |
//! | `handover` | passes descriptors from the child to the keeper |

mod broker;
mod confine;
mod files;
mod handover;
mod home;
mod mounts;
mod namespaces;
mod network;
mod syscalls;
mod tracked;

pub use self::broker::Broker;
pub use self::confine::{Confined, Fork, Inside, Outside, examine, fork};
