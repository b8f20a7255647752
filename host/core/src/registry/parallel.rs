//! Runs a plan's starts side by side, so that one that is slow or hangs holds up no other.
//!
//! Some starts run one after another, in the order of their names:
//!
//! - Built-in toolkits, on the thread that builds or reloads the host, as the app's own code may count on that thread.
//! - Toolkits of one plugin, if they run in the host's process or the plugin is `exclusive`.
//! - Plugins in the host's process that link to a library which one of them brings in its folder. Which plugin gets to
//!   bring a library must not depend on timing.
//!
//! A library that hangs while it loads in the host's own process holds the system loader's lock, and so does delay
//! others.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use toolbay_root::Isolation;
use toolbay_system::locks::Mutex;

use super::start::{Start, StartResult};
use crate::executor::plugin_thread;
use crate::load::PluginFile;

/// Outcomes are handed over this often, so that many quick starts make few catalogs.
const TICK: Duration = Duration::from_millis(25);
/// How many threads are added when a whole tick brings no outcome.
const MORE_THREADS: usize = 32;

/// Starts that must run one after another, by name. Two lanes run side by side.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Lane {
    /// A process has one library of each name, and which plugin gets to bring it must not depend on timing.
    BundledLibraries,
    /// Toolkits of one plugin share its code in this process, or may compete for a port.
    Plugin(String),
    Toolkit(String),
}

/// Calls `finish` on this thread, with the outcomes as they come, and returns after the last.
pub(super) fn run_all(
    starts: Vec<Start>,
    run: impl Fn(Start) -> StartResult + Sync,
    finish: impl Fn(Vec<StartResult>),
) {
    // A built-in is the app's own code, and may count on the thread, or the async runtime, that builds the host.
    let (builtins, files): (Vec<Start>, Vec<Start>) =
        starts.into_iter().partition(|start| start.spec.start_options.plugin.file().is_none());
    if !builtins.is_empty() {
        finish(builtins.into_iter().map(&run).collect());
    }
    match files.len() {
        0 => {}
        1 => finish(files.into_iter().map(&run).collect()),
        _ => run_on_threads(files, run, finish),
    }
}

fn run_on_threads(
    starts: Vec<Start>,
    run: impl Fn(Start) -> StartResult + Sync,
    mut finish: impl FnMut(Vec<StartResult>),
) {
    let mut unfinished = starts.len();
    let lanes = Mutex::new(into_lanes(starts));
    let (sender, outcomes) = mpsc::channel();
    let logs = tracing::dispatcher::get_default(Clone::clone);
    let next_lane = || lanes.lock().pop_front();
    let work = || {
        let _same_logs = tracing::dispatcher::set_default(&logs);
        while let Some(lane) = next_lane() {
            for start in lane {
                let _ = sender.send(run(start));
            }
        }
    };

    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        let mut add_threads = |most: usize| {
            let waiting = lanes.lock().len();
            for _ in 0..most.min(waiting) {
                match plugin_thread("toolbay-start").spawn_scoped(scope, work) {
                    Ok(thread) => threads.push(thread),
                    Err(_) => return work(),
                }
            }
        };
        // Most starts keep a core busy, so more threads would only cost memory.
        add_threads(std::thread::available_parallelism().map_or(1, usize::from));
        while unfinished > 0 {
            let batch = gather(&outcomes, unfinished);
            unfinished -= batch.len();
            if batch.is_empty() {
                add_threads(MORE_THREADS);
            } else {
                finish(batch);
            }
        }
        // The scope alone would not wait for their destructors.
        for thread in threads {
            let _ = thread.join();
        }
    });
}

/// The outcomes of one tick, or `most` of them if they come sooner.
fn gather(outcomes: &mpsc::Receiver<StartResult>, most: usize) -> Vec<StartResult> {
    let tick_ends = Instant::now() + TICK;
    let mut batch = Vec::new();
    while batch.len() < most
        && let Ok(outcome) = outcomes.recv_timeout(tick_ends.saturating_duration_since(Instant::now()))
    {
        batch.push(outcome);
    }
    batch
}

fn into_lanes(starts: Vec<Start>) -> VecDeque<Vec<Start>> {
    let files = starts.iter().filter_map(file_in_this_process);
    let bundled: HashSet<&OsStr> = files.flat_map(|file| &file.other_files).map(OsString::as_os_str).collect();
    let lane_of = |start: &Start| {
        let start_options = &start.spec.start_options;
        match file_in_this_process(start) {
            Some(file) if file.links_to_any(&bundled) => Lane::BundledLibraries,
            None if !start_options.is_exclusive() => Lane::Toolkit(start.name.clone()),
            _ => Lane::Plugin(start_options.plugin.name().to_owned()),
        }
    };
    let lane_of_each: Vec<Lane> = starts.iter().map(lane_of).collect();

    let mut lanes: BTreeMap<Lane, Vec<Start>> = BTreeMap::new();
    for (start, lane) in starts.into_iter().zip(lane_of_each) {
        lanes.entry(lane).or_default().push(start);
    }
    lanes.into_values().collect()
}

fn file_in_this_process(start: &Start) -> Option<&PluginFile> {
    let start_options = &start.spec.start_options;
    if start_options.isolation == Isolation::None { start_options.plugin.file() } else { None }
}
