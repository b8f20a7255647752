//! Wakes the package's background thread, which wakes whatever waits: an event loop, a callback, or the thread for logs.

use std::sync::{Arc, LazyLock};

use arc_swap::ArcSwap;
use pyo3::prelude::*;
use toolbay_system::locks::{Condvar, Mutex};

use crate::exit::without_gil;

/// The number that means "there are log lines". Every other is that of a call, an inbox or a subscription.
pub const LOGS: u64 = 0;

static WAKEUPS: LazyLock<ArcSwap<Wakeups>> = LazyLock::new(ArcSwap::default);

#[derive(Default)]
struct Wakeups {
    numbers: Mutex<Vec<u64>>,
    posted: Condvar,
}

pub fn post(number: u64) {
    let wakeups = WAKEUPS.load();
    wakeups.numbers.lock().push(number);
    wakeups.posted.notify_all();
}

/// Blocks until there are any, and returns their numbers.
#[pyfunction]
pub fn wait_for_wakeups(py: Python<'_>) -> Vec<u64> {
    let wakeups = WAKEUPS.load_full();
    without_gil(py, || std::mem::take(&mut *wakeups.posted.wait_while(wakeups.numbers.lock(), Vec::is_empty)))
}

/// For a child of `fork`, in which a thread that is gone may hold any lock.
pub fn start_afresh() {
    std::mem::forget(WAKEUPS.swap(Arc::default()));
}
