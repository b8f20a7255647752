//! The library's own threads, so that calls work in any async runtime, or in none.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use tokio::runtime::{Builder, Runtime};

/// For each thread that runs a plugin's code. Code in C expects the stack that a C thread has.
pub(crate) const STACK: usize = 8 << 20;

/// Drives deadlines and HTTP, and lends threads to sync tools. The first call that is not inline starts it.
pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        // Each toolkit's `max_concurrent` is the real bound: a shared one would let one toolkit starve the rest.
        .max_blocking_threads(1 << 20)
        .thread_stack_size(STACK)
        .thread_name("toolbay")
        .enable_all()
        .build()
        .expect("the system refuses a thread or a descriptor")
});

/// Blocks on `future`, on any thread.
pub(crate) fn block_on<F: Future>(mut future: std::pin::Pin<&mut F>) -> F::Output {
    // An inline call is done at once, and needs no waker.
    if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        return output;
    }
    // Inside a tokio task, a spent budget would defer a wake-up until the task yields, which it never does.
    pollster::block_on(tokio::task::coop::unconstrained(future))
}

/// No lock here guards a change of several steps, so a panic elsewhere leaves the data usable.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
