//! A worker on Windows and macOS: a child on two pipes, in a process `group` or a `job` that ends as one.

#[cfg(unix)]
mod group;
#[cfg(windows)]
mod job;

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

#[cfg(unix)]
use self::group::Group;
#[cfg(windows)]
use self::job::Group;
use super::{Plan, frame, serve};
use crate::runtime::lock;

pub(super) use std::env::current_exe as this_program;

pub(super) fn run() -> io::Result<()> {
    let (input, output) = crate::os::take_streams()?;
    let plan: Plan = serde_json::from_slice(&frame::read(&mut &input)?.parts[1])?;
    let served = serve::run(input, output, &plan, Ok(()));
    std::process::exit(served.is_err().into())
}

pub(super) struct Child {
    input: PipeWriter,
    output: PipeReader,
    group: Group,
    process: Mutex<std::process::Child>,
}

impl Child {
    pub(super) fn spawn(mut command: Command, max_memory: usize) -> io::Result<Self> {
        let ((their_input, input), (output, their_output)) = (io::pipe()?, io::pipe()?);
        let (group, process) = Group::spawn(command.stdin(their_input).stdout(their_output), max_memory)?;
        Ok(Self { input, output, group, process: process.into() })
    }

    /// A write to a pipe may always wait.
    pub(super) fn try_write(&self, _: &[u8]) -> usize {
        0
    }

    pub(super) fn write_all(&self, bytes: &[u8]) -> io::Result<()> {
        (&self.input).write_all(bytes)
    }

    pub(super) fn output(&self) -> impl Read {
        &self.output
    }

    /// Nothing samples its memory here.
    pub(super) fn expect_work(&self) {}

    /// Ends the worker, which wakes the reader.
    pub(super) fn cut(&self) {
        self.group.kill();
    }

    /// Waits until the worker is gone, and says how it ended.
    pub(super) fn reap(&self) -> Option<String> {
        // Its pipe closes a moment before its own status is there.
        let (mut process, began) = (lock(&self.process), Instant::now());
        while matches!(process.try_wait(), Ok(None)) && began.elapsed() < Duration::from_millis(200) {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.cut();
        process.wait().ok().map(|status| format!("ended with {status}"))
    }
}
