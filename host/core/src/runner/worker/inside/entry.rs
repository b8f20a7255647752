//! Where a program becomes a worker.

use std::io::{self, Seek};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::Ordering;

use toolbay_sandbox::{Policy, Upstream};

use crate::runner::worker::config::{CAN_BE_WORKER, FLAG};

/// As the second argument, it has a worker run another program, and no plugin.
const CONFINED: &str = "--run";

/// Lets this program be its own worker, for toolkits that are isolated. If a host started it as one,
/// this never returns.
///
/// Call it first in `main`, before any thread or async runtime is started. An app that cannot uses
/// [`HostBuilder::worker_program`](crate::HostBuilder::worker_program).
pub fn run_worker_if_asked() {
    CAN_BE_WORKER.store(true, Ordering::Relaxed);
    let Some(first) = std::env::args_os().nth(1) else { return };
    #[cfg(target_os = "linux")]
    if first == FLAG && std::env::args_os().nth(2).is_some_and(|second| second == CONFINED) {
        if let Err(error) = run_confined() {
            eprintln!("{error}");
        }
        std::process::exit(1);
    }
    if first == FLAG {
        if let Err(error) = run() {
            eprintln!("this is a Toolbay worker, which only a host can start: {error}");
            std::process::exit(1);
        }
        std::process::exit(0);
    }
    if first.to_string_lossy().starts_with(FLAG.trim_end_matches(char::is_numeric)) {
        eprintln!(
            "this worker is from another version of Toolbay than its host; restart the host, or use its own version"
        );
        std::process::exit(1);
    }
}

#[cfg(target_os = "linux")]
fn run() -> io::Result<()> {
    super::keeper::run()
}

#[cfg(not(target_os = "linux"))]
fn run() -> io::Result<()> {
    let (input, output) = crate::os::take_streams()?;
    let config = serde_json::from_slice(crate::runner::worker::frame::read(&mut &input)?.json())?;
    // On Windows the main thread has too small a stack for a plugin's code.
    let serve = move || super::serve::run(input, output, &config, &Ok(None), None);
    crate::executor::plugin_thread("toolbay-reader").spawn(serve)?.join().unwrap_or_else(|_| std::process::exit(101))
}

/// Returns in a child process that is confined by `policy`, and never in this one, which must have one thread.
pub fn continue_confined(policy: &Policy, upstream: Upstream) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    return super::keeper::continue_confined(policy, upstream);
    #[cfg(not(target_os = "linux"))]
    Err(io::Error::other(format!("this system has no sandbox for {policy:?} and {upstream:?}")))
}

/// A command that runs the program in its arguments under `policy`, by way of `worker`, a program that can be a worker.
pub fn confined_command(worker: &Path, policy: &Policy) -> io::Result<Command> {
    // Unlike an argument or a variable, this is gone once it is read. It may hold a proxy's password.
    let mut input = tempfile::tempfile()?;
    serde_json::to_writer(&input, &(policy, Upstream::from_env()))?;
    input.rewind()?;
    let mut command = Command::new(worker);
    command.arg(FLAG).arg(CONFINED).env_clear().envs(policy.environment()).stdin(input);
    Ok(command)
}

#[cfg(target_os = "linux")]
fn run_confined() -> io::Result<()> {
    use std::os::unix::process::CommandExt;

    let (policy, upstream) = serde_json::from_reader(io::stdin())?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    continue_confined(&policy, upstream)?;
    let mut words = std::env::args_os().skip(3);
    Err(Command::new(words.next().unwrap_or_default()).args(words).exec())
}
