//! Where a toolkit runs. Once a plugin is open, the layers above use it only through the two traits of `interface`.
//!
//! A new way to run a toolkit is a module here that implements them. `registry::start` picks the way, by the
//! kind of code that `load` has found and by the toolkit's isolation.
//!
//! | Module | Holds |
//! |---|---|
//! | `interface` | `Factory`, a plugin that is open, and `Runner`, a toolkit that runs |
//! | `native` | both, for a library or a built-in in this process |
//! | `worker` | both, for a process of the toolkit's own, which may be sandboxed |
//! | `alive` | waiting for a toolkit to be gone |
//! | `denied` | what the sandbox refused during a call |
//! | `error` | why a toolkit did not start |

mod alive;
mod denied;
mod error;
mod interface;
mod native;
mod worker;

pub(crate) use self::alive::{AliveGuard, AliveWatch};
pub(crate) use self::denied::{Denied, DeniedSlot};
pub(crate) use self::error::RunError;
pub(crate) use self::interface::{Factory, Job, Outcome, Runner, WorkerEnded};
pub(crate) use self::native::NativeFactory;
pub(crate) use self::worker::{Probe, WorkerFactory, WorkerLauncher};
pub use self::worker::{confined_command, continue_confined, run_worker_if_asked};
