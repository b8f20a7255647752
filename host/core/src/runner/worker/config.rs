//! How a host starts a worker, and what it tells it first.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};
use toolbay_root::log::ToolkitLog;
use toolbay_sandbox::{Policy, Report, Upstream};

use crate::load::Symbols;

/// The first argument of a worker. Its number is that of the frames' format.
pub(super) const FLAG: &str = "--toolbay-worker-4";

/// Set once this program has shown that it looks for that argument.
pub(super) static CAN_BE_WORKER: AtomicBool = AtomicBool::new(false);

/// What a worker is told before any of the plugin's code runs.
#[derive(Serialize, Deserialize)]
pub(super) struct WorkerConfig {
    pub(super) library: PathBuf,
    pub(super) plugin: String,
    pub(super) symbols: Symbols,
    /// In bytes.
    pub(super) max_memory: Option<usize>,
    pub(super) sandbox: Option<Policy>,
}

/// A worker's answer to that. It has a report if it is sandboxed.
pub(super) type FirstAnswer = Result<Option<Report>, toolbay_sandbox::Error>;

/// What only the keeper of a sandbox is told. It reads this after its fork, so that it is not in the worker's memory.
#[derive(Serialize, Deserialize)]
pub(super) struct KeeperConfig {
    pub(super) upstream: Upstream,
    /// The file by which all brokers of this user take turns.
    pub(super) lock: Option<PathBuf>,
    pub(super) log: ToolkitLog,
}
