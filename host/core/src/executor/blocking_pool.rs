//! Threads for work that may block, such as sync tools.
//!
//! While work waits, one thread is the *seeker*, which takes the next piece. Before it starts on that, it
//! has another thread take over as seeker if more is waiting. So no work waits behind other work, and a
//! burst of quick calls takes few threads.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::spin_wait::spin_wait;

pub(crate) type Work = Box<dyn FnOnce() + Send>;

thread_local! {
    static IS_IN_A_POOL: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is one of a pool's, which nothing else waits for.
pub(crate) fn may_block() -> bool {
    IS_IN_A_POOL.get()
}

#[derive(Default)]
pub(super) struct BlockingPool {
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Work>,
    has_seeker: bool,
}

impl BlockingPool {
    pub(super) fn run(self: &Arc<Self>, runtime: &Handle, work: Work) {
        let mut queue = self.queue.lock();
        queue.waiting.push_back(work);
        if !queue.has_seeker {
            queue.has_seeker = true;
            drop(queue);
            self.start_seeker(runtime);
        }
    }

    fn start_seeker(self: &Arc<Self>, runtime: &Handle) {
        let pool = Arc::clone(self);
        let spawned = catch_unwind(AssertUnwindSafe(|| runtime.spawn_blocking(move || pool.serve())));
        // Tokio panics if the system refuses a thread. The next work must then ask for one again.
        if spawned.is_err() {
            self.queue.lock().has_seeker = false;
        }
    }

    fn serve(self: Arc<Self>) {
        IS_IN_A_POOL.set(true);
        let mut next = self.seek();
        while let Some(work) = next {
            work();
            let mut queue = self.queue.lock();
            next = queue.waiting.pop_front();
            if next.is_none() && !queue.has_seeker {
                queue.has_seeker = true;
                drop(queue);
                next = self.seek();
            }
        }
        IS_IN_A_POOL.set(false);
    }

    /// The seeker calls this, and is then the seeker no more. `None` if no work came.
    fn seek(self: &Arc<Self>) -> Option<Work> {
        let mut spins = spin_wait();
        while self.queue.lock().waiting.is_empty() && spins.next().is_some() {}
        let mut queue = self.queue.lock();
        let work = queue.waiting.pop_front();
        queue.has_seeker = !queue.waiting.is_empty();
        if queue.has_seeker {
            drop(queue);
            self.start_seeker(&Handle::current());
        }
        work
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
