//! Staying awake for a moment before going to sleep. Waking a thread takes longer than many tools do,
//! and calls tend to come in bursts.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

pub(crate) const MOMENT: Duration = Duration::from_micros(150);
/// A turn that takes this long shows that other programs want the core. A thread that sleeps then
/// gets it back sooner than one that yields, so for a `REST` none lingers.
const CROWDED: Duration = Duration::from_millis(1);
const REST: Duration = Duration::from_millis(50);

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
/// In milliseconds from the epoch.
static RESTS_UNTIL: AtomicU64 = AtomicU64::new(0);

/// Lets other threads run, and ends after a moment. Look for work at each step.
pub fn linger() -> impl Iterator<Item = ()> + Send {
    let began = EPOCH.elapsed();
    let is_resting = (began.as_millis() as u64) < RESTS_UNTIL.load(Ordering::Relaxed);
    std::iter::from_fn(move || {
        let before = Some(EPOCH.elapsed()).filter(|now| !is_resting && *now - began < MOMENT)?;
        std::thread::yield_now();
        let now = EPOCH.elapsed();
        if now - before > CROWDED {
            RESTS_UNTIL.store((now + REST).as_millis() as u64, Ordering::Relaxed);
        }
        Some(())
    })
}
