//! `allow`.

use anyhow::{Result, bail};
use toolbay::{CancellationToken, Permissions};
use toolbay_store::Store;

use crate::Usage;
use crate::cli::{AllowArgs, HostArgs, InstallArgs};
use crate::streams::Streams;
use crate::terminal::{Person, one_line};

pub fn run(host_args: &HostArgs, args: AllowArgs, streams: &Streams) -> Result<()> {
    let AllowArgs { toolkit, read, write, net, env, remove } = args;
    let store = super::install::store(host_args, &InstallArgs::default(), streams)?;
    let mut grants = Permissions::default();
    (grants.read, grants.write, grants.net, grants.env) = (read, write, net, env);
    if grants == Permissions::default() {
        if remove {
            return Err(Usage("--remove needs --read, --write, --net or --env".to_owned()).into());
        }
        return offer_denied(&store, &toolkit, streams).map(drop);
    }
    if remove {
        store.disallow(&toolkit, &grants)?;
        report(&toolkit, "may no longer", &grants);
    } else {
        report(&toolkit, "may now", &store.allow(&toolkit, &grants)?);
    }
    Ok(())
}

/// Returns whether the person has granted any of what `toolkit` was denied lately.
pub fn offer_denied(store: &Store, toolkit: &str, streams: &Streams) -> Result<bool> {
    let chosen = choose(toolkit, &store.denied_lately(toolkit)?, streams)?;
    if chosen == Permissions::default() {
        return Ok(false);
    }
    report(toolkit, "may now", &store.allow(toolkit, &chosen)?);
    Ok(true)
}

/// Asks about each by itself, as a toolkit may have tried a secret among harmless things.
fn choose(toolkit: &str, denied: &Permissions, streams: &Streams) -> Result<Permissions> {
    let mut chosen = Permissions::default();
    let Some(how) = toolbay_sandbox::how_to_allow(toolkit, denied) else {
        eprintln!("Nothing that a grant would allow has been denied to `{toolkit}` in the last day.");
        return Ok(chosen);
    };
    let Some(person) = Person::at(&streams.input) else {
        report(toolkit, "was refused the right to", denied);
        bail!("nothing was changed, as there is nobody to ask. {}", one_line(&how).replace("The user can", "You can"));
    };
    for grant in denied.grants() {
        if person.agrees(&one_line(&format!("May `{toolkit}` {grant}?")), &CancellationToken::new()) {
            chosen.add_grant(&grant);
        }
    }
    Ok(chosen)
}

fn report(toolkit: &str, verb: &str, grants: &Permissions) {
    for grant in grants.grants() {
        eprintln!("{}", one_line(&format!("`{toolkit}` {verb} {grant}.")));
    }
}
