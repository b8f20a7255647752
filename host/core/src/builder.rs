//! Choosing what a host loads, and how it calls.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use toolbay_abi::{Builtin, Permissions};
use toolbay_root::lockfile::Proposal;
use toolbay_root::settings::{Controls, Settings, ToolkitSettings};
use toolbay_root::{Error, Isolation, Root, Secrets};
use toolbay_system::locks::Mutex;

use crate::call::{CallDefaults, CallPath, DynHook, Hook, RouteTable};
use crate::events::EventBus;
use crate::executor::Executor;
use crate::host::{Host, Parts};
use crate::load::Copies;
use crate::model::{Answer, Approver, Asker, Confirmation, Decision, Question};
use crate::offers::ResourceUpdates;
use crate::registry::{Override, Registry, Sources};
use crate::running::Reporter;
use crate::service::{AppFunction, AppFunctions, Caller, HostServices, ResourceUpdateSender};
use crate::watch::Watch;

impl Host {
    /// Starts to build one.
    pub fn builder() -> HostBuilder {
        HostBuilder::default()
    }
}

/// Builds a [`Host`]. What is set here overrides the settings file, after each reload too.
#[derive(Default)]
#[must_use]
pub struct HostBuilder {
    root: Option<PathBuf>,
    is_trusted: bool,
    pub(crate) least_isolation: Option<Isolation>,
    pub(crate) max_permissions: Option<Permissions>,
    pub(crate) first_party: Vec<String>,
    folders: Vec<PathBuf>,
    builtins: Vec<Builtin>,
    overrides: Vec<Override>,
    hooks: Vec<Arc<dyn DynHook>>,
    call_defaults: CallDefaults,
    services: AppFunctions,
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) worker_program: Option<PathBuf>,
    probe: bool,
    wait_for_servers: Option<Duration>,
    pub(crate) proposal: Option<Proposal>,
    watch: bool,
    poll: Option<Duration>,
}

impl HostBuilder {
    /// The folder that tools work in. Its `.toolbay/` is read, but what a repository tracks there gains no
    /// rights until `toolbay trust`, or [`trust`](Self::trust), accepts it.
    ///
    /// Without one, tools work in the working directory, and no `.toolbay/` is read.
    pub fn root(mut self, root: impl AsRef<Path>) -> Self {
        self.root = Some(root.as_ref().to_owned());
        self
    }

    /// Accepts all that a repository tracks in the root. It is for an app that ships its own.
    pub fn trust(mut self, trust: bool) -> Self {
        self.is_trusted = trust;
        self
    }

    /// The most that any plugin gets, whatever an install, a setting or a file in the root says. Each runs in the sandbox,
    /// and one that would have more does not start. The settings can name only the variables of `env` in the app's environment.
    pub fn max_permissions(mut self, most: Permissions) -> Self {
        self.max_permissions = Some(most);
        self
    }

    /// Adds a folder of plugins. It need not exist yet.
    pub fn plugins(mut self, folder: impl AsRef<Path>) -> Self {
        self.folders.push(folder.as_ref().to_owned());
        self
    }

    /// Adds a toolkit that is compiled into the app: a `#[toolkit]` value, or a plugin crate's `plugin()`.
    pub fn toolkit(mut self, toolkit: impl Into<Builtin>) -> Self {
        self.builtins.push(toolkit.into());
        self
    }

    fn change(mut self, change: impl Fn(&mut Settings) + Send + Sync + 'static) -> Self {
        self.overrides.push(Arc::new(change));
        self
    }

    /// Changes `[defaults]`.
    pub fn defaults(self, change: impl Fn(&mut Controls) + Send + Sync + 'static) -> Self {
        self.change(move |settings| change(&mut settings.defaults))
    }

    /// Changes `[toolkits.NAME]`.
    pub fn configure(self, name: &str, change: impl Fn(&mut ToolkitSettings) + Send + Sync + 'static) -> Self {
        let name = name.to_owned();
        self.change(move |settings| change(settings.toolkits.entry(name.clone()).or_default()))
    }

    /// Appends a line of JSON for each call to `file`, which is relative to the root.
    pub fn audit(self, file: impl AsRef<Path>) -> Self {
        let file = file.as_ref().to_owned();
        self.change(move |settings| settings.audit = Some(file.clone()))
    }

    /// Wraps every call in `hook`, inside those added before.
    pub fn hook(mut self, hook: impl Hook) -> Self {
        self.hooks.push(Arc::new(hook));
        self
    }

