//! Keeps threads out of this module while the interpreter ends.
//!
//! From then on, Python ends each other thread that asks for the GIL with `pthread_exit`, which unwinds its stack. That
//! crashes the process if frames of this module are on it. So such a thread never asks: it sleeps until the end.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::marker::Ungil;
use pyo3::prelude::*;

/// A thread may be in the app's own code, such as a handler of logs that blocks.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

static IS_ENDING: AtomicBool = AtomicBool::new(false);
static ENDING_THREAD: OnceLock<ThreadId> = OnceLock::new();
/// How many [`Visit`]s there are.
static VISITS: AtomicUsize = AtomicUsize::new(0);

/// While a thread has one, the interpreter waits to end, and so the thread may ask for the GIL.
pub struct Visit(());

impl Visit {
    /// `None` if it is too late.
    fn try_begin() -> Option<Self> {
        VISITS.fetch_add(1, Ordering::SeqCst);
        let visit = Self(());
        let is_too_late = IS_ENDING.load(Ordering::SeqCst) && ENDING_THREAD.get() != Some(&thread::current().id());
        if is_too_late { None } else { Some(visit) }
    }

    /// For a thread without the GIL.
    pub fn begin_detached() -> Self {
        Self::try_begin().unwrap_or_else(|| sleep_for_good())
    }

    /// Call it before running Python code, which may hand the GIL to another thread at any point.
    pub fn begin(py: Python<'_>) -> Self {
        Self::try_begin().unwrap_or_else(|| py.detach(|| sleep_for_good()))
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        // A visit from before a fork is not counted in the child.
        let _ = VISITS.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |visits| visits.checked_sub(1));
    }
}

fn sleep_for_good() -> ! {
    loop {
        thread::park();
    }
}

/// Use this in place of `Python::detach`.
#[inline]
pub fn without_gil<T: Ungil + Send>(py: Python<'_>, work: impl FnOnce() -> T + Ungil + Send) -> T {
    let (output, _until_it_has_the_gil) = py.detach(|| (work(), Visit::begin_detached()));
    output
}

/// A child of `fork` has only the thread that forked.
pub fn forget_other_threads() {
    VISITS.store(0, Ordering::SeqCst);
}

/// For `atexit`, which calls all of its functions, and only then lets go of them. So other exit functions can still use
/// the package and its threads, in whatever order they were registered.
#[pyclass(frozen, module = "toolbay._native")]
pub struct AtExit {
    was_called: AtomicBool,
}

#[pymethods]
impl AtExit {
    #[new]
    fn new() -> Self {
        Self { was_called: false.into() }
    }

    fn __call__(&self) {
        self.was_called.store(true, Ordering::Relaxed);
    }
}

impl Drop for AtExit {
    fn drop(&mut self) {
        if !*self.was_called.get_mut() {
            return;
        }
        let _ = ENDING_THREAD.set(thread::current().id());
        IS_ENDING.store(true, Ordering::SeqCst);
        let began = Instant::now();
        Python::attach(|py| {
            py.detach(|| {
                while VISITS.load(Ordering::SeqCst) > 0 && began.elapsed() < LONGEST_WAIT {
                    thread::sleep(Duration::from_millis(1));
                }
            });
        });
    }
}
