//! The host's way to a worker. It never waits, whatever the worker does.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::child::Child;
use crate::executor::Executor;

/// A worker that leaves this much unread is cut off.
const LARGEST_BACKLOG: usize = 1 << 30;

pub(super) struct Channel {
    pub(super) child: Child,
    executor: Executor,
    backlog: Mutex<Backlog>,
}

/// What the worker was not ready to read.
#[derive(Default)]
struct Backlog {
    frames: VecDeque<Vec<u8>>,
    bytes: usize,
    /// Whether a thread is writing it out. Until that ends, every frame must queue behind it.
    has_writer: bool,
}

impl Channel {
    pub(super) fn new(child: Child, executor: Executor) -> Arc<Self> {
        Arc::new(Self { child, executor, backlog: Mutex::default() })
    }

    /// A failure shows where the worker's output is read.
    pub(super) fn send(self: &Arc<Self>, mut frame: Vec<u8>) {
        let mut backlog = self.backlog.lock();
        if !backlog.has_writer {
            let sent = self.child.try_write(&frame);
            if sent == frame.len() {
                return;
            }
            frame.drain(..sent);
            backlog.has_writer = true;
            let channel = Arc::clone(self);
            self.executor.spawn_blocking(move || channel.write_backlog());
        }
        backlog.bytes += frame.len();
        if backlog.bytes > LARGEST_BACKLOG {
            return self.child.disconnect();
        }
        backlog.frames.push_back(frame);
    }

    fn write_backlog(&self) {
        loop {
            let mut backlog = self.backlog.lock();
            let Some(frame) = backlog.frames.pop_front() else {
                backlog.has_writer = false;
                return;
            };
            backlog.bytes -= frame.len();
            drop(backlog);
            if self.child.write_all(&frame).is_err() {
                return;
            }
        }
    }
}