    /// Decides on calls that need confirmation. Without this, they end as [`Pending`](crate::Pending).
    pub fn on_confirm<F: Future<Output = Decision> + Send + 'static>(
        mut self,
        ask: impl Fn(Confirmation) -> F + Send + Sync + 'static,
    ) -> Self {
        self.call_defaults.approver = Some(Approver::new(ask));
        self
    }

    /// Puts the questions of tools to a person. Without this, a tool that asks gets an error. `ask` runs on a
    /// thread of the host's, and its future is dropped if the call ends first.
    pub fn on_ask<F: Future<Output = Answer> + Send + 'static>(
        mut self,
        ask: impl Fn(Question) -> F + Send + Sync + 'static,
    ) -> Self {
        self.call_defaults.asker = Some(Asker::new(ask));
        self
    }

    /// Offers an async function to the toolkits that are granted `name`. They see the text of its error.
    ///
    /// It must not block. Its future may use tokio, and is dropped if its call is cancelled.
    ///
    /// ```
    /// let host = toolbay::Host::builder().service("whoami", |caller, (): ()| async move {
    ///     caller.user().map(str::to_owned).ok_or("nobody is signed in")
    /// });
    /// ```
    pub fn service<I, O, E, F>(mut self, name: &str, service: impl Fn(Caller, I) -> F + Send + Sync + 'static) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        E: Display,
        F: Future<Output = Result<O, E>> + Send + 'static,
    {
        self.services.insert(name.to_owned(), AppFunction::from_async(name, service));
        self
    }

    /// The same for a function that may block, such as one that queries SQLite. It runs on a thread of the host's.
    pub fn service_blocking<I: DeserializeOwned, O: Serialize, E: Display>(
        mut self,
        name: &str,
        service: impl Fn(Caller, I) -> Result<O, E> + Send + Sync + 'static,
    ) -> Self {
        self.services.insert(name.to_owned(), AppFunction::from_blocking(name, service));
        self
    }

    /// Reloads whenever a plugin or the settings change.
    pub fn watch(mut self, watch: bool) -> Self {
        self.watch = watch;
        self
    }

    /// Watches by looking every `interval`, for a file system that silently reports no events.
    pub fn poll(mut self, interval: Duration) -> Self {
        self.poll = Some(interval);
        self.watch(true)
    }

    /// Where to keep private copies of plugins. The default is `TOOLBAY_CACHE_DIR`, or else in the user's cache folder.
    pub fn cache_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.cache_dir = Some(folder.as_ref().to_owned());
        self
    }

    /// The program that runs isolated toolkits: `toolbay`, or any of the same version that calls
    /// [`run_worker_if_asked`](crate::run_worker_if_asked). The default is this program, if it does.
    pub fn worker_program(mut self, program: impl AsRef<Path>) -> Self {
        self.worker_program = Some(program.as_ref().to_owned());
        self
    }

    /// Tries each new build of an in-process plugin in a worker first, so that one that crashes on load
    /// is reported. Its constructor so runs one more time.
    pub fn probe(mut self, probe: bool) -> Self {
        self.probe = probe;
        self
    }

    /// Has [`build`](Self::build) wait only this long for a mounted server to list its tools for the first time. One
    /// that takes longer joins when it is ready, and a call of an unknown tool waits for it. The default is to wait.
    pub fn wait_for_servers(mut self, limit: Duration) -> Self {
        self.wait_for_servers = Some(limit);
        self
    }

    /// Loads the plugins. One that fails is no error: see [`Catalog::statuses`](crate::Catalog::statuses).
    pub fn build(self) -> Result<Host, Error> {
        let root = Root::at(self.root.as_deref().unwrap_or(Path::new(".")))?;
        let uses_root = self.root.is_some();
        if let Some(Err(error)) = self.max_permissions.as_ref().map(|most| toolbay_sandbox::Reach::new(&most.net)) {
            return Err(Error::Ceiling(error.to_string()));
        }
        let mut folders = if uses_root { vec![root.plugins()] } else { Vec::new() };
        for folder in &self.folders {
            folders.push(std::path::absolute(folder).map_err(Error::io("find the plugins folder", folder))?);
        }
        let sources = Arc::new(Sources {
            root: root.clone(),
            uses_root,
            is_trusted: self.is_trusted,
            least_isolation: self.max_permissions.as_ref().map(|_| Isolation::Sandbox).or(self.least_isolation),
            max_permissions: self.max_permissions,
            first_party: self.first_party,
            folders,
            overrides: self.overrides,
            worker_program: self.worker_program,
            probe: self.probe,
            proposal: self.proposal,
            trial_state: Mutex::default(),
        });
        // Watching begins before the first load, so that no change falls between the two.
        let mut watch = None;
        if self.watch {
            let files = if uses_root { sources.root_files() } else { Vec::new() };
            watch = Some(Watch::new(sources.folders.clone(), files, self.poll));
        }

        let routes = Arc::new(RouteTable::default());
        let secrets = Secrets::default();
        let executor = Executor::default();
        let calls = Arc::new(CallPath {
            routes: Arc::clone(&routes),
            hooks: self.hooks,
            defaults: self.call_defaults,
            secrets: secrets.clone(),
            fork_guard: executor.fork_guard().clone(),
        });
        let events = Arc::new(EventBus::new(&root, secrets.clone()));
        let resource_updates = ResourceUpdateSender::new(ResourceUpdates::QUEUE_LENGTH);
        let path = Arc::downgrade(&calls);
        let services = HostServices::new(secrets, executor, self.services, path, resource_updates.clone());
        let copies = Copies::new(self.cache_dir);
        let registry = Registry::new(sources, self.builtins, copies, routes, Arc::clone(&events), services);
        let watcher = Mutex::new(None);
        let parts = Parts { root, calls, events, resource_updates, registry: Arc::clone(&registry), watcher };
        registry.load(self.wait_for_servers)?;

        if let Some(watch) = watch {
            parts.calls.fork_guard.note_threads();
            let watcher = watch.start(move || registry.reload_in_background());
            let mut reporter = None;
            if uses_root {
                let routes = Arc::clone(&parts.calls.routes);
                let started = Reporter::start(parts.root.clone(), routes);
                reporter = Some(started.map_err(Error::io("start a thread to watch", parts.root.path()))?);
            }
            *parts.watcher.lock() = Some((watcher, reporter));
        }
        Ok(Host { parts: Arc::new(parts), view: None })
    }
}

impl std::fmt::Debug for HostBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HostBuilder").field("root", &self.root).field("folders", &self.folders).finish_non_exhaustive()
    }
}
