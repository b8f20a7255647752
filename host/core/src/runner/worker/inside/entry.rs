//! Where a program becomes a worker.

use std::io;
use std::sync::atomic::Ordering;

use crate::runner::worker::config::{CAN_BE_WORKER, FLAG};

/// Lets this program be its own worker, for toolkits that are isolated. If a host started it as one,
/// this never returns.
///
/// Call it first in `main`, before any thread or async runtime is started. An app that cannot uses
/// [`HostBuilder::worker_program`](crate::HostBuilder::worker_program).
pub fn run_worker_if_asked() {
    CAN_BE_WORKER.store(true, Ordering::Relaxed);
    let Some(first) = std::env::args_os().nth(1) else { return };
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
pub fn continue_confined(policy: &toolbay_sandbox::Policy) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    return super::keeper::continue_confined(policy);
    #[cfg(not(target_os = "linux"))]
    Err(io::Error::other(format!("this system has no sandbox for {policy:?}")))
}
