//! Starts and ends a worker's process. Each system's `Child` has the same methods.

#[cfg(windows)]
mod job_limits;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod piped;

#[cfg(target_os = "linux")]
pub(super) use self::linux::{Child, this_program};
#[cfg(not(target_os = "linux"))]
pub(super) use self::piped::{Child, this_program};
