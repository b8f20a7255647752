//! The host's way to a worker. Only `send_in_turn` waits for the worker.

use std::collections::VecDeque;
use std::sync::Arc;

use toolbay_system::locks::{Condvar, Mutex};

use super::child::Child;
use crate::executor::Executor;

/// A worker that leaves this much unread is cut off.
const LARGEST_BACKLOG: usize = 1 << 30;
const SMALL_BACKLOG: usize = 1 << 20;

pub(super) struct Channel {
    pub(super) child: Child,
    executor: Executor,
    backlog: Mutex<Backlog>,
    drained: Condvar,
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
        Arc::new(Self { child, executor, backlog: Mutex::default(), drained: Condvar::new() })
    }

    /// A failure shows where the worker's output is read.
    pub(super) fn send(self: &Arc<Self>, frame: Vec<u8>) {
        self.write(&mut self.backlog.lock(), frame);
    }

    /// The same, once the worker has read most of what waits for it.
    pub(super) fn send_in_turn(self: &Arc<Self>, frame: Vec<u8>) {
        let mut backlog = self.drained.wait_while(self.backlog.lock(), |backlog| backlog.bytes > SMALL_BACKLOG);
        self.write(&mut backlog, frame);
    }

    fn write(self: &Arc<Self>, backlog: &mut Backlog, mut frame: Vec<u8>) {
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
        if backlog.bytes + frame.len() > LARGEST_BACKLOG {
            return self.child.disconnect();
        }
        backlog.bytes += frame.len();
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
            self.drained.notify_all();
            // If the worker is gone, this only empties the backlog.
            let _ = self.child.write_all(&frame);
        }
    }
}
