//! The runtime that drives a host's deadlines and HTTP, and has threads for its sync tools.

use std::pin::{Pin, pin};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use super::fork::{ForkGuard, PerProcess};
use super::pool::Pool;

/// For each thread that runs a plugin's code. Code in C expects the stack that a C thread has.
const STACK: usize = 8 << 20;

/// Starts its threads on first use, or joins those of the process's other hosts. They end with the last that uses them.
#[derive(Clone, Default)]
pub(crate) struct Executor(Arc<OfOneHost>);

#[derive(Default)]
struct OfOneHost {
    threads: OnceLock<Arc<Threads>>,
    fork_guard: ForkGuard,
}

#[derive(Default)]
struct Threads {
    runtime: OnceLock<Runtime>,
    pool: Arc<Pool>,
}

impl Executor {
    pub(crate) fn fork_guard(&self) -> &ForkGuard {
        &self.0.fork_guard
    }

    fn threads(&self) -> &Threads {
        static THREADS: PerProcess<Threads> = PerProcess::new();
        self.0.threads.get_or_init(|| {
            self.0.fork_guard.note_threads();
            THREADS.get()
        })
    }

    fn runtime(&self) -> &Runtime {
        self.threads().runtime.get_or_init(|| {
            Builder::new_multi_thread()
                .worker_threads(1)
                // Each toolkit's `max_concurrent` is the real bound: a shared one would let one toolkit starve the rest.
                .max_blocking_threads(1 << 20)
                .thread_stack_size(STACK)
                .thread_name("toolbay")
                .enable_all()
                .build()
                .expect("the system refuses a thread or a descriptor")
        })
    }

    /// Starts its threads now, rather than on first use.
    pub(crate) fn start(&self) {
        self.runtime();
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime().spawn(task);
    }

    /// Runs `work` on another thread, where it may block for as long as it likes.
    pub(crate) fn spawn_blocking(&self, work: impl FnOnce() + Send + 'static) {
        self.threads().pool.run(self.runtime().handle(), Box::new(work));
    }

    /// Runs `task` on a thread of its own. That suits the app's futures, which could hold up every deadline if
    /// they blocked the runtime's one thread.
    pub(crate) fn spawn_apart(&self, task: impl Future<Output = ()> + Send + 'static) {
        let executor = self.clone();
        self.spawn_blocking(move || block_on(pin!(executor.enter(task))));
    }

    /// Any runtime can wait for this timer.
    pub(crate) async fn sleep(&self, time: Duration) {
        self.enter(async { tokio::time::sleep(time).await }).await;
    }

    /// Lets `future` use tokio's timers and sockets, on whatever thread it is polled.
    pub(crate) async fn enter<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        std::future::poll_fn(|task| {
            let _inside = self.runtime().enter();
            future.as_mut().poll(task)
        })
        .await
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // The last clone may go on one of these very threads, so it cannot wait for them.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// A thread that may run a plugin's code.
pub(crate) fn plugin_thread(name: &str) -> std::thread::Builder {
    std::thread::Builder::new().name(name.to_owned()).stack_size(STACK)
}

/// Blocks on `future`, on any thread.
#[inline]
pub(crate) fn block_on<F: Future>(mut future: Pin<&mut F>) -> F::Output {
    // An inline call is done at the first poll, and needs no waker.
    if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        return output;
    }
    // Inside a tokio task, a spent budget would defer a wake-up until the task yields, which it never does.
    pollster::block_on(tokio::task::coop::unconstrained(future))
}
