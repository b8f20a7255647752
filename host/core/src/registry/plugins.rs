//! The plugins that there are, by name.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use toolbay_abi::Builtin;

use crate::Status;
use crate::load::copies::Copies;
use crate::load::discover::{self, Found};
use crate::load::{Installed, Plugin};

pub(super) struct Plugins {
    builtins: Vec<Arc<Plugin>>,
    copies: Copies,
    /// A file is read again only when it has changed.
    files: HashMap<PathBuf, Known>,
    made_a_copy: bool,
}

struct Known {
    found: Found,
    terms: Option<Installed>,
    /// Stays while the file is half written or broken.
    last_good: Option<Arc<Plugin>>,
    fault: Option<String>,
}

#[derive(Default)]
pub(super) struct Scan {
    pub(super) by_name: BTreeMap<String, Claim>,
    /// Files that are no plugins.
    pub(super) failures: Vec<Status>,
}

/// The plugin that has a name.
pub(super) struct Claim {
    pub(super) plugin: Arc<Plugin>,
    /// Why no toolkit may be started from it now.
    pub(super) fault: Option<String>,
}

impl Plugins {
    pub(super) fn new(builtins: Vec<Builtin>, copies: Copies) -> Self {
        Self {
            builtins: builtins.into_iter().map(Plugin::builtin).collect(),
            copies,
            files: HashMap::new(),
            made_a_copy: false,
        }
    }

    pub(super) fn scan(&mut self, folders: &[PathBuf], installed: Vec<(Found, Installed)>) -> Scan {
        let (mut scan, mut before) = (Scan::default(), std::mem::take(&mut self.files));
        self.builtins.iter().for_each(|plugin| scan.claim(plugin, None));
        let placed = discover::scan(folders).into_iter().map(|found| (found, None));
        for (found, terms) in placed.chain(installed.into_iter().map(|(found, terms)| (found, Some(terms)))) {
            // Each installed version has its own folder, so what lasts is the name.
            let (path, key) = (
                found.path.clone(),
                terms.as_ref().map_or_else(|| found.path.clone(), |terms| terms.name.clone().into()),
            );
            let known = match before.remove(&key) {
                Some(known) if known.found == found && known.terms == terms => known,
                known => self.read(found, terms, known.and_then(|known| known.last_good)),
            };
            match (&known.last_good, &known.fault) {
                (Some(plugin), fault) => {
                    scan.claim(plugin, fault.as_ref().map(|fault| format!("{}: {fault}", path.display())))
                }
                (None, fault) => scan.fail(key.clone(), fault.clone()),
            }
            self.files.insert(key, known);
        }
        scan
    }

    fn read(&mut self, found: Found, terms: Option<Installed>, last_good: Option<Arc<Plugin>>) -> Known {
        let read = Plugin::read(&found, terms.as_ref(), &self.copies);
        self.made_a_copy |= read.as_ref().map_or(true, |plugin| plugin.file().is_some_and(|file| file.copy.is_new));
        Known { found, terms, fault: read.as_ref().err().cloned(), last_good: read.ok().or(last_good) }
    }

    pub(super) fn cache_folder(&self) -> Result<PathBuf, String> {
        self.copies.cache_folder()
    }

    /// Only a new copy takes more room, so only that is a reason to look for unused ones.
    pub(super) fn prune(&mut self) {
        if std::mem::take(&mut self.made_a_copy) {
            self.copies.prune();
        }
    }
}

impl Scan {
    fn claim(&mut self, plugin: &Arc<Plugin>, fault: Option<String>) {
        let name = &plugin.manifest.name;
        let Some(first) = self.by_name.get_mut(name) else {
            self.by_name.insert(name.clone(), Claim { plugin: Arc::clone(plugin), fault });
            return;
        };
        let how = if plugin.installed.is_some() {
            format!(" (`toolbay remove {name}` for the installed one)")
        } else {
            String::new()
        };
        let clash = format!(
            "{} and {} both hold a plugin named `{name}`; remove one{how}",
            first.plugin.place(),
            plugin.place()
        );
        match (first.plugin.file(), plugin.file()) {
            // A file must not be able to take an app's own toolkit away.
            (None, Some(file)) => self.fail(file.source.clone(), Some(clash)),
            _ => first.fault = Some(clash),
        }
    }

    fn fail(&mut self, path: PathBuf, cause: Option<String>) {
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
        self.failures.push(Status { name, path: Some(path), cause, ..Status::default() });
    }
}
