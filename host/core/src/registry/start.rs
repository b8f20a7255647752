//! One start of a toolkit. It runs the plugin's code, and so holds no lock of the registry's.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio_util::sync::CancellationToken;
use toolbay_root::log::ToolkitLog;
use toolbay_root::trust::Choices;
use toolbay_root::{Isolation, Secrets};
use toolbay_sandbox::Grants;

use super::Sources;
use super::hangs::HangNote;
use super::protected::ProtectedPaths;
use crate::executor::Executor;
use crate::load::{Code, PROBED, PluginFile, Symbols, open_plugin};
use crate::runner::{AliveGuard, AliveWatch, Factory, NativeFactory, Probe, RunError, WorkerFactory, WorkerLauncher};
use crate::service::HostServices;
use crate::toolkit::{Instance, OnChange, Prepared, Spec, StartError};

/// Each step of loading in a worker may take the toolkit's timeout, within these bounds.
const SHORTEST_LOAD_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_LOAD_TIMEOUT: Duration = Duration::from_secs(600);

/// What all of a host's starts share.
pub(super) struct StartContext {
    pub(super) sources: Arc<Sources>,
    pub(super) secrets: Secrets,
    pub(super) executor: Executor,
    pub(super) services: HostServices,
    /// Tells the registry that a toolkit has been given up, or has changed its definitions.
    pub(super) on_change: OnChange,
}

/// A start that is yet to run.
pub(super) struct Start {
    pub(super) name: String,
    pub(super) spec: Spec,
    /// Set if older instances must stop before this one is made: how long their calls may still take.
    pub(super) wait_for_older: Option<Duration>,
    pub(super) protected: Arc<ProtectedPaths>,
    pub(super) context: Arc<StartContext>,
    /// Fires if a newer start takes its place, or the toolkit is no longer wanted.
    pub(super) abandoned: CancellationToken,
    pub(super) guard: AliveGuard,
}

/// How a start ended.
pub(super) struct StartResult {
    pub(super) name: String,
    /// Tells which start it was.
    pub(super) stopped: AliveWatch,
    pub(super) settings_schema: Option<Value>,
    pub(super) result: Result<Arc<Instance>, StartError>,
}

/// Pauses the toolkits that a start replaces, and returns all that must stop before it; `None` if a newer
/// start has taken its place.
pub(super) type PauseOlder<'a> = &'a dyn Fn(&str, &AliveWatch) -> Option<Vec<AliveWatch>>;

impl Start {
    pub(super) fn run(self, pause_older: PauseOlder<'_>) -> StartResult {
        let name = self.name.clone();
        let stopped = self.guard.watch();
        let mut settings_schema = None;
        let sources = &self.context.sources;
        // The trial during an install ignores the note of an earlier hang.
        let hang =
            if sources.probe && sources.proposal.is_none() { HangNote::of(&self.spec, &sources.root) } else { None };
        let steps = std::panic::AssertUnwindSafe(|| {
            let Some(hang) = &hang else { return self.take_steps(pause_older, &mut settings_schema) };
            hang.check()?;
            let result = self.take_steps(pause_older, &mut settings_schema);
            if let Err(StartError::Run(error)) = &result
                && error.is_hang()
            {
                hang.keep(error);
            }
            result
        });
        // A reload waits for every outcome, even if an app's subscriber to logs panics.
        let result = std::panic::catch_unwind(steps).unwrap_or(Err(StartError::Panicked));
        StartResult { name, stopped, settings_schema, result }
    }

    fn take_steps(
        self,
        pause_older: PauseOlder<'_>,
        settings_schema: &mut Option<Value>,
    ) -> Result<Arc<Instance>, StartError> {
        self.check_wanted()?;
        let state_dir = self.state_dir()?;
        let factory = self.open(&state_dir)?;
        *settings_schema = match self.spec.start_options.plugin.script() {
            // The library that runs it has other settings.
            Some(script) => Some(script.settings.clone()),
            None => factory.settings_schema()?,
        };
        let schema = settings_schema.as_ref().unwrap_or(&Value::Null);
        for (key, value) in &self.spec.start_options.config {
            self.context.secrets.add_setting(key, value, &schema["properties"][key]);
        }
        let prepared = Prepared::new(&self.name, &self.spec, factory, settings_schema.clone())?;

        // Only now that the new version has loaded, and its settings are valid, is the old one stopped.
        if let Some(longest_call) = self.wait_for_older {
            let older = pause_older(&self.name, &self.guard.watch()).ok_or(RunError::Abandoned)?;
            let calls_end_by = Instant::now() + longest_call + Duration::from_secs(1);
            if !older.iter().all(|instance| instance.wait(calls_end_by)) {
                return Err(StartError::OldVersionStuck);
            }
        }
        let start_options = &self.spec.start_options;
        let _one_at_a_time =
            if start_options.isolation == Isolation::None { Some(start_options.plugin.creating.lock()) } else { None };
        self.check_wanted()?;
        let StartContext { sources, services, on_change, .. } = &*self.context;
        prepared.start(&sources.root, state_dir, self.log(), services, on_change, self.guard)
    }

