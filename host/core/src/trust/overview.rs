//! Describes a root to the person who is to trust it. It runs none of the root's code.

use super::gate::in_force;
use super::record::Record;
use super::rights::RootRights;
use super::tracked;
use crate::load::{discover, hash_folder, plugin_at};
use crate::lockfile::Texts;
use crate::model::{Error, Root};

/// Each line holds text from the root's files.
#[derive(Debug, Default)]
pub struct Overview {
    /// A line for each plugin that will run, with its rights.
    pub plugins: Vec<String>,
    /// A line for each change that waits for trust.
    pub waiting: Vec<String>,
}

/// What is in `root`, as far as its files can be read.
pub fn overview(root: &Root) -> Overview {
    let texts = Texts::read(root).unwrap_or_default();
    let now = RootRights::of(root, &texts).ok();
    let record = in_force(root, &texts, &[]).ok().flatten();
    let mut overview = Overview::default();

    let mut folders = vec![root.plugins()];
    folders.extend(record.iter().flat_map(|record| record.folders.clone()));
    for found in discover::scan(&folders) {
        let Ok((manifest, _)) = plugin_at(&found.path) else { continue };
        let file = found.path.strip_prefix(root.path()).unwrap_or(&found.path).display();
        let rights = describe(now.as_ref(), &manifest.name);
        overview.plugins.push(format!("{} {} ({file}) {rights}", manifest.name, manifest.version));
        if let Some(record) = &record
            && hash_folder(&found.path).is_ok_and(|hash| !record.builds.contains(&hash))
            && (record.is_guarded || !tracked::among(std::slice::from_ref(&found.path)).is_empty())
        {
            overview.waiting.push(format!("{file} is new or has changed"));
        }
    }
    for (name, locked) in texts.parse_lock(root).unwrap_or_default().plugins {
        let rights = describe(now.as_ref(), &name);
        overview.plugins.push(format!("{name} {} (installed from {}) {rights}", locked.version, locked.source));
    }

    if let (Some(now), Some(Record { rights: before, .. })) = (now, record) {
        overview.waiting.extend(now.changed_host_keys(&before).iter().map(|key| format!("{key} has changed")));
        let others = ("each toolkit without a table".to_owned(), now.others.gains(&before.others));
        for (name, gains) in now.gains(&before).into_iter().chain([others]) {
            overview.waiting.extend(gains.iter().map(|gain| format!("{name}: {gain}")));
        }
    }
    overview
}

/// The most that any toolkit of `plugin` may do.
fn describe(rights: Option<&RootRights>, plugin: &str) -> String {
    let Some(rights) = rights else { return "may run with all your rights; the settings cannot be read".to_owned() };
    let mut toolkits: Vec<_> = rights.names_for(plugin).iter().map(|name| rights.get(name)).collect();
    toolkits.retain(|toolkit| toolkit.is_enabled);
    if toolkits.is_empty() {
        return "is switched off".to_owned();
    }
    if toolkits.iter().any(|toolkit| !toolkit.is_confined || toolkit.is_partial) {
        return "runs with all your rights".to_owned();
    }
    let mut grants = toolbay_abi::Permissions::default();
    for toolkit in toolkits {
        grants.add(&toolkit.grants);
    }
    let grants: Vec<String> = grants.grants().iter().map(ToString::to_string).collect();
    if grants.is_empty() { "is sandboxed".to_owned() } else { format!("is sandboxed, and may {}", grants.join("; ")) }
}

/// What `texts` give to the toolkits of `plugin` that has not been accepted.
pub fn waiting_for_trust(root: &Root, texts: &Texts, plugin: &str) -> Result<Vec<String>, Error> {
    let Some(record) = in_force(root, texts, &[])? else { return Ok(Vec::new()) };
    let now = RootRights::of(root, texts)?;
    Ok(now.names_for(plugin).iter().flat_map(|name| now.get(name).gains(record.rights.get(name))).collect())
}
