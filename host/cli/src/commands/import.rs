//! `import`: adds MCP servers or Python tools, and says how each did.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use toolbay::{Isolation, State};
use toolbay_store::{Imported, Outcome};

use crate::cli::{HostArgs, InstallArgs};
use crate::streams::Streams;
use crate::terminal::{print, printable};

pub fn run(
    host_args: &HostArgs,
    file: &Path,
    yes: bool,
    isolation: Option<Isolation>,
    streams: &Streams,
) -> Result<ExitCode> {
    let store = super::install::store(host_args, &InstallArgs { yes, ..InstallArgs::default() }, streams)?;
    let mut any_failed = false;
    for Imported { name, outcome, .. } in store.import(&toolbay_system::expand_home(file.into()), isolation)? {
        let (has_failed, words) = match outcome {
            Outcome::Skipped(why) => (false, format!("skipped, as {why}")),
            Outcome::Refused(why) => (true, format!("not imported, as {why}")),
            Outcome::Tried(status) => match status.state {
                State::Ready => (false, format!("ready, with {}", status.tools.join(", "))),
                State::Disabled => (false, "switched off".to_owned()),
                _ => {
                    let fix = format!("Its table is [toolkits.{name}] in .toolbay/config.toml");
                    (true, format!("does not start: {}\n{fix}.", status.cause.unwrap_or_default()))
                }
            },
        };
        any_failed |= has_failed;
        print(&streams.output, &printable(&format!("{name}: {words}").replace('\n', "\n    ")))?;
    }
    Ok(if any_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
