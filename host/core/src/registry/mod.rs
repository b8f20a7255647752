//! Brings the running toolkits in line with the files and the settings, at the start and on each reload.
//!
//! `plugins` knows what is on disk. Each `instance` is a plugin's running state, which outlives all
//! changes but those to its code and its own settings; a `toolkit` adds the other settings to it;
//! `reconcile` decides which to keep; and a `snapshot` is what calls see of them all.
//! `isolate` opens a plugin in its mode, and `parked` tells other processes of a crash loop.

mod instance;
mod isolate;
mod parked;
mod plugins;
mod reconcile;
mod snapshot;
mod toolkit;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use toolbay_abi::Builtin;

use self::plugins::Plugins;
pub(crate) use self::snapshot::{Snapshot, Target};
pub(crate) use self::toolkit::Route;
use self::toolkit::Toolkit;
use crate::backend::StopSignal;
use crate::call::audit::Audit;
use crate::error::chain;
use crate::host::Shared;
use crate::installed::{self, Lock, Locked, Paths, Proposal, Texts};
use crate::load::Installed;
use crate::load::copies::Copies;
use crate::load::discover::{self, Found};
use crate::settings::{self, Settings};
use crate::{Error, Root};

pub(crate) type Override = Arc<dyn Fn(&mut Settings) + Send + Sync>;

/// What the app chose, which no reload changes.
pub(crate) struct Sources {
    pub(crate) root: Root,
    /// Whether the root's `.toolbay/` is read.
    pub(crate) uses_root: bool,
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) overrides: Vec<Override>,
    pub(crate) worker_program: Option<PathBuf>,
    pub(crate) probe: bool,
    pub(crate) proposal: Option<Proposal>,
}

pub(crate) struct Registry {
    sources: Arc<Sources>,
    plugins: Plugins,
    settings: Arc<Settings>,
    lock: Lock,
    /// The settings schema of each toolkit that has been opened.
    schemas: BTreeMap<String, serde_json::Value>,
    audit: Option<Arc<Audit>>,
    toolkits: BTreeMap<String, Toolkit>,
    unstopped: Vec<Unstopped>,
    is_stopped: bool,
}

/// An instance that had not stopped at the last reload.
struct Unstopped {
    toolkit: String,
    signal: StopSignal,
    /// An address in its library, if that is loaded in this process.
    library: Option<usize>,
}

impl Registry {
    pub(crate) fn new(sources: Arc<Sources>, builtins: Vec<Builtin>, copies: Copies) -> Self {
        let plugins = Plugins::new(builtins, copies);
        Self {
            sources,
            plugins,
            settings: Arc::default(),
            lock: Lock::default(),
            schemas: BTreeMap::new(),
            audit: None,
            toolkits: BTreeMap::new(),
            unstopped: Vec::new(),
            is_stopped: false,
        }
    }

    /// The first load, which bad settings stop.
    pub(crate) fn start(&mut self, host: &Shared) -> Result<(), Error> {
        self.read_settings(host)?;
        self.apply(host, None);
        Ok(())
    }

    /// A later load, in which bad settings leave the last good ones in force.
    pub(crate) fn reload(&mut self, host: &Shared) -> Result<(), Error> {
        // A worker may ask for one at any time.
        if self.is_stopped {
            return Ok(());
        }
        let read = self.read_settings(host);
        self.apply(host, read.as_ref().err().map(|error| host.secrets.hidden(chain(error))));
        read
    }

    /// Lets go of every toolkit, and waits for those that are not stuck in a call.
    pub(crate) fn stop(&mut self, host: &Shared) {
        const CANCELLED_CALLS: Duration = Duration::from_millis(500);
        host.snapshot.store(Arc::default());
        self.is_stopped = true;
        self.toolkits.clear();
        let calls_end_by = Instant::now() + CANCELLED_CALLS;
        for Unstopped { signal, .. } in self.unstopped.drain(..) {
            signal.wait(calls_end_by);
        }
    }

    pub(crate) fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings)
    }

    fn read_settings(&mut self, host: &Shared) -> Result<(), Error> {
        let Sources { root, uses_root, overrides, proposal, .. } = &*self.sources;
        let texts = match proposal {
            Some(proposal) => proposal.texts.clone(),
            None if *uses_root => Texts::read(root)?,
            None => Texts::default(),
        };
        self.lock = texts.parse_lock(root)?;
        let mut settings = settings::load(root, &texts, &host.secrets)?;
        overrides.iter().for_each(|change| change(&mut settings));
        let audit = settings.audit.as_ref().map(|file| Audit::open(&root.path().join(file), host.secrets.clone()));
        self.audit = audit.transpose()?.map(Arc::new);
        self.settings = Arc::new(settings);
        Ok(())
    }

    /// The folder of installed plugins is never scanned: each loads through its entry in the lock file.
    fn installed(&self) -> Vec<(Found, Installed)> {
        let (Sources { root, proposal, .. }, here) = (&*self.sources, installed::platform());
        let find = |(name, locked): (&String, &Locked)| {
            let hash = locked.builds.get(&here).cloned().unwrap_or_default();
            let (folder, isolation) = match proposal.as_ref().filter(|proposal| proposal.build == hash) {
                Some(proposal) => (proposal.folder.clone(), proposal.isolation),
                None => (Paths::of(root).installed.join(&hash), installed::consent(root, &hash)),
            };
            let absent = |cause: String| Found { path: folder.clone(), is_folder: true, files: Err(cause) };
            let found = match () {
                () if hash.is_empty() => absent(format!("it has no build for {here}; ask its author for one")),
                () if !folder.is_dir() => {
                    absent("it is in the lock file, but not installed; run `toolbay install`".to_owned())
                }
                () => discover::at(folder),
            };
            (found, Installed { name: name.clone(), hash, allow: locked.allow.clone(), isolation })
        };
        self.lock.plugins.iter().map(find).collect()
    }

    fn apply(&mut self, host: &Shared, settings_fault: Option<String>) {
        let mut found = self.plugins.scan(&self.sources.folders, self.installed());
        let mut statuses = std::mem::take(&mut found.failures);
        let mut names: BTreeSet<_> = found.by_name.keys().chain(self.settings.toolkits.keys()).cloned().collect();
        self.toolkits.retain(|name, _| names.contains(name));
        // A table whose plugin is on the list of failures already needs no second entry.
        names.retain(|name| found.by_name.contains_key(name) || !self.lock.plugins.contains_key(name));
        statuses.extend(names.iter().map(|name| self.reconcile(host, name, &found)));
        host.publish(Snapshot::new(&self.toolkits, statuses, settings_fault, self.audit.clone(), &host.secrets));
        let stopped: Vec<_> = self.unstopped.extract_if(.., |one| one.signal.is_stopped()).collect();
        let is_unused = |library: &usize| self.unstopped.iter().all(|one| one.library != Some(*library));
        stopped.iter().filter_map(|one| one.library).filter(is_unused).for_each(crate::os::release_pages);
        self.plugins.prune();
    }
}
