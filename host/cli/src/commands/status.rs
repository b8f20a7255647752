//! `status`.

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
        let head = ["TOOLKIT", "STATE", "VERSION", "ISOLATION", "TOOLS"].map(String::from);
        let mut rows = table(output, &std::iter::once(head).chain(statuses.iter().map(row)).collect::<Vec<_>>());
        for (row, status) in rows.iter_mut().skip(1).zip(statuses) {
            row.extend(status.cause.iter().chain(&status.diagnostics).map(|note| format!("\n    {note}")));
        }
        print(output, &rows.join("\n"))?;
    }
    Ok(u8::from(statuses.iter().any(|status| matches!(status.state, State::Failed | State::Stale | State::Parked)))
        .into())
}

fn row(status: &Status) -> [String; 5] {
    let name = match &status.plugin {
        Some(plugin) if *plugin != status.name => format!("{} ({plugin})", status.name),
        _ => status.name.clone(),
    };
    let (version, isolation) = status
        .version
        .clone()
        .map_or_else(|| ("-".into(), "-".into()), |version| (version, status.isolation.to_string()));
    [name, status.state.to_string(), version, isolation, status.tools.len().to_string()]
}
