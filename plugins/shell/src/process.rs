//! Runs one program, and leaves nothing of it behind.

use std::io::Read;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use toolbay_plugin::prelude::*;

use crate::tail::Tail;

pub struct Ended {
    pub status: ExitStatus,
    pub stdout: Tail,
    pub stderr: Tail,
}

pub fn run(ctx: &Context, directory: &Path, args: &[String]) -> Result<Ended> {
    let (program, rest) = args.split_first().context("`args` needs a program to run")?;
    let mut command = Command::new(program);
    command.args(rest).current_dir(directory).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut group = Group(command.spawn().with_context(|| {
        let hint = if program.contains(' ') { "; give each argument apart, such as [\"ls\", \"-la\"]" } else { "" };
        format!("cannot run `{program}`{hint}")
    })?);

    let (open, closed) = mpsc::channel::<()>();
    let stdout = collect(group.0.stdout.take().context("no standard output")?, open.clone())?;
    let stderr = collect(group.0.stderr.take().context("no standard error")?, open)?;
    let mut pause = Duration::from_micros(200);
    let status = loop {
        if let Some(status) = group.0.try_wait()? {
            break status;
        }
        ctx.sleep(pause)?;
        pause = (pause * 2).min(Duration::from_millis(20));
    };
    drop(group);
    // A daemon that left the group may hold the pipes for ever, so this wait is bounded.
    let _ = closed.recv_timeout(Duration::from_millis(500));
    let take = |tail: &Mutex<Tail>| std::mem::take(&mut *tail.lock().unwrap_or_else(PoisonError::into_inner));
    Ok(Ended { status, stdout: take(&stdout), stderr: take(&stderr) })
}

/// Reads `stream` on a thread, which drops `open` at its end.
fn collect(mut stream: impl Read + Send + 'static, open: mpsc::Sender<()>) -> Result<Arc<Mutex<Tail>>> {
    let tail = Arc::<Mutex<Tail>>::default();
    let filled = Arc::clone(&tail);
    std::thread::Builder::new().spawn(move || {
        let (mut buffer, _open) = (vec![0; 64 << 10], open);
        loop {
            match stream.read(&mut buffer) {
                Ok(count @ 1..) => filled.lock().unwrap_or_else(PoisonError::into_inner).push(&buffer[..count]),
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                _ => break,
            }
        }
    })?;
    Ok(tail)
}

/// A child, killed on drop together with all that it started.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // Each step fails if there is nothing left to end.
        #[cfg(unix)]
        let _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&self.0),
            rustix::process::Signal::KILL,
        );
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
