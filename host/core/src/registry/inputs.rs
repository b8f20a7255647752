//! All that a plan is made from, as it was last read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use toolbay_abi::Permissions;
use toolbay_root::lockfile::{self, Lock, Locked, LockedServer, Texts, installed_folder};
use toolbay_root::login::Login;
use toolbay_root::plugin::discover::{self, Found};
use toolbay_root::plugin::{LoadError, plugin_at};
use toolbay_root::settings::{self, Settings, ToolkitSettings};
use toolbay_root::trust::{self, Choices, Gate};
use toolbay_root::{Error, Isolation, Secrets, keep_out_of_git};
use toolbay_system::with_causes;

use super::Sources;
use super::adjustments::Adjustments;
use super::plugins::{Plugins, Scan};
use crate::call::Audit;
use crate::load::{Installed, Plugin};
use crate::toolkit::{Spec, StartOptions};

#[derive(Default)]
pub(super) struct Inputs {
    /// The last good ones.
    pub(super) settings: Settings,
    /// Their tables, before the adjustments.
    tables: BTreeMap<String, ToolkitSettings>,
    pub(super) adjustments: Adjustments,
    /// Why those that are there now are not in force.
    pub(super) settings_fault: Option<String>,
    pub(super) lock: Lock,
    pub(super) audit: Option<Arc<Audit>>,
    pub(super) plugins: Scan,
    /// Set in a root that others can change.
    gate: Option<Gate>,
    /// The texts of the last good settings.
    texts: Texts,
    /// The build that an install is trying, which the user is being asked about.
    proposed: Option<String>,
    /// The root, and the most that the app lets a toolkit have.
    ceiling: Option<(PathBuf, Permissions)>,
}

impl Inputs {
    /// On an error, the last good settings stay.
    pub(super) fn read_settings(&mut self, sources: &Sources, secrets: &Secrets) -> Result<(), Error> {
        let read = self.replace_settings(sources, secrets);
        self.ceiling = sources.max_permissions.clone().map(|mut most| {
            // The host itself grants a server its files.
            most.read.extend(self.lock.servers.values().filter_map(LockedServer::start).flat_map(|start| start.read));
            (sources.root.path().to_owned(), most)
        });
        // A mistake in the file must not keep the app from switching a toolkit off.
        if read.is_err() {
            self.settings.toolkits.clone_from(&self.tables);
            self.adjustments.apply(&mut self.settings.toolkits);
        }
        // The plugins are read even so, and the record may have changed.
        if read.is_err() && sources.is_gated() {
            match Gate::review(&sources.root, &self.texts, &sources.folders) {
                Ok(gate) => self.gate = gate,
                Err(_) => _ = self.gate.get_or_insert_with(Gate::closed),
            }
        }
        self.settings_fault = read.as_ref().err().map(|error| secrets.hidden(with_causes(error)));
        read
    }

