//! Runs one program to its end, and collects its output.

use std::io::{ErrorKind, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use toolbay_plugin::prelude::*;
use toolbay_plugin::process::Group;

use crate::tail::Tail;

/// How long to wait for the rest of the output once the program has ended. A daemon that left the
/// process group may keep the pipes open for ever.
const OUTPUT_TIMEOUT: Duration = Duration::from_millis(500);
/// The host waits only a moment for a call that it has cancelled.
const OUTPUT_TIMEOUT_IF_STOPPED: Duration = Duration::from_millis(50);
/// A host waits only a little longer for a call that it has stopped.
const TIME_TO_SAVE: Duration = Duration::from_millis(120);

pub struct Output {
    /// `None` if the call was cancelled, or timed out.
    pub status: Option<ExitStatus>,
    pub stdout: Tail,
    pub stderr: Tail,
}

pub fn run(ctx: &Context, directory: &Path, args: &[String]) -> Result<Output> {
    let (program, rest) = args.split_first().context("`args` needs a program to run")?;
    let mut command = Command::new(program);
    command.args(rest).current_dir(directory).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut group = Group::spawn(command).with_context(|| {
        let hint = if program.contains(' ') { "; give each argument apart, such as [\"ls\", \"-la\"]" } else { "" };
        format!("cannot run `{program}`{hint}")
    })?;

    // Nothing is sent on this channel. It disconnects when both readers have dropped their sender.
    let (reading, all_read) = mpsc::channel();
    let stdout = Reader::start(group.take_stdout().context("no standard output")?, reading.clone())?;
    let stderr = Reader::start(group.take_stderr().context("no standard error")?, reading)?;

    let status = wait(ctx, &mut group)?;
    // This ends the background jobs, which closes their ends of the pipes.
    group.terminate(TIME_TO_SAVE);
    let _ = all_read.recv_timeout(if status.is_some() { OUTPUT_TIMEOUT } else { OUTPUT_TIMEOUT_IF_STOPPED });
    Ok(Output { status, stdout: stdout.into_tail(), stderr: stderr.into_tail() })
}

/// Waits for the program to end. It polls, because `ctx.sleep` fails as soon as the call is cancelled.
fn wait(ctx: &Context, group: &mut Group) -> Result<Option<ExitStatus>> {
    let mut pause = Duration::from_micros(200);
    loop {
        if let Some(status) = group.try_wait()? {
            return Ok(Some(status));
        }
        if ctx.sleep(pause).is_err() {
            return Ok(None);
        }
        pause = (pause * 2).min(Duration::from_millis(20));
    }
}

/// Reads a stream on a thread of its own, so that the program never blocks on a full pipe.
struct Reader {
    tail: Arc<Mutex<Tail>>,
}

impl Reader {
    /// Drops `reading` when the stream ends.
    fn start(mut stream: impl Read + Send + 'static, reading: mpsc::Sender<()>) -> Result<Self> {
        let reader = Self { tail: Arc::default() };
        let tail = Arc::clone(&reader.tail);
        std::thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            loop {
                match stream.read(&mut buffer) {
                    Ok(0) => break,
                    Ok(count) => tail.lock().unwrap_or_else(PoisonError::into_inner).push(&buffer[..count]),
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Err(_) => break,
                }
            }
            drop(reading);
        })?;
        Ok(reader)
    }

    /// What has been read so far.
    fn into_tail(self) -> Tail {
        let mut tail = self.tail.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut *tail)
    }
}
