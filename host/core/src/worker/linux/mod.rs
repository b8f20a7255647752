//! A worker on Linux. The host starts a `keeper`, which forks the worker and watches over its `tree`.

mod keeper;
mod tree;

use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use rustix::net::{RecvFlags, SendFlags, recv, send};

pub(super) use self::keeper::run;
use crate::linger::linger;
use crate::runtime::lock;

/// This name stays right even if the file is replaced while the host runs.
pub(super) fn this_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// A worker's input.
struct Lingering<'a>(&'a UnixStream);

impl Read for Lingering<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let came = linger().find_map(|()| recv(self.0, &mut *buffer, RecvFlags::DONTWAIT).ok());
        came.map_or_else(|| self.0.read(buffer), |(count, _)| Ok(count))
    }
}

pub(super) struct Child {
    socket: UnixStream,
    /// Leads to the keeper, which ends everything when it closes, and says why the worker ended.
    lifeline: UnixStream,
    keeper: Mutex<std::process::Child>,
}

impl Child {
    /// The keeper learns `max_memory` from the plan.
    pub(super) fn spawn(mut command: Command, _max_memory: usize) -> io::Result<Self> {
        let ((socket, their_socket), (lifeline, their_lifeline)) = (UnixStream::pair()?, UnixStream::pair()?);
        command.arg0("toolbay").process_group(0).stdin(OwnedFd::from(their_socket));
        Ok(Self { socket, lifeline, keeper: command.stdout(OwnedFd::from(their_lifeline)).spawn()?.into() })
    }

    /// Writes what it can without waiting, and says how much that was.
    pub(super) fn try_write(&self, bytes: &[u8]) -> usize {
        send(&self.socket, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL).unwrap_or(0)
    }

    pub(super) fn write_all(&self, mut rest: &[u8]) -> io::Result<()> {
        while !rest.is_empty() {
            rest = &rest[rustix::io::retry_on_intr(|| send(&self.socket, rest, SendFlags::NOSIGNAL))?..];
        }
        Ok(())
    }

    pub(super) fn output(&self) -> impl Read {
        &self.socket
    }

    /// An idle keeper looks at memory only now and then.
    pub(super) fn expect_work(&self) {
        let _ = send(&self.lifeline, b"!", SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
    }

    /// Ends both directions, which wakes the reader.
    pub(super) fn cut(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    /// Waits until nothing of the worker is left, and says how it ended.
    pub(super) fn reap(&self) -> Option<String> {
        self.cut();
        let (mut report, mut keeper, patience) = (Vec::new(), lock(&self.keeper), Some(Duration::from_secs(5)));
        let _ = self.lifeline.shutdown(Shutdown::Write).and_then(|()| self.lifeline.set_read_timeout(patience));
        // A program that is no worker at all may never end by itself.
        if (&self.lifeline).take(4096).read_to_end(&mut report).is_err() || report.is_empty() {
            let _ = keeper.kill();
        }
        let _ = keeper.wait();
        (!report.is_empty()).then(|| String::from_utf8_lossy(&report).into_owned())
    }
}
