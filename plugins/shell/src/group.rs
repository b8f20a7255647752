//! A program and the processes that it starts, which all end together.

use std::io;
use std::process::{ChildStderr, ChildStdout, Command, ExitStatus};

use process_wrap::std::{ChildWrapper, CommandWrap};

/// A running program, which is killed on drop. On Unix its whole process group is killed with it.
pub struct Group {
    child: Box<dyn ChildWrapper>,
}

impl Group {
    pub fn spawn(command: Command) -> io::Result<Self> {
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessGroup::leader());
        Ok(Self { child: command.spawn()? })
    }

    pub fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.child.stdout().take()
    }

    pub fn take_stderr(&mut self) -> Option<ChildStderr> {
        self.child.stderr().take()
    }

    /// The program's exit status, once it has ended. Its background jobs may still run.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        // The group's own `try_wait` waits for any member. It misses a program that has moved to
        // another group, and loses the status if the host has adopted a background job.
        self.child.inner_mut().try_wait()
    }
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
