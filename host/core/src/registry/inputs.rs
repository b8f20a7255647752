//! All that a plan is made from, as it was last read.

use std::sync::Arc;

use super::Sources;
use super::plugins::{Plugins, Scan};
use crate::call::Audit;
use crate::load::discover::{self, Found};
use crate::load::{Installed, LoadError};
use crate::lockfile::{self, Lock, Locked, Paths, Texts};
use crate::model::{Error, Secrets, with_causes};
use crate::settings::{self, Settings};

#[derive(Default)]
pub(super) struct Inputs {
    /// The last good ones.
    pub(super) settings: Settings,
    /// Why those that are there now are not in force.
    pub(super) settings_fault: Option<String>,
    pub(super) lock: Lock,
    pub(super) audit: Option<Arc<Audit>>,
    pub(super) plugins: Scan,
}

impl Inputs {
    /// On an error, the last good settings stay.
    pub(super) fn read_settings(&mut self, sources: &Sources, secrets: &Secrets) -> Result<(), Error> {
        let read = self.replace_settings(sources, secrets);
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
        self.lock = texts.parse_lock(root)?;
        let mut settings = settings::read(root, &texts.settings, &texts.variables, secrets)?;
        for change in &sources.overrides {
            change(&mut settings);
        }
        self.audit = match &settings.audit {
            Some(file) => Some(Arc::new(Audit::open(&root.path().join(file), secrets.clone())?)),
            None => None,
        };
        self.settings = settings;
        Ok(())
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
