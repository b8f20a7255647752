//! Hands work that may block to tokio's pool of threads.
//!
//! Asking tokio for a thread for each piece wakes or starts 64 threads for 64 quick calls. So only one thread is asked
//! for at a time. It takes a piece, and asks for the next thread if more wait. No work waits behind other work.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tokio::runtime::Handle;
use toolbay_system::locks::Mutex;

type Work = Box<dyn FnOnce() + Send>;

thread_local! {
    static IS_IN_A_POOL: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is one of a pool's, which nothing else waits for.
pub(crate) fn may_block() -> bool {
    IS_IN_A_POOL.get()
}

#[derive(Default)]
pub(super) struct Pool {
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Work>,
    is_a_thread_coming: bool,
}

impl Pool {
    pub(super) fn run(self: &Arc<Self>, runtime: &Handle, work: Work) {
        self.queue.lock().waiting.push_back(work);
        self.ask_for_a_thread_if_needed(runtime);
    }

    fn ask_for_a_thread_if_needed(self: &Arc<Self>, runtime: &Handle) {
        let mut queue = self.queue.lock();
        if queue.waiting.is_empty() || queue.is_a_thread_coming {
            return;
        }
        queue.is_a_thread_coming = true;
        drop(queue);
        let pool = Arc::clone(self);
        // Tokio panics if the system refuses a thread. The next work must then ask for one again.
        if catch_unwind(AssertUnwindSafe(|| runtime.spawn_blocking(move || pool.work()))).is_err() {
            self.queue.lock().is_a_thread_coming = false;
        }
    }

    fn work(self: Arc<Self>) {
        IS_IN_A_POOL.set(true);
        self.queue.lock().is_a_thread_coming = false;
        let next = || self.queue.lock().waiting.pop_front();
        while let Some(work) = next() {
            self.ask_for_a_thread_if_needed(&Handle::current());
            work();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Barrier, mpsc};
    use std::time::Duration;

    use crate::executor::Executor;

    #[test]
    fn work_that_blocks_holds_up_no_other() {
        let executor = Executor::default();
        for count in (1..40).cycle().take(200) {
            let together = Arc::new(Barrier::new(count));
            let (sender, done) = mpsc::channel();
            for _ in 0..count {
                let together = Arc::clone(&together);
                let sender = sender.clone();
                executor.spawn_blocking(|| {});
                executor.spawn_blocking(move || drop(sender.send(together.wait())));
            }
            assert!((0..count).all(|_| done.recv_timeout(Duration::from_secs(30)).is_ok()));
        }
    }
}
