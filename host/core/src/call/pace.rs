//! Waiting for a quick tool without going to sleep. Waking a thread takes longer than many tools do.

use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::{Duration, Instant};

/// The longest that a caller stays awake.
const LINGER: Duration = Duration::from_micros(150);

/// Whether a tool's last call was slow.
#[derive(Default)]
pub(crate) struct Pace(AtomicBool);

/// The right to stay awake, which one call in the process has at a time.
struct Turn;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

impl Drop for Turn {
    fn drop(&mut self) {
        IS_TAKEN.store(false, Ordering::Relaxed);
    }
}

impl Pace {
    /// Has its task polled again and again for a moment. Other tasks and threads go first.
    pub(super) async fn linger(&self, began: Instant) {
        if self.0.load(Ordering::Relaxed) || IS_TAKEN.swap(true, Ordering::Relaxed) {
            return;
        }
        let _turn = Turn;
        std::future::poll_fn(|task| {
            if began.elapsed() > LINGER {
                return Poll::Ready(());
            }
            std::thread::yield_now();
            task.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    /// A caller that slept has also waited to be woken, which must not count against the tool.
    pub(super) fn note(&self, took: Duration) {
        self.0.store(took > 2 * LINGER, Ordering::Relaxed);
    }
}
