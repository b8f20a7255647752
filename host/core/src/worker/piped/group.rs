//! A worker and what it starts, as a process group.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::runtime::lock;

/// Emptied by the first kill, as the number may then go to another process.
pub(super) struct Group(Mutex<Option<Pid>>);

impl Group {
    /// macOS enforces no limit on a process's memory.
    pub(super) fn spawn(command: &mut Command, _max_memory: usize) -> io::Result<(Self, Child)> {
        let child = command.process_group(0).spawn()?;
        Ok((Self(Some(Pid::from_child(&child)).into()), child))
    }

    pub(super) fn kill(&self) {
        let _ = lock(&self.0).take().map(|group| kill_process_group(group, Signal::KILL));
    }
}
