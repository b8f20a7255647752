//! `init` and `trust`.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use toolbay::internal::findings;
use toolbay::{CancellationToken, Host, Root};
use toolbay_root::trust::{Overview, accept_changes, accept_lack_of_broker, overview};

use crate::Usage;
use crate::cli::HostArgs;
use crate::streams::Streams;
use crate::terminal::{Person, one_line, printable};

pub fn init(host_args: &HostArgs) -> Result<()> {
    let folder = named_root(host_args).unwrap_or_else(|| ".".into());
    let found = Root::at(&folder).map(|root| overview(&root)).unwrap_or_default();
    let root = Root::init(folder)?;
    eprintln!(
        "{} is a trusted root.\nPlugins go in {}\nSettings are in {}",
        root.path().display(),
        root.plugins().display(),
        root.settings().display()
    );
    show(&found, "This waits for `toolbay trust`:");
    Ok(())
}

pub fn trust(host_args: &HostArgs, streams: &Streams) -> Result<()> {
    let root = match named_root(host_args) {
        Some(folder) => Root::at(folder)?,
        None => Root::nearest().ok_or_else(|| {
            Usage("there is no .toolbay folder here or above; make one with `toolbay init`".to_owned())
        })?,
    };
    let found = overview(&root);
    show(&found, "It would gain this:");
    let person = if found.waiting.is_empty() { None } else { Person::at(&streams.input) };
    if person.is_some_and(|person| !person.agrees("Accept it?", &CancellationToken::new())) {
        bail!("nothing was accepted");
    }
    ensure!(overview(&root).waiting == found.waiting, "the files changed meanwhile; run `toolbay trust` again");
    root.trust()?;
    let accepted = if found.waiting.is_empty() { "" } else { " You have accepted these changes." };
    eprintln!("{} is trusted: its plugins may run.{accepted}", root.path().display());
    Ok(())
}

/// Accepts the tools of one toolkit as they are now, and shows how they differ from before; or that it lacks a broker.
pub fn trust_toolkit(host: &Host, name: &str, streams: &Streams) -> Result<()> {
    let catalog = host.catalog();
    let Some(status) = catalog.status(name) else {
        return Err(Usage(format!("there is no toolkit `{name}`; `toolbay status` lists them")).into());
    };
    if let Some(cause) = status.cause.as_ref()
        && findings(status).lacks_broker
    {
        eprintln!("{}.", printable(cause));
        let is_declined = |person: Person| !person.agrees("Run it without that protection?", &CancellationToken::new());
        ensure!(!Person::at(&streams.input).is_some_and(is_declined), "nothing was accepted");
        accept_lack_of_broker(host.root(), name)?;
        eprintln!("You have accepted that for `{name}`, on this machine.");
        return Ok(());
    }
    if let Some(cause) = &status.cause {
        bail!("`{name}` does not run, so its tools are not known: {cause}");
    }
    let changes = &findings(status).changes;
    if changes.is_empty() {
        eprintln!("The tools of `{name}` are as they were accepted.");
        return Ok(());
    }
    for change in changes {
        eprintln!("{}", printable(&change.summary()));
        for field in change.fields() {
            if let Some(before) = &change.before {
                eprintln!("  {field} was  {}", printable(&before[field].to_string()));
            }
            eprintln!("  {field} is   {}", printable(&change.after[field].to_string()));
        }
    }
    accept_changes(host.root(), status.plugin.as_deref().unwrap_or(name), name, changes)?;
    toolbay_root::trust::tell_hosts(host.root());
    eprintln!("You have accepted these changes to `{name}`.");
    Ok(())
}

fn show(overview: &Overview, title_of_changes: &str) {
    for (title, lines) in [("Its plugins:", &overview.plugins), (title_of_changes, &overview.waiting)] {
        if !lines.is_empty() {
            eprintln!("{title}");
        }
        for line in lines {
            eprintln!("  {}", one_line(line));
        }
    }
}

/// The folder that `--root` names, or else `TOOLBAY_ROOT`.
fn named_root(host_args: &HostArgs) -> Option<PathBuf> {
    if host_args.root.is_some() {
        return host_args.root.clone();
    }
    let variable = std::env::var_os("TOOLBAY_ROOT")?;
    if variable.is_empty() { None } else { Some(toolbay_system::expand_home(variable.into())) }
}
