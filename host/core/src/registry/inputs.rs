//! All that a plan is made from, as it was last read.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolbay_system::with_causes;

use super::Sources;
use super::adjustments::Adjustments;
use super::plugins::{Plugins, Scan};
use crate::call::Audit;
use crate::load::discover::{self, Found};
use crate::load::{Installed, LoadError, Plugin};
use crate::lockfile::{self, Lock, Locked, Paths, Texts};
use crate::model::{Error, Secrets};
use crate::settings::{self, Settings, ToolkitSettings};
use crate::trust::{self, Gate};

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
    /// Set in a root in which changes wait for `toolbay trust`.
    gate: Option<Gate>,
    /// The texts of the last good settings.
    texts: Texts,
    /// The build that an install is trying, which the user is being asked about.
    proposed: Option<String>,
}

impl Inputs {
    /// On an error, the last good settings stay.
    pub(super) fn read_settings(&mut self, sources: &Sources, secrets: &Secrets) -> Result<(), Error> {
        let read = self.replace_settings(sources, secrets);
        // A mistake in the file must not keep the app from switching a toolkit off.
        if read.is_err() {
            self.settings.toolkits.clone_from(&self.tables);
            self.adjustments.apply(&mut self.settings.toolkits);
        }
        // The plugins are read even so, and the record may have changed.
        if read.is_err() && sources.uses_root && trust::is_guarded(&sources.root) {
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
        // In a guarded root, a lock file counts only together with the settings beside it.
        if !trust::is_guarded(root) {
            self.lock = lock.clone();
        }
        let mut settings = settings::read(root, &texts.settings, &texts.variables, secrets)?;
        for change in &sources.overrides {
            change(&mut settings);
        }
        let tables = settings.toolkits.clone();
        self.adjustments.apply(&mut settings.toolkits);
        let mut gate = None;
        if sources.uses_root {
            trust::guard_if_git_is_granted(root, &settings, &lock)?;
            gate = Gate::review(root, &texts, &sources.folders)?;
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

    /// Why the toolkit `name` may not be started from `plugin` until the user trusts the root again.
    pub(super) fn held_back(&self, name: &str, plugin: &Plugin) -> Option<String> {
        if plugin.installed.as_ref().is_some_and(|installed| Some(&installed.hash) == self.proposed.as_ref()) {
            return None;
        }
        self.gate.as_ref()?.holds_back(name, plugin)
    }

    pub(super) fn read_plugins(&mut self, sources: &Sources, plugins: &mut Plugins) {
        let installed = self.lock.plugins.iter().map(|(name, locked)| find_installed(name, locked, sources));
        self.plugins = plugins.scan(&sources.folders, installed.collect());
    }
}

/// The folder of installed plugins is never scanned: each loads through its entry in the lock file.
fn find_installed(name: &str, locked: &Locked, sources: &Sources) -> (Found, Installed) {
    let platform = lockfile::platform();
    let hash = locked.builds.get(&platform).cloned().unwrap_or_default();
    let (folder, isolation) = match &sources.proposal {
        Some(proposal) if proposal.build == hash => (proposal.folder.clone(), proposal.isolation),
        _ => (Paths::of(&sources.root).installed.join(&hash), lockfile::consent(&sources.root, &hash)),
    };
    let found = if hash.is_empty() {
        Found::unusable(folder, LoadError::NoBuild(platform))
    } else if !folder.is_dir() {
        Found::unusable(folder, LoadError::NotInstalled)
    } else {
        discover::at(folder)
    };
    (found, Installed { name: name.to_owned(), hash, allow: locked.allow.clone(), isolation })
}