    fn replace_settings(&mut self, sources: &Sources, secrets: &Secrets) -> Result<(), Error> {
        let root = &sources.root;
        let texts = match &sources.proposal {
            Some(proposal) => proposal.texts.clone(),
            None if sources.uses_root => Texts::read(root)?,
            None => Texts::default(),
        };
        let lock = texts.parse_lock(root)?;
        // Where others can change it, a lock file counts only together with the settings beside it.
        if !sources.is_gated() || !trust::can_others_change(root) {
            self.lock = lock.clone();
        }
        let mut settings = settings::read(root, &texts.settings, &texts.variables, secrets)?;
        if let Some(most) = &sources.max_permissions {
            settings::check_files_under_ceiling(root, &texts.settings, most)?;
            check_nothing_is_taken_over(sources, &settings, &lock)?;
        }
        let choices = Choices::read(root);
        for (name, table) in settings.toolkits.iter_mut().filter(|(_, table)| table.controls.isolation.is_none()) {
            table.controls.isolation = choices.for_imported(root, name, table.plugin.as_deref());
        }
        for change in &sources.overrides {
            change(&mut settings);
        }
        for (name, server) in &lock.servers {
            if let Some(table) = settings.toolkits.get_mut(name).filter(|table| table.plugin.as_deref() == Some("mcp"))
            {
                start_from_the_store(table, server);
            }
        }
        for (name, table) in &mut settings.toolkits {
            let url = table.config.get("url").and_then(|url| url.as_str()?.parse().ok());
            table.logged_in_at = url.and_then(|url| Login::of(root, name, url).ok()?.read().ok()?.made_at);
        }
        if let Some(least) = sources.least_isolation {
            settings.defaults.isolation = settings.defaults.isolation.max(Some(least));
            for named in settings.toolkits.values_mut().filter_map(|table| table.controls.isolation.as_mut()) {
                *named = least.max(*named);
            }
        }
        let tables = settings.toolkits.clone();
        self.adjustments.apply(&mut settings.toolkits);
        let mut gate = None;
        if sources.is_gated() {
            gate = Gate::review(root, &texts, &sources.folders)?;
        }
        if sources.uses_root && trust::mark_exposed_if_git_is_granted(root, &settings, &lock, gate.as_ref())? {
            gate = Gate::review(root, &texts, &sources.folders)?;
        }
        if sources.uses_root && sources.proposal.is_none() {
            keep_out_of_git(root, settings.audit.as_deref());
        }
        self.audit = match &settings.audit {
            Some(file) => Some(Arc::new(Audit::open(&root.path().join(file), secrets.clone())?)),
            None => None,
        };
        (self.settings, self.lock, self.gate, self.texts) = (settings, lock, gate, texts);
        self.tables = tables;
        self.proposed = sources.proposal.as_ref().map(|proposal| proposal.build.clone());
        Ok(())
    }

    pub(super) fn is_a_trial(&self) -> bool {
        self.proposed.is_some()
    }

    /// How `plugin` would run with this `table`.
    pub(super) fn spec(&self, plugin: &Arc<Plugin>, table: &ToolkitSettings) -> Spec {
        let mut spec = Spec::new(Arc::clone(plugin), table, &self.settings.defaults);
        spec.start_options.grantable_variables = self.ceiling.as_ref().map(|(_, most)| most.env.clone());
        spec
    }

    /// Why the app lets no toolkit be started with these.
    pub(super) fn beyond_ceiling(&self, start_options: &StartOptions) -> Option<String> {
        let (root, most) = self.ceiling.as_ref()?;
        // A built-in is the app's own.
        start_options.plugin.file()?;
        let Some(grants) = &start_options.grants else {
            return Some("this app runs plugins only in the sandbox".to_owned());
        };
        settings::beyond_ceiling(root, most, grants)
    }

    /// Why the toolkit `name` may not be started from `plugin` until the user trusts the root again.
    pub(super) fn held_back(&self, name: &str, plugin: &Plugin) -> Option<String> {
        if let Some(Installed { hash, allow, .. }) = &plugin.installed {
            if hash.is_some() && *hash == self.proposed {
                return None;
            }
            let more: Vec<_> =
                plugin.manifest.permissions.missing_from(allow).iter().map(ToString::to_string).collect();
            if hash.is_none() && !more.is_empty() {
                let (more, plugin) = (more.join("; "), plugin.name());
                return Some(format!(
                    "this Toolbay's `{plugin}` asks to {more}; `toolbay update {plugin}` accepts that"
                ));
            }
        }
        self.gate.as_ref()?.holds_back(name, plugin.build())
    }

    pub(super) fn read_plugins(&mut self, sources: &Sources, plugins: &mut Plugins) {
        // The fault of the settings names the link.
        if self.ceiling.is_some() && settings::check_no_link(&sources.root.private()).is_err() {
            return;
        }
        let choices = if self.lock.plugins.is_empty() { Choices::default() } else { Choices::read(&sources.root) };
        let installed = self.lock.plugins.iter().map(|(name, locked)| find_installed(name, locked, sources, &choices));
        let named = sources.first_party.iter().filter(|name| !self.lock.plugins.contains_key(*name));
        let installed = installed.chain(named.filter_map(|name| find_first_party(name, sources)));
        self.plugins = plugins.scan(&sources.folders, installed.collect(), sources.bundled_library("mcp").as_deref());
        if let Some(gate) = &mut self.gate {
            let read: Vec<_> = self.plugins.by_name.values().filter_map(|named| named.plugin.build()).collect();
            gate.look_at(&sources.root, &read);
        }
    }
}

