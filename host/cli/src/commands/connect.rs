//! `connect`: prints or writes the settings with which an MCP client starts `toolbay serve`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use toolbay::{CancellationToken, Host, Root, State};
use toolbay_root::lockfile::Texts;
use toolbay_root::settings::{variables_in_file, variables_named};
use toolbay_store::clients::{Client, Launch};

use super::serve::callers::names_a_way_in;
use crate::cli::HostArgs;
use crate::streams::Streams;
use crate::terminal::{Person, one_line, print};

pub fn run(host_args: &HostArgs, client: &Client, write: bool, yes: bool, streams: &Streams) -> Result<()> {
    let root = host_args.root()?;
    let mut args = vec!["--root".to_owned(), absolute(root.path())?];
    for folder in &host_args.plugins {
        args.extend(["--plugins".to_owned(), absolute(folder)?]);
    }
    args.push("serve".to_owned());
    let variables = Vec::from_iter(variables_needed(&root)?);
    if !variables.is_empty() {
        eprintln!(
            "The settings need {} from the environment, and a client passes on few variables by itself. Set them in \
             .toolbay/.env, or see that the client's entry passes them.",
            variables.join(", ")
        );
    }
    let mut launch = Launch { command: absolute(&std::env::current_exe()?)?, args, variables };
    let (file, is_for_all) = client.file(&root);
    if is_for_all {
        eprintln!("{} serves all projects, and each will get the tools of {}.", file.display(), root.path().display());
    } else {
        eprintln!("The entry names {}; in a file for all projects, each would get its tools.", root.path().display());
    }
    if write {
        // A placeholder would count as the variable's value.
        if !client.can_pass_variables() {
            launch.variables.clear();
        }
        return write_entry(client, &file, &host_args.host()?, &launch, yes, streams);
    }
    if !names_a_way_in(&root)
        && let Some(token) = toolbay_root::token_file(&root).ok().and_then(|file| std::fs::read_to_string(file).ok())
    {
        eprintln!("A client of `toolbay serve --http` sends this instead: Authorization: Bearer {token}");
    }
    eprintln!("Add this to {}, or pass --write:", file.display());
    Ok(print(&streams.output, client.settings_for(&launch)?.trim_end())?)
}

fn write_entry(client: &Client, file: &Path, host: &Host, launch: &Launch, yes: bool, streams: &Streams) -> Result<()> {
    let catalog = host.catalog();
    let ready = catalog.statuses().iter().filter(|status| status.state == State::Ready);
    let mut replaced =
        client.imported(file, host.root(), &ready.map(|status| status.name.clone()).collect::<Vec<_>>())?;
    let names = one_line(&replaced.join(", "));
    let (verb, done) = if client.has_a_switch() { ("Switch off", "switched off") } else { ("Remove", "removed") };
    let question = format!("Toolbay runs {names} now. {verb} the client's own entries for them?");
    let agrees = |person: Person| person.agrees(&question, &CancellationToken::new());
    if !replaced.is_empty() && !yes && !Person::at(&streams.input).is_some_and(agrees) {
        eprintln!("The client still starts {names} by itself, with no sandbox; --yes switches that off.");
        replaced.clear();
    }
    if let Some(copy) = client.connect(file, launch, &replaced)? {
        eprintln!("The old file is kept as {}.", copy.display());
    }
    if !replaced.is_empty() {
        eprintln!("The client's own entries for {names} are {done}.");
    }
    eprintln!("{} starts Toolbay. Restart the client.", file.display());
    Ok(())
}

/// Those that the toolkits' tables name, and that `.env` lacks.
fn variables_needed(root: &Root) -> Result<BTreeSet<String>> {
    let texts = Texts::read(root)?;
    let in_file = variables_in_file(&texts.variables);
    Ok(variables_named(&texts.settings).into_iter().filter(|name| !in_file.contains_key(name)).collect())
}

/// A client starts its servers in any folder, and with its own PATH, so every path is absolute.
fn absolute(path: &Path) -> Result<String> {
    let path = std::path::absolute(path)?;
    let text = path.to_str().with_context(|| format!("{} is not UTF-8, so JSON cannot name it", path.display()))?;
    Ok(text.to_owned())
}
