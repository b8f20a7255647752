//! Logs to standard error, which may be a pipe that nobody reads. That must not hold up a call.

use std::time::{Duration, Instant};

use toolbay_system::locks::Mutex;

#[cfg(unix)]
use super::unix::write_standard_error;
#[cfg(windows)]
use super::windows::write_standard_error;

/// How long a line waits for a reader that has kept up so far.
const PATIENCE: Duration = Duration::from_millis(250);
/// After a line has waited in vain, no other waits for this long.
const IMPATIENT_FOR: Duration = Duration::from_secs(10);

static LOG: Mutex<Log> = Mutex::new(Log { dropped: 0, gave_up_at: None, ends_in_half_a_line: false });

struct Log {
    dropped: u64,
    gave_up_at: Option<Instant>,
    ends_in_half_a_line: bool,
}

/// Writes a line with its end, or drops it if the reader does not keep up. The next line that is written
/// follows one that says how many were dropped.
pub fn log_line(line: &[u8]) {
    let mut log = LOG.lock();
    if log.dropped > 0 {
        let start = if log.ends_in_half_a_line { "\n" } else { "" };
        let notice = format!("{start}{} lines of the log were dropped, as standard error was not read\n", log.dropped);
        if !log.write(notice.as_bytes()) {
            log.dropped += 1;
            return;
        }
        log.dropped = 0;
    }
    if !log.write(line) {
        log.dropped += 1;
    }
}

impl Log {
    /// Whether all of it was written.
    fn write(&mut self, bytes: &[u8]) -> bool {
        let is_impatient = self.gave_up_at.is_some_and(|at| at.elapsed() < IMPATIENT_FOR);
        let written = write_standard_error(bytes, if is_impatient { Duration::ZERO } else { PATIENCE });
        let is_whole = written == bytes.len();
        if written > 0 {
            self.ends_in_half_a_line = !is_whole;
        }
        if !is_whole && !is_impatient {
            self.gave_up_at = Some(Instant::now());
        }
        is_whole
    }
}
