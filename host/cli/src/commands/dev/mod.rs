//! `dev`: builds a project on each save, and puts the result where hosts look.
//!
//! `watch` waits for a save, `offer` copies the build to the plugins folder, and
//! `state` says what a host makes of it.

mod offer;
mod state;
mod watch;

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use toolbay_store::{ScriptBuilder, is_a_scripted_project};

use self::offer::Offer;
use self::watch::Watcher;
use crate::cli::{HostArgs, InstallArgs};
use crate::project::bundle::Bundle;
use crate::streams::Streams;
use crate::terminal::printable;
use crate::{os, project, signals};

pub fn run(host_args: &HostArgs, start: &Path, streams: &Streams) -> Result<()> {
    let project = project::find(start)?;
    let root = host_args.root()?;
    let stop = signals::stop_token()?;
    os::stop_on_hangup(stop.clone())?;
    let folder = host_args.plugins.first().cloned().unwrap_or_else(|| root.plugins());
    let folder = fs::create_dir_all(&folder)
        .and_then(|()| dunce::canonicalize(&folder))
        .with_context(|| format!("cannot make {}", folder.display()))?;
    let mut offer = Offer::new(&project, &folder, &root)?;
    let store = super::install::store(host_args, &InstallArgs::default(), streams)?;
    let mut scripts = ScriptBuilder::default();
    let mut watcher = Watcher::new(&project, &root);
    eprintln!("Watching {}. Each build goes to {}, until Ctrl-C.", project.display(), folder.display());

    while let Some(changed) = watcher.wait_for_change(&stop) {
        let began = Instant::now();
        let draft = tempfile::tempdir()?;
        let bundle = if is_a_scripted_project(&project) {
            scripts
                .build(&store, &project, draft.path())
                .map_err(Into::into)
                .and_then(|()| Bundle::of_script(draft.path()))
        } else {
            project::build(&project, &changed).and_then(|library| Bundle::of(&project, library))
        };
        let built = bundle.and_then(|bundle| offer.replace(&bundle));
        if stop.is_cancelled() {
            break;
        }
        match built {
            Ok(manifest) => {
                eprintln!("Built {} in {:.1} s.", manifest.name, began.elapsed().as_secs_f64());
                // Showing the state starts the plugin, which would fight a running exclusive one for its port or lock.
                if !manifest.exclusive {
                    state::show(&root, &folder, &manifest.name)?;
                }
            }
            Err(error) => {
                let next = if offer.has_build() { "The last good build stays." } else { "Save a file to try again." };
                eprintln!("error: {}. {next}", printable(&format!("{error:#}")));
            }
        }
    }
    Ok(())
}
