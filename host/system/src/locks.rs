//! The standard library's locks, without poisoning: a panic fails its own call, and the host goes on.
//!
//! parking_lot would do that too. But it lists waiting threads in one table for the whole process, and in a child of
//! `fork` that points into the stacks of threads that are gone.
#![allow(missing_docs, reason = "each item is the standard library's of that name")]

use std::sync::{self, MutexGuard, PoisonError, RwLockReadGuard, RwLockWriteGuard, TryLockError};
use std::time::{Duration, Instant};

#[derive(Debug, Default)]
pub struct Mutex<T>(sync::Mutex<T>);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug, Default)]
pub struct RwLock<T>(sync::RwLock<T>);

impl<T> RwLock<T> {
    pub const fn new(value: T) -> Self {
        Self(sync::RwLock::new(value))
    }

    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, T> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug, Default)]
pub struct Condvar(sync::Condvar);

impl Condvar {
    pub const fn new() -> Self {
        Self(sync::Condvar::new())
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }

    pub fn wait_timeout<'a, T>(&self, guard: MutexGuard<'a, T>, longest: Duration) -> MutexGuard<'a, T> {
        self.0.wait_timeout(guard, longest).unwrap_or_else(PoisonError::into_inner).0
    }

    // The standard library's own loop would end at the first wake-up after a panic.
    pub fn wait_while<'a, T>(&self, mut guard: MutexGuard<'a, T>, condition: impl Fn(&T) -> bool) -> MutexGuard<'a, T> {
        while condition(&guard) {
            guard = self.0.wait(guard).unwrap_or_else(PoisonError::into_inner);
        }
        guard
    }

    /// The same, but no longer than `until`.
    pub fn wait_while_until<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        condition: impl Fn(&T) -> bool,
        until: Instant,
    ) -> MutexGuard<'a, T> {
        while condition(&guard)
            && let Some(left) = until.checked_duration_since(Instant::now())
        {
            guard = self.wait_timeout(guard, left);
        }
        guard
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_goes_on_after_a_thread_has_panicked_with_the_lock() {
        let (count, changed) = (Mutex::new(0), Condvar::new());
        let _ = std::panic::catch_unwind(|| {
            let _held = count.lock();
            panic!("on purpose");
        });
        std::thread::scope(|threads| {
            let held = count.lock();
            threads.spawn(|| {
                for _ in 0..1000 {
                    *count.lock() += 1;
                    changed.notify_all();
                    std::thread::yield_now();
                }
            });
            assert_eq!(*changed.wait_while(held, |count| *count < 1000), 1000);
        });
    }
}
