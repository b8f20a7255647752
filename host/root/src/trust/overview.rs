//! Describes a root, or one plugin in it, to the person who is to accept it. It runs none of the root's code.

use serde_json::Value;
use toolbay_abi::Permissions;
use toolbay_abi::host::{Grant, settings_in};

use super::gate::in_force;
use super::record::Record;
use super::rights::{OTHER_CONFIG, RootRights, value_of_host_key};
use super::tracked;
use crate::lockfile::Texts;
use crate::plugin::{discover, hash_folder, plugin_at};
use crate::settings::{self};
use crate::{Error, Isolation, Root};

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
            && (record.is_exposed || !tracked::among_plugins(std::slice::from_ref(&found.path)).is_empty())
        {
            overview.waiting.push(format!("{file} is new or has changed"));
        }
    }
    for (name, locked) in texts.parse_lock(root).unwrap_or_default().plugins {
        let rights = describe(now.as_ref(), &name);
        overview.plugins.push(format!("{name} {} (installed from {}) {rights}", locked.version, locked.source));
    }

    for (name, server) in texts.parse_lock(root).unwrap_or_default().servers {
        overview.plugins.push(format!("{name} {} (a server, from {})", server.version, server.source));
    }

    if let (Some(now), Some(Record { rights: before, .. })) = (now, record) {
        let raw: Value = toml_edit::de::from_str(&texts.settings).unwrap_or_default();
        let to = |value: Option<&Value>| value.map(|value| format!(" to {value}")).unwrap_or_default();
        for key in now.changed_host_keys(&before) {
            overview.waiting.push(format!("{key} has changed{}", to(value_of_host_key(&raw, &key))));
        }
        let others = ("each toolkit without a table".to_owned(), now.others.gains(&before.others));
        for (name, gains) in now.gains(&before).into_iter().chain([others]) {
            for gain in gains {
                let config = if gain == OTHER_CONFIG { raw["toolkits"][&name].get("config") } else { None };
                overview.waiting.push(format!("{name}: {gain}{}", to(config)));
            }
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
    if toolkits.iter().any(|toolkit| !toolkit.is_confined || (toolkit.is_partial && !toolkit.lacks_only_a_secret)) {
        return "runs with all your rights".to_owned();
    }
    let mut grants = Permissions::default();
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

/// The most that the toolkits of one installed plugin could do, given the settings. Nobody is to agree to less than that.
#[derive(Debug)]
pub struct PluginRights {
    /// The weakest.
    pub isolation: Isolation,
    /// One that follows a setting which is not set yet keeps its `{config.KEY}`.
    pub grants: Vec<Grant>,
    /// An `allow` replaces what the plugin asks for.
    pub has_own_grants: bool,
}

/// For a `plugin` that has `asked` for so much, and is installed with the `chosen` isolation.
pub fn rights_of_plugin(
    root: &Root,
    texts: &Texts,
    plugin: &str,
    asked: &Permissions,
    chosen: Isolation,
) -> PluginRights {
    // With settings that cannot be read, nothing starts.
    let mut settings = settings::read_for_showing(root, &texts.settings, &texts.variables).unwrap_or_default();
    settings.toolkits.retain(|name, table| table.plugin.as_deref().unwrap_or(name) == plugin);
    let has_only_instances = !settings.toolkits.is_empty() && !settings.toolkits.contains_key(plugin);
    settings.toolkits.entry(plugin.to_owned()).or_default();

    let mut rights = PluginRights { isolation: Isolation::Sandbox, grants: Vec::new(), has_own_grants: false };
    let mut granted = Permissions::default();
    let mut open = Vec::new();
    for (name, table) in &settings.toolkits {
        // A variable that is not set yet may be set to "none" later.
        let is_unknown = table.controls.isolation.is_none() && table.lines.contains_key("isolation");
        let isolation = if is_unknown {
            Isolation::None
        } else {
            table.isolation(&settings.defaults, Some(chosen), Isolation::None)
        };
        rights.isolation = rights.isolation.min(isolation);
        rights.has_own_grants |= table.allow.is_some();
        granted.add(&table.grants(Some(asked)));
        if table.allow.is_none() && !(has_only_instances && name == plugin) {
            let is_open =
                |entry: &str| settings_in(entry).into_iter().any(|key| table.config.get(key).is_none_or(|it| it == ""));
            open.extend(asked.grants().into_iter().filter(|grant| grant.entry().is_some_and(is_open)));
        }
    }
    rights.grants = granted.grants();
    for grant in open {
        if !rights.grants.contains(&grant) {
            rights.grants.push(grant);
        }
    }
    rights
}

/// What `texts` grant to one toolkit, as it would be shown.
pub fn grants_of_toolkit(root: &Root, texts: &Texts, toolkit: &str) -> Result<Permissions, Error> {
    let mut settings = settings::read_for_showing(root, &texts.settings, &texts.variables)?;
    let table = settings.toolkits.remove(toolkit).unwrap_or_default();
    let lock = texts.parse_lock(root)?;
    Ok(table.grants(lock.plugins.get(table.plugin.as_deref().unwrap_or(toolkit)).map(|locked| &locked.allow)))
}
