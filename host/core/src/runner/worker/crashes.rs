//! Counts a toolkit's crashes, to slow its restarts down and at last to give up.

use std::time::{Duration, Instant};

/// This many crashes in a row, with no good answer between, park the toolkit.
const CRASH_LOOP: u32 = 5;
/// Crashes this far apart are not in a row.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(300);
const FIRST_BACK_OFF: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Crashes {
    in_a_row: u32,
    last: Option<Instant>,
    /// Why it is not started again.
    pub(super) parked: Option<String>,
}

impl Crashes {
    pub(super) fn note_crash(&mut self, cause: &str) {
        if self.last.is_none_or(|last| last.elapsed() >= FORGOTTEN_AFTER) {
            self.in_a_row = 0;
        }
        self.in_a_row += 1;
        self.last = Some(Instant::now());
        if self.in_a_row >= CRASH_LOOP {
            let fix = "replace or touch the plugin's file to try again";
            self.parked = Some(format!("it crashed {CRASH_LOOP} times in a row, and last {cause}; {fix}"));
        }
    }

    pub(super) fn note_success(&mut self) {
        self.in_a_row = 0;
    }

    /// How much longer the next start must wait. It doubles with each crash.
    pub(super) fn back_off(&self) -> Duration {
        match self.last {
            Some(last) if self.in_a_row > 0 => {
                let whole = FIRST_BACK_OFF * 2u32.pow((self.in_a_row - 1).min(CRASH_LOOP));
                whole.saturating_sub(last.elapsed())
            }
            _ => Duration::ZERO,
        }
    }
}
