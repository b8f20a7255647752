//! A toolkit in a process of its own.
//!
//! | Module | Runs in | Does |
//! |---|---|---|
//! | `supervisor`, `crashes` | the host | the `Runner`: replaces a worker that has crashed or is stuck; gives up on a crash loop |
//! | `probe` | the host | tries a plugin in a worker before this process loads it |
//! | `launcher` | the host | starts a worker, and has it load its plugin |
//! | `process` | the host | one worker: its frames, what it owes answers to, and how it ended |
//! | `channel`, `output`, `child` | the host | writes to it; passes on what it prints; starts and ends it on each system |
//! | `frame`, `config`, `tree` | both | what crosses between the two; the processes below a keeper |
//! | `inside` | the worker | confines itself, loads the plugin, and serves |

mod channel;
mod child;
mod config;
mod crashes;
mod frame;
mod inside;
mod launcher;
mod output;
mod probe;
mod process;
mod supervisor;
#[cfg(target_os = "linux")]
mod tree;

pub use self::inside::{confined_command, continue_confined, run_worker_if_asked};
pub(crate) use self::launcher::WorkerLauncher;
pub(crate) use self::probe::Probe;
pub(crate) use self::supervisor::WorkerFactory;
