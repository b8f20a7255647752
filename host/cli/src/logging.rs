//! The log on standard error.

use std::io;

use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

use crate::cli::{Cli, Command, LogFormat};
use crate::traces::Exporter;

/// Also starts to export traces, if the environment asks for that. Keep what it returns until the command ends.
pub fn start(cli: &Cli) -> Option<Exporter> {
    let filter = match std::env::var("TOOLBAY_LOG") {
        Ok(filter) if !filter.is_empty() => EnvFilter::new(filter),
        _ => EnvFilter::new(default_filter(cli)),
    };
    let log = tracing_subscriber::fmt::layer().with_writer(|| Lines);
    let colour = console::colors_enabled_stderr();
    let log = match (cli.log_format, &cli.command) {
        (LogFormat::Json, _) => log.json().flatten_event(true).with_span_list(false).boxed(),
        (LogFormat::Text, Command::Serve(_)) => log.with_ansi(colour).with_target(false).boxed(),
        (LogFormat::Text, _) => log.with_ansi(colour).with_target(false).without_time().boxed(),
    };
    match Exporter::from_environment() {
        Some(Ok(exporter)) => {
            let failures = "opentelemetry=warn".parse().unwrap_or_default();
            tracing_subscriber::registry()
                .with(log.with_filter(filter.add_directive(failures)))
                .with(exporter.layer())
                .init();
            Some(exporter)
        }
        without => {
            tracing_subscriber::registry().with(log).with(filter).init();
            if let Some(Err(why)) = without {
                tracing::warn!("no traces are sent: {why}");
            }
            None
        }
    }
}

/// Takes one whole line in each write. A standard error that is closed, or not read, is no reason to stop serving.
struct Lines;

impl io::Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        toolbay::internal::log_line(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Other crates stay quiet unless `TOOLBAY_LOG` asks for them: rmcp's detailed logs hold whole requests.
fn default_filter(cli: &Cli) -> &'static str {
    match cli.verbose {
        0 => match cli.command {
            // These commands report a plugin that does not load themselves.
            Command::Status { .. }
            | Command::Install { .. }
            | Command::Update { .. }
            | Command::Import { .. }
            | Command::Trust { .. } => "toolbay=warn,toolbay::registry=off",
            Command::Serve(_) => "toolbay=warn,toolbay::registry=info,toolbay::commands=info",
            _ => "toolbay=warn",
        },
        1 => "toolbay=info",
        2 => "toolbay=debug",
        _ => "toolbay=trace",
    }
}
