//! `status`: the state of every toolkit, and why one is not ready.

use std::fs::File;
use std::process::ExitCode;

use anyhow::Result;
use toolbay::{Host, State, Status};

use crate::terminal::{print, table};

pub fn run(host: &Host, json: bool, output: &File) -> Result<ExitCode> {
    let catalog = host.catalog();
    let statuses = catalog.statuses();
    if json {
        print(output, &serde_json::to_string_pretty(statuses)?)?;
    } else if statuses.is_empty() {
        super::explain_empty(host);
    } else {
        let header = ["TOOLKIT", "STATE", "VERSION", "ISOLATION", "TOOLS"];
        let mut lines = table(output, header, statuses.iter().map(row));
        for (line, status) in lines.iter_mut().skip(1).zip(statuses) {
            for note in status.cause.iter().chain(&status.diagnostics) {
                *line += &format!("\n    {note}");
            }
        }
        print(output, &lines.join("\n"))?;
    }
    let any_failed = statuses.iter().any(|status| matches!(status.state, State::Failed | State::Stale | State::Parked));
    Ok(if any_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn row(status: &Status) -> [String; 5] {
    let name = match &status.plugin {
        Some(plugin) if *plugin != status.name => format!("{} ({plugin})", status.name),
        _ => status.name.clone(),
    };
    let version = status.version.clone().unwrap_or_else(|| "-".to_owned());
    let isolation = if status.version.is_some() { status.isolation.to_string() } else { "-".to_owned() };
    [name, status.state.to_string(), version, isolation, status.tools.len().to_string()]
}
