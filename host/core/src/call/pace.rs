//! The caller of a quick tool lingers for its answer.

use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;

use crate::linger::{MOMENT, linger};

/// How one tool's last call went.
#[derive(Default)]
pub(crate) struct Pace {
    was_slow: AtomicBool,
}

/// The right to linger, which one call in the process has at a time.
struct Turn;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

impl Drop for Turn {
    fn drop(&mut self) {
        IS_TAKEN.store(false, Ordering::Relaxed);
    }
}

impl Pace {
    /// Has its task polled again and again for a moment. Other tasks go first.
    pub(super) async fn linger(&self) {
        if self.was_slow.load(Ordering::Relaxed) || IS_TAKEN.swap(true, Ordering::Relaxed) {
            return;
        }
        let (_turn, mut steps) = (Turn, linger());
        let step = |task: &mut std::task::Context<'_>| match steps.next() {
            Some(()) => {
                task.waker().wake_by_ref();
                Poll::Pending
            }
            None => Poll::Ready(()),
        };
        std::future::poll_fn(step).await;
    }

    /// A caller that slept has also waited to be woken, which must not count against the tool.
    pub(super) fn note(&self, took: Duration) {
        self.was_slow.store(took > 2 * MOMENT, Ordering::Relaxed);
    }
}
