//! A toolkit in a process of its own.
//!
//! In the host, `supervise` is the backend: it restarts and parks, `process` is one run of a worker,
//! and `probe` is a worker that only tries a plugin. The worker itself runs `serve`. The two sides
//! talk in `frame`s over a `channel`. `system`, in `linux/` or `piped/`, starts and ends the process.

mod channel;
mod frame;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod piped;
pub(crate) mod probe;
mod process;
mod serve;
pub(crate) mod supervise;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(not(target_os = "linux"))]
use self::piped as system;
use crate::sandbox::Grants;
use crate::settings::Secrets;

/// The first argument of a worker. Its number is that of the frames' format.
const FLAG: &str = "--toolbay-worker-1";

static CAN_BE_WORKER: AtomicBool = AtomicBool::new(false);

pub(crate) fn run_if_asked() {
    CAN_BE_WORKER.store(true, Ordering::Relaxed);
    if std::env::args_os().nth(1).is_some_and(|first| first == FLAG)
        && let Err(error) = system::run()
    {
        eprintln!("this is a Toolbay worker, which only a host can start: {error}");
        std::process::exit(1);
    }
}

/// What a worker is told before any of the plugin's code runs.
#[derive(Serialize, Deserialize)]
struct Plan {
    library: PathBuf,
    plugin: String,
    max_memory: usize,
    sandbox: Option<Grants>,
}

/// How to start a worker for one toolkit.
pub(crate) struct Launch {
    /// `None` is this very program.
    pub(crate) program: Option<PathBuf>,
    pub(crate) library: PathBuf,
    pub(crate) plugin: String,
    pub(crate) max_memory: usize,
    /// Worked out again for each start, as the files may have changed.
    pub(crate) sandbox: Option<Box<dyn Fn() -> Result<Grants, String> + Send + Sync>>,
    /// How long loading may take.
    pub(crate) patience: Duration,
    pub(crate) secrets: Secrets,
}

impl Launch {
    fn program(&self) -> Result<PathBuf, String> {
        match &self.program {
            Some(program) => Ok(program.clone()),
            None if CAN_BE_WORKER.load(Ordering::Relaxed) => system::this_program().map_err(|error| format!("cannot find this program, to run it as a worker: {error}")),
            None => Err("it needs a worker process, and this app offers none; call toolbay::run_worker_if_asked() first in main, \
                         or name a program with HostBuilder::worker_program"
                .to_owned()),
        }
    }
}
