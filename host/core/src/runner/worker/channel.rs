//! The host's way to a worker. It never waits, whatever the worker does.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::child::Child;
use crate::executor::Executor;
use crate::runner::Unsent;
use crate::runner::interface::Flush;

/// A worker that leaves this much unread is cut off.
const LARGEST_BACKLOG: usize = 1 << 30;
/// The most bytes that are gathered for one write.
const MOST_GATHERED: usize = 64 << 10;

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
    /// Frames that go out with the next one, or at the next flush.
    gathered: Vec<u8>,
}

impl Channel {
    pub(super) fn new(child: Child, executor: Executor) -> Arc<Self> {
        Arc::new(Self { child, executor, backlog: Mutex::default() })
    }

    /// A failure shows where the worker's output is read.
    pub(super) fn send(self: &Arc<Self>, frame: Vec<u8>) {
        let mut backlog = self.backlog.lock();
        self.write_gathered(&mut backlog);
        self.write(&mut backlog, frame);
    }

    /// Lets `frame` share a write with those that follow it. A write takes longer than a quick call.
    pub(super) fn gather(self: &Arc<Self>, frame: Vec<u8>) -> Option<Unsent> {
        let mut backlog = self.backlog.lock();
        if backlog.gathered.len() + frame.len() > MOST_GATHERED {
            drop(backlog);
            self.send(frame);
            return None;
        }
        backlog.gathered.extend(frame);
        Some(Unsent(Arc::clone(self) as _))
    }

    fn write_gathered(self: &Arc<Self>, backlog: &mut Backlog) {
        let frames = std::mem::take(&mut backlog.gathered);
        if !frames.is_empty() {
            self.write(backlog, frames);
        }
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

impl Flush for Channel {
    fn flush(self: Arc<Self>) {
        self.write_gathered(&mut self.backlog.lock());
    }
}
