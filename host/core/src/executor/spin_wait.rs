//! Staying awake for a moment before going to sleep. Waking a thread takes longer than many tools do,
//! and calls tend to come in bursts.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

pub(super) const LONGEST_SPIN: Duration = Duration::from_micros(150);
/// A yield that takes this long shows that other programs want the core. A thread that sleeps then gets
/// it back sooner than one that yields, so no thread spins for a `PAUSE`.
const SLOW_YIELD: Duration = Duration::from_millis(1);
const PAUSE: Duration = Duration::from_millis(50);

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
/// In milliseconds from the epoch.
static PAUSED_UNTIL: AtomicU64 = AtomicU64::new(0);

/// Each step lets other threads run, and the steps end after a moment. Look for work at each.
pub fn spin_wait() -> impl Iterator<Item = ()> + Send {
    let began = EPOCH.elapsed();
    let is_paused = (began.as_millis() as u64) < PAUSED_UNTIL.load(Ordering::Relaxed);
    std::iter::from_fn(move || {
        let before = EPOCH.elapsed();
        if is_paused || before - began >= LONGEST_SPIN {
            return None;
        }
        std::thread::yield_now();
        let after = EPOCH.elapsed();
        if after - before > SLOW_YIELD {
            PAUSED_UNTIL.store((after + PAUSE).as_millis() as u64, Ordering::Relaxed);
        }
        Some(())
    })
}
