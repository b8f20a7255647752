//! Says what a host makes of a build. A child process does the loading, as a library is never unloaded.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use serde::Deserialize;
use tempfile::NamedTempFile;
use toolbay::Root;

use crate::terminal::printable;

/// One toolkit in the output of `toolbay status --json`.
#[derive(Deserialize)]
struct Status {
    name: String,
    state: String,
    plugin: Option<String>,
    tools: Vec<String>,
    cause: Option<String>,
    diagnostics: Vec<String>,
}

/// Prints the state of each toolkit of `plugin`.
pub fn show(root: &Root, folder: &Path, plugin: &str) -> Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("--root").arg(root.path()).arg("--plugins").arg(folder).args(["status", "--json"]);
    // Files stand in for pipes, which a process that a plugin starts could hold open.
    let stdout = NamedTempFile::new()?;
    let stderr = NamedTempFile::new()?;
    command.stdin(Stdio::null()).stdout(stdout.reopen()?).stderr(stderr.reopen()?).status()?;
    let Ok(statuses) = serde_json::from_slice::<Vec<Status>>(&fs::read(stdout)?) else {
        eprint!("{}", printable(&String::from_utf8_lossy(&fs::read(stderr)?)));
        return Ok(());
    };
    for status in statuses.iter().filter(|status| status.plugin.as_deref() == Some(plugin)) {
        eprintln!("{}", printable(&describe(status)));
    }
    Ok(())
}

fn describe(status: &Status) -> String {
    let name = &status.name;
    let cause = status.cause.as_deref().unwrap_or_default();
    let mut text = match status.state.as_str() {
        "ready" => format!("{name} is ready: {}", status.tools.join(", ")),
        "disabled" => format!("{name} is disabled: remove `enabled = false` under [toolkits.{name}] in the settings"),
        "failed" => format!("{name} failed: {cause}"),
        state => format!("{name} is {state}: {cause}"),
    };
    for note in &status.diagnostics {
        text += &format!("\n    {note}");
    }
    text
}
