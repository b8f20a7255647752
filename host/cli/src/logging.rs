//! The log on standard error.

use std::{fmt, io};

use tracing::field::{Field, Visit};
use tracing_subscriber::field::{RecordFields, VisitOutput};
use tracing_subscriber::fmt::format::{DefaultVisitor, FormatFields, Writer};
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
        (LogFormat::Text, Command::Serve(_)) => {
            log.fmt_fields(WithoutRoot).with_ansi(colour).with_target(false).boxed()
        }
        (LogFormat::Text, _) => log.fmt_fields(WithoutRoot).with_ansi(colour).with_target(false).without_time().boxed(),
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

/// A command has one root, so naming it on each line would only be in a reader's way.
struct WithoutRoot;

impl<'a> FormatFields<'a> for WithoutRoot {
    fn format_fields<R: RecordFields>(&self, writer: Writer<'a>, fields: R) -> fmt::Result {
        let mut usual = DefaultVisitor::new(writer, true);
        fields.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            if field.name() != "root" {
                usual.record_debug(field, value);
            }
        });
        usual.finish()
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
