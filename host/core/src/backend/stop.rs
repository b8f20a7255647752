//! Waiting for a toolkit to be gone.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::runtime::{STACK, lock};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The catalog or a call still holds it.
    #[default]
    InUse,
    Stopping,
    Stopped,
}

#[derive(Clone, Default)]
pub(crate) struct StopSignal(Arc<(Mutex<Phase>, Condvar)>);

impl StopSignal {
    pub(crate) fn set(&self, phase: Phase) {
        *lock(&self.0.0) = phase;
        self.0.1.notify_all();
    }

    /// Runs `clean_up` on a thread of its own: the last reference to a toolkit may go inside its callback,
    /// on the very thread that the clean-up must wait for.
    pub(crate) fn finish_with(&self, clean_up: impl FnOnce() + Send + 'static) {
        self.set(Phase::Stopping);
        let signal = self.clone();
        let spawned =
            std::thread::Builder::new().name("toolbay-destroy".to_owned()).stack_size(STACK).spawn(move || {
                clean_up();
                signal.set(Phase::Stopped);
            });
        if let Err(error) = spawned {
            tracing::error!("cannot start a thread to stop a toolkit: {error}");
        }
    }

    pub(crate) fn is_stopped(&self) -> bool {
        *lock(&self.0.0) == Phase::Stopped
    }

    /// Waits for its calls until `calls_end_by`, and then a while for its own clean-up.
    pub(crate) fn wait(&self, calls_end_by: Instant) -> bool {
        const CLEAN_UP: Duration = Duration::from_secs(10);
        let mut phase = lock(&self.0.0);
        for (waiting, limit) in
            [(Phase::InUse, calls_end_by.saturating_duration_since(Instant::now())), (Phase::Stopping, CLEAN_UP)]
        {
            phase = self
                .0
                .1
                .wait_timeout_while(phase, limit, |phase| *phase == waiting)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
        *phase == Phase::Stopped
    }
}
