//! Lets a service hand quick work back to the [reader](super::watchdog) that brought its message.

use std::cell::Cell;

use super::blocking_pool::Work;

enum Slot {
    Closed,
    Open,
    Filled(Work),
}

thread_local! {
    static SLOT: Cell<Slot> = const { Cell::new(Slot::Closed) };
}

/// Runs `serve`, and returns the work that it has left for this thread, if any.
pub(crate) fn collect_quick_work(serve: impl FnOnce()) -> Option<Work> {
    SLOT.set(Slot::Open);
    serve();
    match SLOT.replace(Slot::Closed) {
        Slot::Filled(work) => Some(work),
        Slot::Open | Slot::Closed => None,
    }
}

/// Gives `work` back unless this thread is collecting, and has none yet.
pub(super) fn leave_for_this_thread(work: Work) -> Result<(), Work> {
    match SLOT.replace(Slot::Closed) {
        Slot::Open => {
            SLOT.set(Slot::Filled(work));
            Ok(())
        }
        other => {
            SLOT.set(other);
            Err(work)
        }
    }
}
