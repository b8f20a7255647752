//! Whether a function may run on a [reader](super::watchdog). For a quick one, waking another thread takes longer
//! than the call.

use std::time::{Duration, Instant};

use super::watchdog::{Role, TICK};

/// For a call, and again for each answer that it waits for: the reader looks at its input that often.
const QUICK: Duration = Duration::from_micros(100);
/// Stepping down starts a thread. Where that was needed once, it is likely to be needed again.
const REST: Duration = Duration::from_millis(50);

/// How the calls of a sync tool, or of a blocking service, have gone.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Habit {
    Quick,
    #[default]
    Slow,
    /// It has stepped down, and counts as slow until then.
    RestsUntil(Instant),
    /// It has held up the reader once, and gets no second chance.
    Waits,
}

impl Habit {
    /// Whether the last call was quick. Until this one is [noted](Self::note), the function counts as slow.
    pub(crate) fn take(&mut self) -> bool {
        let is_quick = *self == Self::Quick;
        if is_quick {
            *self = Self::Slow;
        }
        is_quick
    }

    /// A call has ended, which `took` that long and waited for that many `answers`. `role` is that of its thread,
    /// if it ran on the reader.
    pub(crate) fn note(&mut self, took: Duration, answers: u32, role: Option<Role>) {
        *self = match (*self, role) {
            (Self::Waits, _) | (_, Some(Role::Replaced)) => Self::Waits,
            (_, Some(Role::SteppedDown)) => Self::RestsUntil(Instant::now() + REST),
            (Self::RestsUntil(end), _) if Instant::now() < end => Self::RestsUntil(end),
            _ if took < QUICK + QUICK * answers => Self::Quick,
            _ => Self::Slow,
        };
    }

    /// The same for a caller that knows only whether the call was [taken](Self::take) for quick.
    pub(crate) fn note_time(&mut self, took: Duration, seemed_quick: bool) {
        let may_have_held_up = seemed_quick && took >= TICK;
        self.note(took, 0, may_have_held_up.then_some(Role::Replaced));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_function_that_was_quick_and_never_waited_gets_the_reader() {
        let mut habit = Habit::default();
        assert!(!habit.take());
        habit.note(Duration::ZERO, 0, None);
        assert_eq!([habit.take(), habit.take()], [true, false]);
        habit.note(2 * QUICK, 0, Some(Role::Reader));
        assert!(!habit.take());
        habit.note(Duration::ZERO, 0, Some(Role::Replaced));
        habit.note(Duration::ZERO, 0, None);
        assert!(!habit.take());
    }

    #[test]
    fn a_tool_that_asks_the_host_often_is_quick_and_rests_after_stepping_down() {
        let mut habit = Habit::default();
        habit.note(10 * QUICK, 10, None);
        assert!(habit.take());
        habit.note(Duration::ZERO, 1, Some(Role::SteppedDown));
        assert!(!habit.take());
        std::thread::sleep(REST);
        habit.note(Duration::ZERO, 1, None);
        assert!(habit.take());
    }

    #[test]
    fn a_slow_call_counts_against_a_service_for_good_only_if_it_seemed_quick() {
        for seemed_quick in [false, true] {
            let mut habit = Habit::default();
            habit.note_time(TICK, seemed_quick);
            habit.note_time(Duration::ZERO, false);
            assert_eq!(habit.take(), !seemed_quick);
        }
    }
}
