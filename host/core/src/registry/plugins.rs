//! The plugins that there are, by name.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolbay_abi::Builtin;
use toolbay_root::plugin::LoadError;
use toolbay_root::plugin::discover::{self, Found};

use crate::load::{Copies, Installed, Plugin};
use crate::model::{State, Status};

pub(super) struct Plugins {
    builtins: Vec<Arc<Plugin>>,
    copies: Copies,
    /// A file is read again only when it has changed.
    files: HashMap<PathBuf, KnownFile>,
    made_a_copy: bool,
}

struct KnownFile {
    found: Found,
    installed: Option<Installed>,
    /// Stays while the file is half written or broken.
    last_good: Option<Arc<Plugin>>,
    error: Option<LoadError>,
}

#[derive(Default)]
pub(super) struct Scan {
    pub(super) by_name: BTreeMap<String, NamedPlugin>,
    /// Files that are no plugins.
    pub(super) failures: Vec<Status>,
}

/// The plugin that has a name.
pub(super) struct NamedPlugin {
    pub(super) plugin: Arc<Plugin>,
    /// Why no toolkit may be started from it now: its file is broken, or another has the same name.
    pub(super) fault: Option<String>,
}

impl Plugins {
    pub(super) fn new(builtins: Vec<Builtin>, copies: Copies) -> Self {
        let builtins = builtins.into_iter().map(Plugin::builtin).collect();
        Self { builtins, copies, files: HashMap::new(), made_a_copy: false }
    }

    /// `mcp` is the library that runs scripts.
    pub(super) fn scan(&mut self, folders: &[PathBuf], installed: Vec<(Found, Installed)>, mcp: Option<&Path>) -> Scan {
        let mut scan = Scan::default();
        for plugin in &self.builtins {
            scan.add(plugin, None);
        }
        let mut before = std::mem::take(&mut self.files);
        let placed = discover::scan(folders).into_iter().map(|found| (found, None));
        let installed = installed.into_iter().map(|(found, installed)| (found, Some(installed)));
        for (found, installed) in placed.chain(installed) {
            let key = match &installed {
                // Each installed version has its own folder, so what lasts is the name.
                Some(installed) => PathBuf::from(&installed.name),
                None => found.path.clone(),
            };
            let known = match before.remove(&key) {
                Some(known) if known.found == found && known.installed == installed => known,
                changed => self.read(found, installed, changed.and_then(|known| known.last_good), mcp),
            };
            match (&known.last_good, &known.error) {
                (Some(plugin), Some(error)) => {
                    scan.add(plugin, Some(format!("{}: {error}", known.found.path.display())))
                }
                (Some(plugin), None) => scan.add(plugin, None),
                (None, error) => scan.add_failure(&key, error.as_ref().map(ToString::to_string)),
            }
            self.files.insert(key, known);
        }
        scan
    }

    fn read(
        &mut self,
        found: Found,
        installed: Option<Installed>,
        last_good: Option<Arc<Plugin>>,
        mcp: Option<&Path>,
    ) -> KnownFile {
        match Plugin::read(&found, installed.as_ref(), last_good.as_deref(), &self.copies, mcp) {
            Ok(plugin) => {
                self.made_a_copy |= plugin.file().is_some_and(|file| file.copy.is_new);
                KnownFile { found, installed, last_good: Some(plugin), error: None }
            }
            Err(error) => {
                // A file is copied before it is inspected.
                self.made_a_copy = true;
                KnownFile { found, installed, last_good, error: Some(error) }
            }
        }
    }

    /// Only a new copy takes more room, so only that is a reason to look for unused ones.
    pub(super) fn prune(&mut self) {
        if std::mem::take(&mut self.made_a_copy) {
            self.copies.prune();
        }
    }
}

impl Scan {
    fn add(&mut self, plugin: &Arc<Plugin>, fault: Option<String>) {
        let name = plugin.name();
        let Some(first) = self.by_name.get_mut(name) else {
            self.by_name.insert(name.to_owned(), NamedPlugin { plugin: Arc::clone(plugin), fault });
            return;
        };
        let mut clash =
            format!("{} and {} both hold a plugin named `{name}`; remove one", first.plugin.place(), plugin.place());
        if plugin.installed.is_some() {
            clash += &format!(" (`toolbay remove {name}` for the installed one)");
        }
        match (first.plugin.file(), plugin.file()) {
            // A file must not be able to take an app's own toolkit away.
            (None, Some(file)) => self.add_failure(&file.source, Some(clash)),
            _ => first.fault = Some(clash),
        }
    }

    fn add_failure(&mut self, path: &Path, cause: Option<String>) {
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
        // A Python file in a plugins folder is worth a hint, but nothing has failed.
        let state = if path.extension().is_some_and(|end| end == "py") { State::Disabled } else { State::Failed };
        self.failures.push(Status { name, state, path: Some(path.to_owned()), cause, ..Status::default() });
    }
}
