//! Waiting for a toolkit, or a worker, to be gone.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::{Duration, Instant};

use toolbay_system::locks::{Condvar, Mutex};

use crate::executor::plugin_thread;

const LONGEST_CLEAN_UP: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    /// It is starting, or the catalog or a call holds it.
    #[default]
    InUse,
    CleaningUp,
    Stopped,
}

#[derive(Default)]
struct Progress {
    phase: Mutex<Phase>,
    changed: Condvar,
}

/// Held by what runs. Dropping it says that this has stopped, or never started.
#[derive(Default)]
pub(crate) struct AliveGuard(Arc<Progress>);

/// Held by those who wait. Two are equal if they come from one guard.
#[derive(Clone)]
pub(crate) struct AliveWatch(Arc<Progress>);

impl AliveGuard {
    pub(crate) fn watch(&self) -> AliveWatch {
        AliveWatch(Arc::clone(&self.0))
    }

    /// Runs `clean_up` on a thread of its own: the last reference to a toolkit may go inside its callback,
    /// on the very thread that the clean-up must wait for.
    pub(super) fn clean_up(self, clean_up: impl FnOnce() + Send + 'static) {
        self.set(Phase::CleaningUp);
        // For the same reason it is leaked, not dropped here, if there is no thread.
        let clean_up = ManuallyDrop::new(clean_up);
        let spawned = plugin_thread("toolbay-destroy").spawn(move || {
            ManuallyDrop::into_inner(clean_up)();
            drop(self);
        });
        if let Err(error) = spawned {
            tracing::error!("cannot start a thread to stop a toolkit: {error}");
        }
    }

    fn set(&self, phase: Phase) {
        *self.0.phase.lock() = phase;
        self.0.changed.notify_all();
    }
}

impl Drop for AliveGuard {
    fn drop(&mut self) {
        self.set(Phase::Stopped);
    }
}

impl AliveWatch {
    pub(crate) fn is_stopped(&self) -> bool {
        *self.0.phase.lock() == Phase::Stopped
    }

    /// Waits for its calls until `calls_end_by`, and then a while for its own clean-up. True if it has stopped.
    pub(crate) fn wait(&self, calls_end_by: Instant) -> bool {
        let Progress { phase, changed } = &*self.0;
        let phase = changed.wait_while_until(phase.lock(), |phase| *phase == Phase::InUse, calls_end_by);
        let clean_up_ends_by = Instant::now() + LONGEST_CLEAN_UP;
        let phase = changed.wait_while_until(phase, |phase| *phase == Phase::CleaningUp, clean_up_ends_by);
        *phase == Phase::Stopped
    }
}

impl PartialEq for AliveWatch {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
