//! A process that is made by `fork` inherits a host's memory, but none of its threads.
#![allow(unsafe_code, reason = "registers a handler for `fork`")]

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use arc_swap::ArcSwapOption;

/// One more in a child than in its parent. Reading it is far quicker than asking for the process id.
static GENERATION: AtomicUsize = AtomicUsize::new(1);
const NO_THREADS: usize = 0;

/// Remembers in which process a host first started a thread. Until it does, a fork loses nothing of it.
#[derive(Clone, Default)]
pub(crate) struct ForkGuard {
    generation: Arc<AtomicUsize>,
}

impl ForkGuard {
    /// Call this before starting a thread or a worker that the host will rely on.
    pub(crate) fn note_threads(&self) {
        count_forks();
        let now = GENERATION.load(Ordering::Relaxed);
        let _ = self.generation.compare_exchange(NO_THREADS, now, Ordering::Relaxed, Ordering::Relaxed);
    }

    /// Whether the host's threads are in another process.
    #[inline]
    pub(crate) fn is_inherited(&self) -> bool {
        let generation = self.generation.load(Ordering::Relaxed);
        generation != NO_THREADS && generation != GENERATION.load(Ordering::Relaxed)
    }
}

/// A value that a process's hosts share, for as long as one of them holds it. A forked child gets a new one.
///
/// It takes no lock, which a fork could leave held. So hosts that start at the same moment may each make their own.
pub(crate) struct PerProcess<T>(ArcSwapOption<(ForkGuard, Weak<T>)>);

impl<T: Default> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(ArcSwapOption::const_empty())
    }

    pub(crate) fn get(&self) -> Arc<T> {
        let of_this_process = self.0.load_full().filter(|shared| !shared.0.is_inherited());
        of_this_process.and_then(|shared| shared.1.upgrade()).unwrap_or_else(|| {
            let (guard, value) = (ForkGuard::default(), Arc::default());
            guard.note_threads();
            self.0.store(Some(Arc::new((guard, Arc::downgrade(&value)))));
            value
        })
    }
}

#[cfg(unix)]
fn count_forks() {
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
    }
    // SAFETY: the handler only adds to an atomic, which is safe right after a fork.
    REGISTERED.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}

#[cfg(not(unix))]
fn count_forks() {}
