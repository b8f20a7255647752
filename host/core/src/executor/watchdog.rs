//! A quick call runs on the *reader*, the thread that reads frames between a host and a worker, which saves waking
//! another. If it waits, or steps down, the watchdog has another thread take over the reading.

use std::cell::Cell;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

/// A call that is still running after one to two of these counts as waiting.
pub(super) const TICK: Duration = Duration::from_millis(5);

thread_local! {
    /// The number of the call that this thread began as the reader, until it ends or steps down.
    static OWN_CALL: Cell<Option<u64>> = const { Cell::new(None) };
}

#[derive(Default)]
pub(crate) struct Watchdog {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// How often the reader has begun a call, or looked at its input during one.
    count: u64,
    /// The number of the call that the reader is in.
    running: Option<u64>,
    /// The watchdog ticks only while calls come, so that an idle process never wakes.
    is_ticking: bool,
    needs_a_reader: bool,
    is_closed: bool,
}

/// What a thread is after its call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Reader,
    /// It held up the frames.
    Replaced,
    /// It had to wait for an answer, and made way in time.
    SteppedDown,
}

impl Watchdog {
    pub(crate) fn run_on_reader(&self, call: impl FnOnce()) -> Role {
        let mut state = self.state.lock();
        state.count += 1;
        let number = Some(state.count);
        state.running = number;
        if !state.is_ticking {
            state.is_ticking = true;
            self.changed.notify_one();
        }
        drop(state);

        OWN_CALL.set(number);
        call();
        if OWN_CALL.take().is_none() {
            return Role::SteppedDown;
        }

        let mut state = self.state.lock();
        if state.running != number {
            return Role::Replaced;
        }
        state.running = None;
        Role::Reader
    }

    /// Whether this thread is the reader, in a call. If so, that call's time limit starts again.
    pub(crate) fn check_in(&self) -> bool {
        let Some(own_call) = OWN_CALL.get() else { return false };
        let mut state = self.state.lock();
        let is_the_reader = state.running == Some(own_call);
        if is_the_reader {
            state.count += 1;
        }
        is_the_reader
    }

    /// Has another thread take over now, if this one is the reader and in a call.
    pub(crate) fn step_down(&self) {
        let mut state = self.state.lock();
        if state.running.take_if(|running| OWN_CALL.get() == Some(*running)).is_some() {
            OWN_CALL.set(None);
            state.needs_a_reader = true;
            self.changed.notify_one();
        }
    }

    /// Says that there is no more to read.
    pub(crate) fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_one();
    }

    /// Returns `true` when the reader is held up, or has stepped down, and another thread must read. Returns `false`
    /// once it is closed.
    pub(crate) fn wait_for_blocked_reader(&self, on_tick: impl Fn()) -> bool {
        let mut state = self.state.lock();
        while !state.is_closed {
            if !state.is_ticking {
                self.changed.wait(&mut state);
                continue;
            }
            let count_before = state.count;
            self.changed.wait_while_for(&mut state, |state| !state.needs_a_reader, TICK);
            MutexGuard::unlocked(&mut state, &on_tick);
            if std::mem::take(&mut state.needs_a_reader) {
                return true;
            }
            if state.count != count_before {
                continue;
            }
            if state.running.take().is_some() {
                return true;
            }
            state.is_ticking = false;
        }
        false
    }
}
