//! The log on standard error.

use tracing_subscriber::EnvFilter;

use crate::cli::{Cli, Command, LogFormat};

pub fn start(cli: &Cli) {
    // Other crates stay quiet unless asked for: rmcp's detailed logs hold whole requests.
    let filter = match (cli.verbose, &cli.command) {
        // These say what went wrong at load themselves.
        (0, Command::Status { .. } | Command::Install { .. } | Command::Update { .. }) => {
            "toolbay=warn,toolbay::load=off"
        }
        (0, Command::Serve(_)) => "toolbay=warn,toolbay::load=info,toolbay::commands=info",
        (0, _) => "toolbay=warn",
        (1, _) => "toolbay=info",
        (2, _) => "toolbay=debug",
        _ => "toolbay=trace",
    };
    let filter =
        EnvFilter::new(std::env::var("TOOLBAY_LOG").ok().filter(|own| !own.is_empty()).as_deref().unwrap_or(filter));
    // A closed standard error is no reason to stop serving.
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).log_internal_errors(false);
    let colour = console::colors_enabled_stderr();
    match (cli.log_format, &cli.command) {
        (LogFormat::Json, _) => log.json().flatten_event(true).with_span_list(false).init(),
        (LogFormat::Text, Command::Serve(_)) => log.with_ansi(colour).with_target(false).init(),
        (LogFormat::Text, _) => log.with_ansi(colour).with_target(false).without_time().init(),
    }
}
