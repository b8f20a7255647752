//! A worker on Linux: a keeper process on two sockets, which forks the worker and watches over it.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use rustix::net::{RecvFlags, SendFlags, recv, send};
use toolbay_sandbox::Denial;
use toolbay_system::locks::Mutex;

use crate::runner::worker::tree;

/// More than the lifeline's buffer holds.
const MOST_HEARD: usize = 4 << 20;

/// This name stays right even if the file is replaced while the host runs.
pub(crate) fn this_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

pub(crate) struct Child {
    socket: UnixStream,
    /// Leads to the keeper, which ends everything when it closes, and says why the worker ended.
    lifeline: UnixStream,
    /// What the keeper has written, from the start of a line that is not whole yet.
    heard: Mutex<Vec<u8>>,
    keeper: Mutex<std::process::Child>,
    keeper_id: u32,
}

impl Child {
    /// That of the process which holds the plugin, or of its keeper while there is none.
    pub(crate) fn id(&self) -> u32 {
        tree::worker_of(self.keeper_id as i32).map_or(self.keeper_id, |worker| worker as u32)
    }

    /// The keeper learns `max_memory` from the config.
    pub(crate) fn spawn(mut command: Command, _max_memory: Option<usize>) -> io::Result<Self> {
        let (socket, their_socket) = UnixStream::pair()?;
        let (lifeline, their_lifeline) = UnixStream::pair()?;
        command.arg0("toolbay").process_group(0);
        command.stdin(OwnedFd::from(their_socket)).stdout(OwnedFd::from(their_lifeline));
        let keeper = command.spawn()?;
        Ok(Self { socket, lifeline, heard: Mutex::default(), keeper_id: keeper.id(), keeper: Mutex::new(keeper) })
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

    /// Call it before any other work is sent.
    pub(crate) fn tell_keeper(&self, frame: &[u8]) {
        // A keeper that is gone shows in the first answer.
        let _ = (&self.lifeline).write_all(frame);
    }

    /// What the sandbox has refused since this was last asked. The broker writes a denial before the worker learns of it.
    pub(crate) fn denials(&self) -> Vec<Denial> {
        let mut heard = self.heard.lock();
        let mut buffer = [0; 1024];
        while heard.len() < MOST_HEARD
            && let Ok((length @ 1.., _)) = recv(&self.lifeline, &mut buffer, RecvFlags::DONTWAIT)
        {
            heard.extend(&buffer[..length]);
        }
        let whole = heard.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        let lines: Vec<u8> = heard.drain(..whole).collect();
        lines.split_inclusive(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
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
        let mut rest = Vec::new();
        let has_ended = (&self.lifeline).take(MOST_HEARD as u64).read_to_end(&mut rest).is_ok();
        let mut heard = self.heard.lock();
        heard.extend(rest);
        let report = heard.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
        // A program that is no worker at all may never end by itself.
        if !has_ended || report.is_empty() {
            let _ = keeper.kill();
        }
        let _ = keeper.wait();
        if report.is_empty() {
            None
        } else {
            Some(String::from_utf8_lossy(&report[..report.len().min(4096)]).into_owned())
        }
    }
}
