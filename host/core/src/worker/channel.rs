//! The host's way to a worker. It never waits, whatever the worker does.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::system::Child;
use crate::runtime::{RUNTIME, lock};

/// A worker that leaves this much unread is cut off.
const LARGEST_BACKLOG: usize = 1 << 30;

pub(super) struct Channel {
    pub(super) child: Child,
    /// `Some` while a thread is writing it out, with its size.
    backlog: Mutex<Option<(VecDeque<Vec<u8>>, usize)>>,
}

impl Channel {
    pub(super) fn new(child: Child) -> Arc<Self> {
        Arc::new(Self { child, backlog: Mutex::default() })
    }

    /// A failure shows where the worker's output is read.
    pub(super) fn send(self: &Arc<Self>, mut frame: Vec<u8>) {
        let mut backlog = lock(&self.backlog);
        if backlog.is_none() {
            let sent = self.child.try_write(&frame);
            if sent == frame.len() {
                return;
            }
            frame.drain(..sent);
            let channel = Arc::clone(self);
            RUNTIME.spawn_blocking(move || channel.write_backlog());
        }
        let (frames, size) = backlog.get_or_insert_default();
        *size += frame.len();
        if *size > LARGEST_BACKLOG { self.child.cut() } else { frames.push_back(frame) }
    }

    fn write_backlog(&self) {
        loop {
            let mut backlog = lock(&self.backlog);
            let Some(frame) =
                backlog.as_mut().and_then(|(frames, size)| frames.pop_front().inspect(|frame| *size -= frame.len()))
            else {
                return *backlog = None;
            };
            drop(backlog);
            if self.child.write_all(&frame).is_err() {
                return;
            }
        }
    }
}
