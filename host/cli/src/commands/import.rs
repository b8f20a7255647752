//! `import`: adds MCP servers or Python tools, and says how each did.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use toolbay::{Isolation, State};
use toolbay_store::{Imported, Outcome};

use crate::cli::{HostArgs, InstallArgs};
use crate::streams::Streams;
use crate::terminal::{Person, print, printable};

pub fn run(
    host_args: &HostArgs,
    file: &Path,
    yes: bool,
    isolation: Option<Isolation>,
    json: bool,
    streams: &Streams,
) -> Result<ExitCode> {
    let store = super::install::store(host_args, &InstallArgs { yes, ..InstallArgs::default() }, streams)?;
    let mut any_failed = false;
    let mut all = Vec::new();
    for mut imported in store.import(&toolbay_system::expand_home(file.into()), isolation)? {
        // A server chooses what it tries, so `--yes` grants none of that.
        let can_ask = !yes && Person::at(&streams.input).is_some();
        while can_ask && !imported.denied.is_empty() && super::allow::offer_denied(&store, &imported.name, streams)? {
            imported = store.try_again(&imported.name)?;
        }
        let Imported { name, outcome, denied, .. } = imported;
        let mut tools = Vec::new();
        let (state, words) = match outcome {
            Outcome::Skipped(why) => ("skipped", format!("skipped, as {why}")),
            Outcome::Refused(why) => ("failed", format!("not imported, as {why}")),
            Outcome::NeedsLogin => ("needs_login", format!("needs a login; run `toolbay login {name}`")),
            Outcome::Tried(status) => {
                tools.clone_from(&status.tools);
                match status.state {
                    State::Ready if denied.is_empty() => ("ready", format!("ready, with {}", tools.join(", "))),
                    State::Ready => {
                        let denied = denied.iter().take(5).cloned().collect::<Vec<_>>().join(", and ");
                        let fix = format!("If it needs that, `toolbay allow {name}` offers it");
                        ("started", format!("starts, with {}\nThe sandbox {denied}. {fix}.", tools.join(", ")))
                    }
                    State::Disabled => ("disabled", "switched off".to_owned()),
                    _ => {
                        let fix = format!("Its table is [toolkits.{name}] in .toolbay/config.toml");
                        ("failed", format!("does not start: {}\n{fix}.", status.cause.unwrap_or_default()))
                    }
                }
            }
        };
        any_failed |= state == "failed";
        if !json {
            print(&streams.output, &printable(&format!("{name}: {words}").replace('\n', "\n    ")))?;
        }
        all.push(serde_json::json!({"name": name, "state": state, "tools": tools, "denied": denied, "message": words}));
    }
    if json {
        print(&streams.output, &serde_json::to_string_pretty(&all)?)?;
    }
    Ok(if any_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
