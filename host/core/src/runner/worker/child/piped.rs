//! A worker on Windows and macOS: a child on two pipes, in a job object or a process group that ends as one.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use process_wrap::std::{ChildWrapper, CommandWrap};
use toolbay_system::locks::Mutex;

pub(crate) fn this_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub(crate) struct Child {
    input: PipeWriter,
    output: PipeReader,
    /// `None` once it is reaped, as its number may then go to another process.
    group: Mutex<Option<Box<dyn ChildWrapper>>>,
}

impl Child {
    pub(crate) fn id(&self) -> u32 {
        self.group.lock().as_ref().map_or(0, |group| group.id())
    }

    pub(crate) fn spawn(mut command: Command, max_memory: Option<usize>) -> io::Result<Self> {
        let (their_input, input) = io::pipe()?;
        let (output, their_output) = io::pipe()?;
        command.stdin(their_input).stdout(their_output);
        let group = spawn_as_group(command.into(), max_memory)?;
        Ok(Self { input, output, group: Mutex::new(Some(group)) })
    }

    /// A write to a pipe may always wait, so this writes nothing.
    pub(crate) fn try_write(&self, _: &[u8]) -> usize {
        0
    }

    pub(crate) fn write_all(&self, bytes: &[u8]) -> io::Result<()> {
        (&self.input).write_all(bytes)
    }

    pub(crate) fn output(&self) -> impl Read {
        &self.output
    }

    /// There is no sandbox here, and so no keeper.
    pub(crate) fn tell_keeper(&self, _: &[u8]) {}

    pub(crate) fn denials(&self) -> Vec<toolbay_sandbox::Denial> {
        Vec::new()
    }

    /// Nothing samples its memory here.
    pub(crate) fn expect_work(&self) {}

    /// Ends the worker, which wakes the reader.
    pub(crate) fn disconnect(&self) {
        if let Some(group) = &mut *self.group.lock() {
            let _ = group.start_kill();
        }
    }

    /// Waits until the worker is gone, and says how it ended.
    pub(crate) fn reap(&self) -> Option<String> {
        let mut group = self.group.lock().take()?;
        // Its pipe closes a moment before its own status is there.
        let began = Instant::now();
        while matches!(group.inner_mut().try_wait(), Ok(None)) && began.elapsed() < Duration::from_millis(200) {
            std::thread::sleep(Duration::from_millis(1));
        }
        let _ = group.start_kill();
        let status = group.inner_mut().wait().ok()?;
        Some(format!("ended with {status}"))
    }
}

/// macOS enforces no limit on a process's memory.
#[cfg(unix)]
fn spawn_as_group(mut command: CommandWrap, _max_memory: Option<usize>) -> io::Result<Box<dyn ChildWrapper>> {
    command.wrap(process_wrap::std::ProcessGroup::leader()).spawn()
}

#[cfg(windows)]
fn spawn_as_group(mut command: CommandWrap, max_memory: Option<usize>) -> io::Result<Box<dyn ChildWrapper>> {
    use process_wrap::std::{CreationFlags, JobObject};
    use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};

    let mut job = command.wrap(CreationFlags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW)).wrap(JobObject).spawn()?;
    // It runs no plugin code until it is sent its config.
    if let Err(error) = super::job_limits::set(&*job, max_memory) {
        let _ = job.kill();
        return Err(error);
    }
    Ok(job)
}
