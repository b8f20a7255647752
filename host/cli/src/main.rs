//! The `toolbay` command. Results go to standard output, and all else to standard error.
//!
//! | Module | Holds |
//! |---|---|
//! | `cli` | the commands and flags |
//! | `commands` | one module for each |
//! | `streams`, `terminal` | the real input and output, kept from plugins; what a person sees and types |
//! | `logging`, `signals` | the log on standard error; Ctrl-C and SIGTERM |
//! | `os` | what differs between systems |

mod cli;
mod commands;
mod logging;
#[cfg_attr(unix, path = "os/unix.rs")]
#[cfg_attr(windows, path = "os/windows.rs")]
mod os;
mod signals;
mod streams;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use self::cli::Cli;
use self::streams::Streams;

/// The system's allocator takes a fifth of a server's time.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A mistake in the command line, which exits with 2 as one in the settings does.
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
    let cli = Cli::parse();
    logging::start(&cli);
    match Streams::take().map_err(anyhow::Error::from).and_then(|streams| commands::run(cli, streams)) {
        Ok(code) => code,
        // The reader, such as `head`, has all that it wants.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {}", terminal::printable(&format!("{error:#}")));
            let in_settings =
                error.is::<toolbay::Error>() || matches!(error.downcast_ref(), Some(toolbay_store::Error::Host(_)));
            ExitCode::from(if error.is::<Usage>() || in_settings { 2 } else { 1 })
        }
    }
}