/// Under a ceiling, a root must not have the host write elsewhere, or lead what the app gives a toolkit to another plugin.
fn check_nothing_is_taken_over(sources: &Sources, settings: &Settings, lock: &Lock) -> Result<(), Error> {
    let refuse = |message| Err(Error::settings(sources.root.settings(), message));
    if settings.audit.as_ref().is_some_and(|file| settings::leads_out_of(&sources.root, file)) {
        return refuse("this app lets the settings name an audit file only inside the root".to_owned());
    }
    for name in &sources.first_party {
        if lock.plugins.get(name).is_some_and(|locked| !locked.is_first_party()) {
            return refuse(format!("this app has a plugin `{name}` of its own, so no other can have that name"));
        }
    }
    let mut from_the_app = Settings::default();
    for change in &sources.overrides {
        change(&mut from_the_app);
    }
    for (name, apps) in &from_the_app.toolkits {
        let plugin = settings.toolkits.get(name).and_then(|table| table.plugin.as_ref());
        if apps.plugin.is_none() && plugin.is_some_and(|plugin| plugin != name) {
            return refuse(format!("this app configures `{name}`, so [toolkits.{name}] cannot name another plugin"));
        }
    }
    Ok(())
}

/// Gives the table of an installed server the command and the grants that it needs on this machine.
fn start_from_the_store(table: &mut ToolkitSettings, server: &LockedServer) {
    let Some(start) = server.start() else {
        table.fault = Some("its files are not on this machine; `toolbay install` fetches them".to_owned());
        return;
    };
    if table.config.contains_key("command") {
        let fault = table.locate("config.command", "an installed server takes `args`, and no `command`");
        table.fault.get_or_insert(fault);
    }
    table.config.insert("command".to_owned(), [vec![start.program], start.args].concat().into());
    if let Some(env) = table.config.entry("env").or_insert(serde_json::json!({})).as_object_mut() {
        for (name, value) in start.env {
            env.entry(name).or_insert(value.into());
        }
    }
    if table.controls.isolation.is_none_or(|isolation| isolation == Isolation::Sandbox) {
        table.also_allow.get_or_insert_default().read.extend(start.read);
    }
    if !server.is_an_environment() {
        table.server_version = Some(server.version.clone());
    }
}

/// One that the app names runs as an install would have it, unless it asks for no permission.
fn find_first_party(name: &str, sources: &Sources) -> Option<(Found, Installed)> {
    let library = sources.bundled_library(name)?;
    let allow = plugin_at(&library).ok()?.0.permissions;
    let chosen = sources.least_isolation;
    let isolation = chosen.unwrap_or(if allow.grants().is_empty() { Isolation::None } else { Isolation::Sandbox });
    Some((discover::at(library), Installed { name: name.to_owned(), hash: None, allow, isolation }))
}

/// The folder of installed plugins is never scanned: each loads through its entry in the lock file.
fn find_installed(name: &str, locked: &Locked, sources: &Sources, choices: &Choices) -> (Found, Installed) {
    let platform = lockfile::platform();
    let hash = locked.builds.get(&platform).cloned().unwrap_or_default();
    let is_proposed = sources.proposal.as_ref().is_some_and(|proposal| proposal.build == hash);
    if locked.is_first_party()
        && !is_proposed
        && let Some(library) = sources.bundled_library(name)
    {
        let isolation = choices.isolation(&sources.root, locked.consent_key());
        let installed = Installed { name: name.to_owned(), hash: None, allow: locked.allow.clone(), isolation };
        return (discover::at(library), installed);
    }
    let (folder, isolation) = match &sources.proposal {
        Some(proposal) if proposal.build == hash => (proposal.folder.clone(), proposal.isolation),
        _ => (installed_folder(&sources.root).join(&hash), choices.isolation(&sources.root, &hash)),
    };
    let found = if hash.is_empty() {
        Found::unusable(folder, LoadError::NoBuild(platform))
    } else if !folder.is_dir() {
        Found::unusable(folder, LoadError::NotInstalled)
    } else {
        discover::at(folder)
    };
    (found, Installed { name: name.to_owned(), hash: Some(hash), allow: locked.allow.clone(), isolation })
}
