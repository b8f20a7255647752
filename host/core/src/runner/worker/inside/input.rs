//! The frames that come from the host, in their order.

use std::collections::VecDeque;
use std::io::{BufReader, Read};

use crate::runner::worker::frame::{self, Frame, Kind};

pub(super) struct Input {
    source: BufReader<Box<dyn Read + Send>>,
    /// Those that came before an answer that was waited for.
    put_aside: VecDeque<Frame>,
}

impl Input {
    pub(super) fn new(source: impl Read + Send + 'static) -> Self {
        Self { source: BufReader::with_capacity(64 << 10, Box::new(source)), put_aside: VecDeque::new() }
    }

    /// `None` once the host is gone.
    pub(super) fn next(&mut self) -> Option<Frame> {
        self.put_aside.pop_front().or_else(|| frame::read(&mut self.source).ok())
    }

    /// Reads up to the answer to the message `id`. `None` once the host is gone.
    pub(super) fn answer_to(&mut self, id: u64) -> Option<Frame> {
        loop {
            let frame = frame::read(&mut self.source).ok()?;
            if frame.kind == Kind::Answer && frame.id == id {
                return Some(frame);
            }
            self.put_aside.push_back(frame);
        }
    }
}
