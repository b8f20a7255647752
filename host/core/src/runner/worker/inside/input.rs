//! The frames that come from the host, in their order.

use std::io::{BufReader, Read};
use std::time::Duration;

use crate::runner::worker::frame::{self, Frame, Kind};

/// Where their bytes come from.
pub(super) trait Source: Read + Send {
    /// Whether there is something to read within `limit`. One that cannot tell says no at once.
    fn wait(&mut self, _limit: Duration) -> bool {
        false
    }
}

impl Source for std::fs::File {}

pub(super) struct Input {
    source: BufReader<Box<dyn Source>>,
    /// The next frame, if it has been read already.
    put_back: Option<Frame>,
}

impl Input {
    pub(super) fn new(source: impl Source + 'static) -> Self {
        Self { source: BufReader::with_capacity(64 << 10, Box::new(source)), put_back: None }
    }

    /// `None` once the host is gone.
    pub(super) fn next(&mut self) -> Option<Frame> {
        self.put_back.take().or_else(|| frame::read(&mut self.source).ok())
    }

    /// Whether the next frame is a call that may be quick, and has come already.
    pub(super) fn has_a_quick_call(&self) -> bool {
        let is_next = |kind: Kind| self.source.buffer().first() == Some(&(kind as u8));
        self.put_back.is_none() && (is_next(Kind::CallInline) || is_next(Kind::CallSync))
    }

    /// The answer to the message `id`, if that is the next frame and comes within `limit`.
    pub(super) fn take_answer(&mut self, id: u64, limit: Duration) -> Option<Frame> {
        if self.put_back.is_none() && self.source.buffer().is_empty() && !self.source.get_mut().wait(limit) {
            return None;
        }
        self.put_back = self.next();
        self.put_back.take_if(|frame| frame.kind == Kind::Answer && frame.id == id)
    }
}
