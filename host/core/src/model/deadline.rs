//! The time that a call has, which does not run while a person is asked.

use std::time::{Duration, Instant};

use tokio::sync::Notify;
use toolbay_system::locks::Mutex;

use crate::executor::Executor;

pub(crate) struct Deadline {
    limit: Duration,
    began: Instant,
    clock: Mutex<Clock>,
    resumed: Notify,
}

struct Clock {
    /// The time used before `since`.
    used: Duration,
    since: Instant,
    /// The clock runs while there is none.
    pauses: usize,
}

/// Keeps a deadline's clock stopped.
pub(crate) struct Pause<'a>(&'a Deadline);

impl Deadline {
    /// Its clock starts now.
    pub(crate) fn after(limit: Duration) -> Self {
        let clock = Clock { used: Duration::ZERO, since: Instant::now(), pauses: 0 };
        Self { limit, began: clock.since, clock: Mutex::new(clock), resumed: Notify::new() }
    }

    pub(crate) fn began(&self) -> Instant {
        self.began
    }

    pub(crate) fn limit(&self) -> Duration {
        self.limit
    }

    /// Its limit, for a message. That of a nested call is what another had left, to the nanosecond.
    pub(crate) fn describe(&self) -> humantime::FormattedDuration {
        let finer = Duration::from_nanos(u64::from(self.limit.subsec_nanos() % 1_000_000));
        humantime::format_duration(if finer == self.limit { self.limit } else { self.limit - finer })
    }

    pub(crate) fn left(&self) -> Duration {
        self.limit.saturating_sub(self.clock.lock().used())
    }

    pub(crate) fn pause(&self) -> Pause<'_> {
        let mut clock = self.clock.lock();
        clock.used = clock.used();
        clock.pauses += 1;
        Pause(self)
    }

    /// Ends when no time is left.
    pub(crate) async fn passed(&self, executor: &Executor) {
        loop {
            let resumed = self.resumed.notified();
            let left = self.left();
            if left.is_zero() {
                return;
            }
            let is_paused = self.clock.lock().pauses > 0;
            if is_paused {
                resumed.await;
            } else {
                executor.sleep(left).await;
            }
        }
    }
}

impl Clock {
    fn used(&self) -> Duration {
        if self.pauses > 0 { self.used } else { self.used + self.since.elapsed() }
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        let mut clock = self.0.clock.lock();
        clock.pauses -= 1;
        clock.since = Instant::now();
        drop(clock);
        self.0.resumed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Waker};

    use super::*;
    use crate::executor::block_on;

    #[test]
    fn no_time_passes_until_the_last_pause_ends() {
        let executor = Executor::default();
        let deadline = Deadline::after(Duration::from_millis(300));
        let mut passed = pin!(deadline.passed(&executor));
        let first = deadline.pause();
        let second = deadline.pause();
        let left = deadline.left();
        drop(first);

        std::thread::sleep(left);
        assert_eq!(deadline.left(), left);
        assert_eq!(passed.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready(), left.is_zero());
        drop(second);
        block_on(pin!(deadline.passed(&executor)));
        assert_eq!(deadline.left(), Duration::ZERO);
    }
}
