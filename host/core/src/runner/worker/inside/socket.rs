//! The worker's input on Linux. The next frame is often moments away, so it stays awake for that.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{RecvFlags, recv};

use super::input::Source;
use crate::executor::spin_wait;

pub(super) struct SpinningReader {
    socket: UnixStream,
    /// Set once `wait` has seen input. Spinning would then only give the core away.
    is_ready: bool,
}

impl SpinningReader {
    pub(super) fn new(socket: UnixStream) -> Self {
        Self { socket, is_ready: false }
    }
}

impl Read for SpinningReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !std::mem::take(&mut self.is_ready) {
            for () in spin_wait() {
                if let Ok((count, _)) = recv(&self.socket, &mut *buffer, RecvFlags::DONTWAIT) {
                    return Ok(count);
                }
            }
        }
        self.socket.read(buffer)
    }
}

impl Source for SpinningReader {
    fn wait(&mut self, limit: Duration) -> bool {
        let is_ready_within = |limit: Duration| {
            poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], limit.try_into().ok().as_ref()) == Ok(1)
        };
        self.is_ready = spin_wait().any(|()| is_ready_within(Duration::ZERO)) || is_ready_within(limit);
        self.is_ready
    }
}
