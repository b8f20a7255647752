//! The steps of a reload. The lock is held to read, plan and publish, and never while a plugin's code runs.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolbay_abi::{Builtin, ToolDefinition};
use toolbay_root::{Error, Root};
use toolbay_schema::suggest::hint;
use toolbay_system::locks::{Condvar, Mutex};

use super::adjustments::Adjustment;
use super::peek::peek_at_plugin;
use super::plugins::Plugins;
use super::publish::Publisher;
use super::sources::NO_NAME;
use super::start::{Start, StartContext, StartResult};
use super::state::State;
use super::{Changes, Sources, parallel};
use crate::call::RouteTable;
use crate::events::EventBus;
use crate::executor::plugin_thread;
use crate::load::Copies;
use crate::model::{self, ViewRules};
use crate::runner::AliveWatch;
use crate::service::HostServices;

/// How long a shutdown waits for the calls that it has cancelled.
const CANCELLED_CALLS_END_WITHIN: Duration = Duration::from_millis(500);

pub(crate) struct Registry {
    /// `None` once it is shut down.
    state: Mutex<Option<State>>,
    start_ended: Condvar,
    changes: Changes,
    routes: Arc<RouteTable>,
    sources: Arc<Sources>,
    /// Held from an adjustment until it has been kept or undone.
    adjusting: Mutex<()>,
}

/// A reload that has been planned.
struct Reload {
    settings_read: Result<(), Error>,
    starts: Vec<Start>,
    /// The plugins of all starts that are under way, its own and those of other reloads.
    awaited: Vec<String>,
}

fn read_and_update(state: &mut State) -> Reload {
    let settings_read = state.read_settings();
    plan_with(state, settings_read)
}

fn plan_with(state: &mut State, settings_read: Result<(), Error>) -> Reload {
    state.read_plugins();
    let starts = state.update();
    Reload { settings_read, starts, awaited: state.starting() }
}

impl Registry {
    /// It has loaded nothing yet.
    pub(crate) fn new(
        sources: Arc<Sources>,
        builtins: Vec<Builtin>,
        copies: Copies,
        routes: Arc<RouteTable>,
        events: Arc<EventBus>,
        services: HostServices,
    ) -> Arc<Self> {
        Arc::new_cyclic(|registry: &Weak<Self>| {
            let registry = registry.clone();
            let on_change = Arc::new(move || {
                if let Some(registry) = registry.upgrade() {
                    registry.plan_again(Vec::new());
                }
            });
            let secrets = services.secrets.clone();
            let executor = services.executor.clone();
            let (publisher, changes) = Publisher::new(Arc::clone(&routes), events, secrets.clone(), executor.clone());
            let context = StartContext { sources: Arc::clone(&sources), secrets, executor, services, on_change };
            let state = Mutex::new(Some(State::new(Plugins::new(builtins, copies), context, publisher)));
            Self { state, start_ended: Condvar::new(), changes, routes, sources, adjusting: Mutex::new(()) }
        })
    }

    /// The first load, which bad settings stop. Returns when every toolkit has started or failed, but waits for
    /// mounted servers only as long as `wait_for_servers`.
    pub(crate) fn load(self: &Arc<Self>, wait_for_servers: Option<Duration>) -> Result<(), Error> {
        self.with_state(State::read_settings)??;
        let reload = self.with_state(|state| plan_with(state, Ok(())))?;
        let Some(limit) = wait_for_servers else { return self.finish(reload) };
        let (servers, others) = reload.starts.into_iter().partition(|start| start.spec.start_options.mounts_a_server());
        let until = Instant::now() + limit;
        self.run_in_background(servers);
        self.run(others);
        let is_unfinished = |state: &Option<State>| state.as_ref().is_some_and(|state| !state.starting().is_empty());
        drop(self.start_ended.wait_while_until(self.state.lock(), is_unfinished, until));
        Ok(())
    }

    /// A later load, in which bad settings leave the last good ones in force. Returns when the catalog shows
    /// the files as they are now, even if another reload began some of the starts.
    pub(crate) fn reload(self: &Arc<Self>) -> Result<(), Error> {
        self.finish(self.with_state(read_and_update)?)
    }

    fn finish(self: &Arc<Self>, reload: Reload) -> Result<(), Error> {
        self.run(reload.starts);
        self.wait_for(&reload.awaited);
        reload.settings_read
    }

    /// The same, without waiting for any start. A fault is logged, and shown in the catalog.
    pub(crate) fn reload_in_background(self: &Arc<Self>) {
        if let Ok(reload) = self.with_state(read_and_update) {
            self.run_in_background(reload.starts);
        }
    }

    /// Waits until no toolkit of these plugins is starting.
    fn wait_for(&self, plugins: &[String]) {
        let is_unfinished = |state: &State| state.starting().iter().any(|name| plugins.contains(name));
        drop(self.start_ended.wait_while(self.state.lock(), |state| state.as_ref().is_some_and(is_unfinished)));
    }

