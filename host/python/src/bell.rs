//! Wakes the package's one background thread, which wakes event loops and passes log lines on.

use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};

use arc_swap::ArcSwap;
use pyo3::prelude::*;

use crate::exit::without_gil;

/// The number that means "there are log lines". Every other is that of a call.
pub const LOGS: u64 = 0;

static BELL: LazyLock<ArcSwap<Bell>> = LazyLock::new(ArcSwap::default);

#[derive(Default)]
struct Bell {
    numbers: Mutex<Vec<u64>>,
    rung: Condvar,
}

/// No panic leaves the state of a bell or a signal half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn ring(number: u64) {
    let bell = BELL.load();
    lock(&bell.numbers).push(number);
    bell.rung.notify_one();
}

/// Blocks until the bell has rung, and returns the numbers.
#[pyfunction]
pub fn wait_for_bell(py: Python<'_>) -> Vec<u64> {
    let bell = BELL.load_full();
    without_gil(py, || {
        let waited = bell.rung.wait_while(lock(&bell.numbers), |numbers| numbers.is_empty());
        std::mem::take(&mut *waited.unwrap_or_else(PoisonError::into_inner))
    })
}

/// For a child of `fork`, in which a thread that is gone may hold any lock.
pub fn start_afresh() {
    std::mem::forget(BELL.swap(Arc::default()));
}
