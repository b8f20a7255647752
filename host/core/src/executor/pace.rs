//! The caller of a tool that was quick last time spins for its answer, rather than sleep.

use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;

use super::spin_wait::{LONGEST_SPIN, spin_wait};

/// How quick one tool's last call was.
#[derive(Default)]
pub(crate) struct Pace {
    was_slow: AtomicBool,
}

/// Only one call in the process spins at a time.
static IS_ANY_SPINNING: AtomicBool = AtomicBool::new(false);

struct Spinning;

impl Drop for Spinning {
    fn drop(&mut self) {
        IS_ANY_SPINNING.store(false, Ordering::Relaxed);
    }
}

impl Pace {
    /// Has its task polled again and again for a moment. Other tasks go first.
    pub(crate) async fn spin(&self) {
        if self.was_slow.load(Ordering::Relaxed) || IS_ANY_SPINNING.swap(true, Ordering::Relaxed) {
            return;
        }
        let _spinning = Spinning;
        let mut spins = spin_wait();
        std::future::poll_fn(|task| {
            if spins.next().is_none() {
                return Poll::Ready(());
            }
            task.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    /// A caller that slept has also waited to be woken, which must not count against the tool.
    pub(crate) fn note(&self, took: Duration) {
        self.was_slow.store(took > 2 * LONGEST_SPIN, Ordering::Relaxed);
    }
}