    fn run(self: &Arc<Self>, starts: Vec<Start>) {
        let pause_older = |name: &str, start: &AliveWatch| match self.state.lock().as_mut() {
            Some(state) => state.pause_older(name, start),
            None => None,
        };
        parallel::run_all(starts, |start| start.run(&pause_older), |outcomes| self.plan_again(outcomes));
    }

    fn run_in_background(self: &Arc<Self>, starts: Vec<Start>) {
        if starts.is_empty() {
            return;
        }
        let (sender, receiver) = std::sync::mpsc::channel();
        let registry = Arc::clone(self);
        let _ = plugin_thread("toolbay-reload").spawn(move || registry.run(receiver.recv().unwrap_or_default()));
        // If the system refuses a thread, they must still run: a reload may be waiting for them.
        if let Err(unsent) = sender.send(starts) {
            self.run(unsent.0);
        }
    }

    /// Plans again from the same inputs, with these `outcomes`: a failed update may call for the old version.
    fn plan_again(self: &Arc<Self>, outcomes: Vec<StartResult>) {
        let starts = self.with_state(|state| {
            for outcome in outcomes {
                state.finish(outcome);
            }
            state.update()
        });
        self.run_in_background(starts.unwrap_or_default());
    }

    /// Whatever `change` does, those who wait for a start then look again.
    fn with_state<T>(&self, change: impl FnOnce(&mut State) -> T) -> Result<T, Error> {
        let changed = change(self.state.lock().as_mut().ok_or(Error::ShutDown)?);
        self.start_ended.notify_all();
        Ok(changed)
    }

    pub(crate) fn settings_section(&self, name: &str, schema: Value, root: &Root) -> Result<Value, Error> {
        self.with_state(|state| match state.inputs.settings.sections.get(name) {
            Some(section) => section.check(schema, root),
            None => Ok(json!({})),
        })?
    }

    /// Changes the toolkit `name`, and waits until that is in force. If it then does not run, the change is undone.
    pub(crate) fn adjust(self: &Arc<Self>, name: &str, adjustment: Adjustment) -> Result<(), Error> {
        let _one_at_a_time = self.adjusting.lock();
        let refused = |cause: String| Error::toolkit(name, cause);
        let catalog = self.routes.catalog();
        if catalog.status(name).is_none() && !matches!(adjustment, Adjustment::Configure(_)) {
            let known = catalog.statuses().iter().map(|status| status.name.as_str());
            return Err(refused(format!("there is none of that name; {}", hint(name, known))));
        }
        if !ToolDefinition::is_valid_name(name) && matches!(adjustment, Adjustment::Configure(_)) {
            return Err(refused(NO_NAME.to_owned()));
        }
        let is_reset = matches!(adjustment, Adjustment::Reset);
        let before = self.with_state(|state| state.inputs.adjustments.clone())?;
        self.with_state(|state| state.inputs.adjustments.add(name, adjustment))?;
        self.reload_past_faults()?;

        let catalog = self.routes.catalog();
        let works = |state| matches!(state, model::State::Ready | model::State::Disabled);
        let Some(status) = catalog.status(name).filter(|status| !is_reset && !works(status.state)) else {
            return Ok(());
        };
        self.with_state(|state| state.inputs.adjustments = before)?;
        self.reload_past_faults()?;
        Err(refused(status.cause.clone().unwrap_or_default()))
    }

    /// A fault in the settings is in the catalog and the log, and is no fault of an adjustment.
    fn reload_past_faults(self: &Arc<Self>) -> Result<(), Error> {
        let _ = self.finish(self.with_state(read_and_update)?);
        Ok(())
    }

    /// A plugin that has never been opened is loaded for this, in a sandbox that grants nothing.
    pub(crate) fn settings_schema(&self, name: &str) -> Option<Value> {
        let catalog = self.routes.catalog();
        let status = catalog.status(name)?;
        if status.findings.settings_schema.is_some() || status.state == model::State::Ready {
            return status.findings.settings_schema.clone();
        }
        let plugin_name = status.plugin.as_ref()?;
        let plugin = self.with_state(|state| Some(Arc::clone(&state.inputs.plugins.by_name.get(plugin_name)?.plugin)));
        peek_at_plugin(&self.sources.root, &*plugin.ok()??, self.sources.worker_program.clone())
    }

    pub(crate) fn subscribe(&self, view: Option<Arc<ViewRules>>) -> Changes {
        self.changes.resubscribe(view)
    }

    /// Lets go of every toolkit, and waits for those that are not stuck in a call.
    pub(crate) fn shut_down(&self) {
        let Some(state) = self.state.lock().take() else { return };
        self.start_ended.notify_all();
        let calls_end_by = Instant::now() + CANCELLED_CALLS_END_WITHIN;
        for instance in state.shut_down() {
            instance.wait(calls_end_by);
        }
    }
}
