//! What runs in a worker.
//!
//! `entry` is its `main`. On Linux that starts a `keeper`, which forks the worker and watches over it. The worker then
//! runs `serve`, which reads its `input` and answers through the `uplink`. `fault` says where it crashed.

mod entry;
#[cfg(target_os = "linux")]
mod fault;
mod input;
#[cfg(target_os = "linux")]
mod keeper;
mod serve;
mod uplink;

pub use self::entry::{confined_command, continue_confined, run_worker_if_asked};
