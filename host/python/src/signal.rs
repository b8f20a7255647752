//! Wakes whoever drives a future: a thread that is blocked, or an event loop.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyEOFError;
use pyo3::prelude::*;
use toolbay_system::locks::{Condvar, Mutex};

use crate::exit::without_gil;
use crate::wakeups;

/// How soon a blocked thread notices Ctrl-C.
const LOOK_FOR_SIGNALS_EVERY: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Signal {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    is_woken: bool,
    /// The number of the wake-up to post, while an event loop waits.
    number: Option<u64>,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        let mut state = self.state.lock();
        state.is_woken = true;
        if let Some(number) = state.number.take() {
            wakeups::post(number);
        }
        self.changed.notify_all();
    }
}

impl Signal {
    /// Blocks without the GIL until `poll` is ready. Ctrl-C ends it with `KeyboardInterrupt`.
    pub fn block_on<T: Send>(
        self: &Arc<Self>,
        py: Python<'_>,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<T> + Send,
    ) -> PyResult<T> {
        let waker = Waker::from(Arc::clone(self));
        loop {
            let ready = without_gil(py, || {
                let until = Instant::now() + LOOK_FOR_SIGNALS_EVERY;
                while Instant::now() < until {
                    if let Poll::Ready(output) = poll(&mut Context::from_waker(&waker)) {
                        return Some(output);
                    }
                    self.changed.wait_while_until(self.state.lock(), |state| !state.is_woken, until).is_woken = false;
                }
                None
            });
            match ready {
                Some(output) => return Ok(output),
                None => py.check_signals()?,
            }
        }
    }

    /// `None` if `poll` must wait. A wake-up with `number` then comes when it is worth trying again.
    pub fn try_now<T>(self: &Arc<Self>, number: u64, mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Option<T> {
        let waker = Waker::from(Arc::clone(self));
        loop {
            if let Poll::Ready(output) = poll(&mut Context::from_waker(&waker)) {
                return Some(output);
            }
            let mut state = self.state.lock();
            if !std::mem::take(&mut state.is_woken) {
                state.number = Some(number);
                return None;
            }
        }
    }

    /// The same for the next item of a stream, whose end raises `EOFError`.
    pub fn next_now<T>(
        self: &Arc<Self>,
        number: u64,
        poll: impl FnMut(&mut Context<'_>) -> Poll<Option<T>>,
    ) -> PyResult<Option<T>> {
        match self.try_now(number, poll) {
            Some(None) => Err(PyEOFError::new_err("the host is closed")),
            next => Ok(next.flatten()),
        }
    }
}

/// Blocks without the GIL until `future` ends, or until Ctrl-C.
pub fn block_on<F: Future<Output: Send> + Send>(py: Python<'_>, mut future: Pin<&mut F>) -> PyResult<F::Output> {
    // An inline call is done at the first poll, and needs no waker.
    if let Poll::Ready(output) = without_gil(py, || future.as_mut().poll(&mut Context::from_waker(Waker::noop()))) {
        return Ok(output);
    }
    Arc::new(Signal::default()).block_on(py, |task| future.as_mut().poll(task))
}
