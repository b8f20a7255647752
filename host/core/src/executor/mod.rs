//! A host's own threads, so that calls work in any async runtime, or in none.
//!
//! | Module | Does |
//! |---|---|
//! | `runtime` | the [`Executor`]: timers, tasks and blocking work |
//! | `blocking_pool` | threads for sync tools |
//! | `spin_wait`, `pace` | staying awake for a moment, where sleeping would cost more |
//! | `watchdog`, `habit`, `quick_work` | running what is quick on the thread that read its frame |
//! | `fork` | notices that this process is a fork, and so lacks those threads |

mod blocking_pool;
mod fork;
mod habit;
mod pace;
mod quick_work;
mod runtime;
mod spin_wait;
mod watchdog;

pub(crate) use self::blocking_pool::may_block;
pub(crate) use self::fork::ForkGuard;
pub(crate) use self::habit::Habit;
pub(crate) use self::pace::Pace;
pub(crate) use self::quick_work::collect_quick_work;
pub(crate) use self::runtime::{Executor, block_on, let_other_tasks_run, plugin_thread};
pub use self::spin_wait::spin_wait;
pub(crate) use self::watchdog::{Role, Watchdog};