    fn state_dir(&self) -> Result<Option<PathBuf>, StartError> {
        let start_options = &self.spec.start_options;
        if !start_options.host_grants.state {
            return Ok(None);
        }
        self.context
            .sources
            .state_folder(start_options.plugin.name(), &self.name)
            .map(Some)
            .map_err(StartError::StateFolder)
    }

    /// A trial leaves no trace.
    fn log(&self) -> ToolkitLog {
        let sources = &self.context.sources;
        let mut log = sources.records().map(|root| ToolkitLog::of(root, &self.name)).unwrap_or_default();
        log.root = sources.root.path().display().to_string();
        log
    }

    fn check_wanted(&self) -> Result<(), RunError> {
        if self.abandoned.is_cancelled() { Err(RunError::Abandoned) } else { Ok(()) }
    }

    /// Loads the plugin where its isolation says that it runs.
    fn open(&self, state_dir: &Option<PathBuf>) -> Result<Box<dyn Factory>, RunError> {
        let start_options = &self.spec.start_options;
        match (&start_options.plugin.code, start_options.isolation) {
            (Code::Builtin(builtin), Isolation::None) => {
                Ok(Box::new(NativeFactory::new(builtin.clone().into(), self.context.executor.clone())))
            }
            (Code::Builtin(_), isolation) => Err(RunError::BuiltinCannotBeIsolated(isolation)),
            (Code::File(file), Isolation::None) if self.context.sources.probe => {
                let marks = file.copy.cache_folder().join(PROBED).join(file.copy.hash());
                Probe { launcher: self.worker_launcher(file, None), marks }.open(|| self.open_here(file))
            }
            (Code::File(file), Isolation::None) => self.open_here(file),
            (Code::File(file), _) => {
                self.context.executor.fork_guard().note_threads();
                let launcher = self.worker_launcher(file, state_dir.clone());
                Ok(Box::new(WorkerFactory::open(launcher, Arc::clone(&self.context.on_change))?))
            }
        }
    }

    fn open_here(&self, file: &PluginFile) -> Result<Box<dyn Factory>, RunError> {
        file.copy.keep_while_mapped();
        let plugin = open_plugin(&file.library, self.spec.start_options.plugin.name(), Symbols::Private)?;
        Ok(Box::new(NativeFactory::new(plugin, self.context.executor.clone())))
    }

    fn worker_launcher(&self, file: &PluginFile, state_dir: Option<PathBuf>) -> WorkerLauncher {
        let start_options = &self.spec.start_options;
        let code = file.copy.folder().to_owned();
        let cache = file.copy.cache_folder().to_owned();
        let protected = Arc::clone(&self.protected);
        WorkerLauncher {
            program: self.context.sources.worker_program.clone(),
            library: file.library.clone(),
            plugin: start_options.plugin.name().to_owned(),
            // A worker that only tries a plugin loads it as the host will.
            symbols: if start_options.isolation == Isolation::None { Symbols::Private } else { Symbols::Global },
            is_exclusive: start_options.is_exclusive(),
            max_memory: start_options.max_memory,
            idle_timeout: start_options.idle_timeout,
            grants: self.spec.sandbox_grants(&self.name).map(|grants| Grants {
                may_lack_broker: Choices::read(&self.context.sources.root).may_lack_broker(&self.name),
                ..grants
            }),
            log: self.log(),
            places: Box::new(move || protected.places(&code, &cache, state_dir.clone())),
            load_timeout: self.spec.settings.timeout().clamp(SHORTEST_LOAD_TIMEOUT, LONGEST_LOAD_TIMEOUT),
            abandoned: self.abandoned.clone(),
            secrets: self.context.secrets.clone(),
            executor: self.context.executor.clone(),
        }
    }
}
