//! A program and the processes that it starts, which all end together. It needs the feature `process`.

#[cfg(unix)]
mod lifeline;

use std::io;
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus};
use std::time::Duration;

use process_wrap::std::{ChildWrapper, CommandWrap};

#[cfg(unix)]
use self::lifeline::Lifeline;

/// A running program, which is killed on drop, with all that it has started. So it is if the host is killed.
#[derive(Debug)]
pub struct Group {
    child: Box<dyn ChildWrapper>,
    #[cfg(unix)]
    _lifeline: Option<Lifeline>,
}

impl Group {
    /// Starts `command` in a session of its own, where it has no terminal: it cannot prompt on the user's, or read from it.
    #[cfg(unix)]
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let lifeline = Lifeline::new();
        if let Some(lifeline) = &lifeline {
            lifeline.watch(&mut command)?;
        }
        let child = CommandWrap::from(command).wrap(process_wrap::std::ProcessSession).spawn()?;
        Ok(Self { child, _lifeline: lifeline })
    }

    /// Starts `command` in a job of its own.
    #[cfg(windows)]
    pub fn spawn(command: Command) -> io::Result<Self> {
        Ok(Self { child: CommandWrap::from(command).wrap(process_wrap::std::JobObject).spawn()? })
    }

    /// The pipe to its standard input, if `command` asked for one.
    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.child.stdin().take()
    }

    /// The pipe from its standard output, if `command` asked for one.
    pub fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.child.stdout().take()
    }

    /// The pipe from its standard error, if `command` asked for one.
    pub fn take_stderr(&mut self) -> Option<ChildStderr> {
        self.child.stderr().take()
    }

    /// The program's exit status, once it has ended. Its background jobs may still run.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        // The group's own `try_wait` waits for any member. It misses a program that has moved to
        // another group, and loses the status if the host has adopted a background job.
        self.child.inner_mut().try_wait()
    }

    /// Sends all of them SIGTERM, so that they can save, and kills those that are left after `patience`.
    #[cfg(unix)]
    pub fn terminate(mut self, patience: Duration) {
        use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

        let Some(group) = i32::try_from(self.child.id()).ok().and_then(Pid::from_raw) else { return };
        let began = std::time::Instant::now();
        // The program counts as one of its group until its status has been read.
        let mut is_left = || self.try_wait().is_ok() && test_kill_process_group(group).is_ok();
        if is_left() && kill_process_group(group, Signal::TERM).is_ok() {
            while is_left() && began.elapsed() < patience {
                std::thread::sleep(Duration::from_millis(2));
            }
        }
    }

    /// Kills all of them, as Windows has no signal that asks a program to end.
    #[cfg(windows)]
    pub fn terminate(self, _patience: Duration) {}
}

impl Drop for Group {
    fn drop(&mut self) {
        // This fails if the group is empty already.
        let _ = self.child.start_kill();
        // The program may have left the group, so it is killed by its own id too. That is safe only
        // until its status has been read, after which the id may belong to another process.
        if let Ok(None) = self.try_wait() {
            let _ = self.child.inner_mut().start_kill();
            let _ = self.child.inner_mut().wait();
        }
    }
}
