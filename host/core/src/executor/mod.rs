//! A host's own threads, so that calls work in any async runtime, or in none.
//!
//! | Module | Does |
//! |---|---|
//! | `runtime` | the [`Executor`]: timers, tasks, and the pool of threads for work that may block |
//! | `fork` | notices that this process is a fork, and so lacks those threads |

mod fork;
mod runtime;

pub(crate) use self::fork::ForkGuard;
pub(crate) use self::runtime::{Executor, block_on, may_block, plugin_thread};
