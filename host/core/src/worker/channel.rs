//! The host's writing end of a worker's socket. It never waits, whatever the worker does.

use std::collections::VecDeque;
use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};

use rustix::net::{SendFlags, send};

use crate::runtime::{RUNTIME, lock};

/// A worker that leaves this much unread is cut off.
const LARGEST_BACKLOG: usize = 1 << 30;

pub(super) struct Channel {
    socket: UnixStream,
    /// `Some` while a thread is writing it out, with its size.
    backlog: Mutex<Option<(VecDeque<Vec<u8>>, usize)>>,
}

impl Channel {
    pub(super) fn new(socket: UnixStream) -> Arc<Self> {
        Arc::new(Self { socket, backlog: Mutex::default() })
    }

    /// A failure shows where the socket is read.
    pub(super) fn send(self: &Arc<Self>, mut frame: Vec<u8>) {
        let mut backlog = lock(&self.backlog);
        if backlog.is_none() {
            let sent = send(&self.socket, &frame, SendFlags::DONTWAIT | SendFlags::NOSIGNAL).unwrap_or(0);
            if sent == frame.len() {
                return;
            }
            frame.drain(..sent);
            let channel = Arc::clone(self);
            RUNTIME.spawn_blocking(move || channel.write_backlog());
        }
        let (frames, size) = backlog.get_or_insert_default();
        *size += frame.len();
        if *size > LARGEST_BACKLOG { self.cut() } else { frames.push_back(frame) }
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
            if self.write_all(&frame).is_err() {
                return;
            }
        }
    }

    fn write_all(&self, mut rest: &[u8]) -> io::Result<()> {
        while !rest.is_empty() {
            rest = &rest[rustix::io::retry_on_intr(|| send(&self.socket, rest, SendFlags::NOSIGNAL))?..];
        }
        Ok(())
    }

    /// Ends both directions, which wakes the reader.
    pub(super) fn cut(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

impl io::Read for &Channel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.socket).read(buffer)
    }
}
