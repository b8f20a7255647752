//! A host's own threads, so that calls work in any async runtime, or in none.
//!
//! | Module | Does |
//! |---|---|
//! | `runtime` | the [`Executor`]: timers, tasks and blocking work |
//! | `pool` | the threads for that work |
//! | `fork` | notices that this process is a fork, and so lacks those threads |

mod fork;
mod pool;
mod runtime;

pub(crate) use self::fork::{ForkGuard, PerProcess};
pub(crate) use self::pool::may_block;
pub(crate) use self::runtime::{Executor, block_on, plugin_thread};
