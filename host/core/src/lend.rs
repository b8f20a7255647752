//! Lends threads to sync tools.
//!
//! While work waits, one thread is looking for it. That thread sends for another before it starts on any
//! that may block. So no work waits behind other work, and a burst of quick calls takes few threads.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::linger::linger;
use crate::runtime::{RUNTIME, lock};

type Work = Box<dyn FnOnce() + Send>;

struct Queue {
    waiting: VecDeque<Work>,
    has_looker: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { waiting: VecDeque::new(), has_looker: false });

pub(crate) fn lend_thread(work: impl FnOnce() + Send + 'static) {
    let mut queue = lock(&QUEUE);
    queue.waiting.push_back(Box::new(work));
    let had_looker = std::mem::replace(&mut queue.has_looker, true);
    drop(queue);
    if !had_looker {
        send_for_looker();
    }
}

/// Tokio panics if the system refuses a thread. The next work must then send for one again.
fn send_for_looker() {
    if std::panic::catch_unwind(|| drop(RUNTIME.spawn_blocking(serve))).is_err() {
        lock(&QUEUE).has_looker = false;
    }
}

fn serve() {
    let mut next = look();
    while let Some(work) = next {
        work();
        let mut queue = lock(&QUEUE);
        next = queue.waiting.pop_front();
        let is_to_look = next.is_none() && !std::mem::replace(&mut queue.has_looker, true);
        drop(queue);
        if is_to_look {
            next = look();
        }
    }
}

/// For the thread that is looking, which then no longer is.
fn look() -> Option<Work> {
    let mut steps = linger();
    while lock(&QUEUE).waiting.is_empty() && steps.next().is_some() {}
    let mut queue = lock(&QUEUE);
    let work = queue.waiting.pop_front();
    queue.has_looker = !queue.waiting.is_empty();
    if queue.has_looker {
        drop(queue);
        send_for_looker();
    }
    work
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Barrier, mpsc};
    use std::time::Duration;

    use super::*;

    #[test]
    fn work_that_blocks_holds_up_no_other() {
        for count in (1..40).cycle().take(200) {
            let (together, (sender, done)) = (Arc::new(Barrier::new(count)), mpsc::channel());
            for _ in 0..count {
                let (together, sender) = (Arc::clone(&together), sender.clone());
                lend_thread(|| {});
                lend_thread(move || drop(sender.send(together.wait())));
            }
            assert!((0..count).all(|_| done.recv_timeout(Duration::from_secs(30)).is_ok()));
        }
    }
}
