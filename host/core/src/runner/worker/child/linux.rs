//! A worker on Linux: a keeper process on two sockets, which forks the worker and watches over it.

use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::net::{SendFlags, send};

/// This name stays right even if the file is replaced while the host runs.
pub(crate) fn this_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

pub(crate) struct Child {
    socket: UnixStream,
    /// Leads to the keeper, which ends everything when it closes, and says why the worker ended.
    lifeline: UnixStream,
    keeper: Mutex<std::process::Child>,
}

impl Child {
    /// That of the keeper, whose child is the worker.
    pub(crate) fn id(&self) -> u32 {
        self.keeper.lock().id()
    }

    /// The keeper learns `max_memory` from the config.
    pub(crate) fn spawn(mut command: Command, _max_memory: Option<usize>) -> io::Result<Self> {
        let (socket, their_socket) = UnixStream::pair()?;
        let (lifeline, their_lifeline) = UnixStream::pair()?;
        command.arg0("toolbay").process_group(0);
        command.stdin(OwnedFd::from(their_socket)).stdout(OwnedFd::from(their_lifeline));
        Ok(Self { socket, lifeline, keeper: Mutex::new(command.spawn()?) })
    }

    /// Writes what it can without waiting, and says how much that was.
    pub(crate) fn try_write(&self, bytes: &[u8]) -> usize {
        send(&self.socket, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL).unwrap_or(0)
    }

    pub(crate) fn write_all(&self, mut rest: &[u8]) -> io::Result<()> {
        while !rest.is_empty() {
            rest = &rest[rustix::io::retry_on_intr(|| send(&self.socket, rest, SendFlags::NOSIGNAL))?..];
        }
        Ok(())
    }

    pub(crate) fn output(&self) -> impl Read {
        &self.socket
    }

    /// An idle keeper looks at memory only now and then.
    pub(crate) fn expect_work(&self) {
        let _ = send(&self.lifeline, b"!", SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
    }

    /// Ends both directions, which wakes the reader.
    pub(crate) fn disconnect(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    /// Waits until nothing of the worker is left, and says how it ended.
    pub(crate) fn reap(&self) -> Option<String> {
        self.disconnect();
        let _ = self.lifeline.shutdown(Shutdown::Write);
        let _ = self.lifeline.set_read_timeout(Some(Duration::from_secs(5)));
        let mut keeper = self.keeper.lock();
        let mut report = Vec::new();
        // A program that is no worker at all may never end by itself.
        if (&self.lifeline).take(4096).read_to_end(&mut report).is_err() || report.is_empty() {
            let _ = keeper.kill();
        }
        let _ = keeper.wait();
        if report.is_empty() { None } else { Some(String::from_utf8_lossy(&report).into_owned()) }
    }
}
