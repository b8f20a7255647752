//! Wakes the package's background thread, which wakes whatever waits: an event loop, a callback, or the thread for logs.

use std::sync::{Arc, LazyLock};

use arc_swap::ArcSwap;
use pyo3::prelude::*;
use toolbay_system::locks::{Condvar, Mutex};

use crate::exit::without_gil;

/// The number that means "there are log lines". Every other is that of a call, an inbox or a subscription.
pub const LOGS: u64 = 0;

static BELL: LazyLock<ArcSwap<Bell>> = LazyLock::new(ArcSwap::default);

#[derive(Default)]
struct Bell {
    numbers: Mutex<Vec<u64>>,
    rung: Condvar,
}

pub fn ring(number: u64) {
    let bell = BELL.load();
    bell.numbers.lock().push(number);
    bell.rung.notify_all();
}

/// Blocks until the bell has rung, and returns the numbers.
#[pyfunction]
pub fn wait_for_bell(py: Python<'_>) -> Vec<u64> {
    let bell = BELL.load_full();
    without_gil(py, || std::mem::take(&mut *bell.rung.wait_while(bell.numbers.lock(), Vec::is_empty)))
}

/// For a child of `fork`, in which a thread that is gone may hold any lock.
pub fn start_afresh() {
    std::mem::forget(BELL.swap(Arc::default()));
}
