//! The `toolbay` command. Results go to standard output, and all else to standard error.
//!
//! | Module | Holds |
//! |---|---|
//! | `cli` | the commands and flags |
//! | `commands` | what each command does |
//! | `project` | how a toolkit's project is built |
//! | `streams` | the real input and output, kept from plugins |
//! | `terminal` | what a person sees and types |
//! | `logging` | the log on standard error |
//! | `traces` | spans for OpenTelemetry |
//! | `signals` | Ctrl-C and SIGTERM |
//! | `os` | what differs between systems |

mod cli;
mod commands;
mod help;
mod logging;
#[cfg_attr(unix, path = "os/unix.rs")]
#[cfg_attr(windows, path = "os/windows.rs")]
mod os;
mod project;
mod signals;
mod streams;
mod terminal;
mod traces;

use std::process::ExitCode;

use self::cli::Cli;
use self::streams::Streams;

/// With the system's allocator, a server spends a fifth of its time allocating.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A mistake in the command line. Like a mistake in the settings, it makes the exit code 2.
#[derive(Debug)]
struct Usage(String);

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

fn main() -> ExitCode {
    toolbay::run_worker_if_asked();
    let cli = help::parse();
    let _traces = logging::start(&cli);
    match run(cli) {
        Ok(code) => code,
        // The reader, such as `head`, has all that it wants.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", terminal::printable(&format!("{error:#}")));
            if error.is::<Usage>() || is_in_settings(&error) { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    commands::run(cli, Streams::take()?)
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}

fn is_in_settings(error: &anyhow::Error) -> bool {
    error.is::<toolbay::Error>() || matches!(error.downcast_ref(), Some(toolbay_store::Error::Host(_)))
}
