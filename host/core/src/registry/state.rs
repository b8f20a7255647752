//! Applies plans, and the outcomes of their starts. All of it is quick: no plugin's code runs here.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use toolbay_root::Error;

use super::entry::{Entries, Entry, FailedStart, PendingStart, siblings};
use super::inputs::Inputs;
use super::plan::{Action, Condition, ToolkitPlan, plan_all};
use super::plugins::Plugins;
use super::protected::ProtectedPaths;
use super::publish::Publisher;
use super::start::{Start, StartContext, StartResult};
use super::{parked, status};
use crate::model::{self};
use crate::runner::{AliveGuard, AliveWatch};
use crate::toolkit::{Instance, Spec, StartError, Toolkit};

/// The longest that an exclusive toolkit waits for the calls of its old version, whatever their timeout.
const LONGEST_WAIT_FOR_CALLS: Duration = Duration::from_secs(3600);

pub(super) struct State {
    pub(super) inputs: Inputs,
    entries: Entries,
    plugins: Plugins,
    /// Every instance that has not stopped yet, whether it is under way, serves, or only ends its calls.
    alive: Vec<AliveInstance>,
    context: Arc<StartContext>,
    protected: Arc<ProtectedPaths>,
    publisher: Publisher,
}

struct AliveInstance {
    toolkit: String,
    plugin: String,
    watch: AliveWatch,
    /// Set while it is an exclusive start that has made nothing yet, and so can hold nothing.
    awaits_its_turn: bool,
}

impl State {
    pub(super) fn new(plugins: Plugins, context: StartContext, publisher: Publisher) -> Self {
        let context = Arc::new(context);
        let protected = ProtectedPaths::new(Arc::clone(&context.sources), None);
        let inputs = Inputs::default();
        Self { inputs, entries: Entries::new(), plugins, alive: Vec::new(), context, protected, publisher }
    }

    pub(super) fn read_settings(&mut self) -> Result<(), Error> {
        self.inputs.read_settings(&self.context.sources, &self.context.secrets)
    }

    pub(super) fn read_plugins(&mut self) {
        self.inputs.read_plugins(&self.context.sources, &mut self.plugins);
        self.protected = ProtectedPaths::new(Arc::clone(&self.context.sources), self.inputs.settings.audit.clone());
        for entry in self.entries.values_mut() {
            entry.parked_elsewhere.take();
            entry.failure.take_if(|failure| failure.error.is_worth_retrying());
        }
    }

    /// Plans, does all that needs no start, and publishes. The caller must run the starts that it returns.
    #[must_use]
    pub(super) fn update(&mut self) -> Vec<Start> {
        for (name, entry) in &mut self.entries {
            take_up_new_definitions(name, entry, &self.context);
        }
        let mut starts = Vec::new();
        let mut must_plan = true;
        while must_plan {
            must_plan = false;
            for (name, plan) in plan_all(&self.inputs, &self.entries) {
                must_plan |= self.apply(&name, &plan, &mut starts) == Applied::ChangedPlan;
            }
        }
        self.publisher.publish(&self.inputs, &self.entries);
        self.alive.retain(|instance| !instance.watch.is_stopped());
        // While a start is under way, the version that it replaces still holds its private copy.
        if self.starting().is_empty() {
            self.plugins.prune();
        }
        starts
    }

    fn apply(&mut self, name: &str, plan: &ToolkitPlan, starts: &mut Vec<Start>) -> Applied {
        let entry = self.entries.entry(name.to_owned()).or_default();
        entry.is_handing_over = plan.action == Action::HandOver;
        if !matches!(plan.condition, Condition::Failed | Condition::Unconfigured) {
            entry.failure = None;
        }
        if plan.action != Action::Wait {
            entry.starting = None;
        }

        match (plan.action, &plan.wanted) {
            (Action::Start, Some(wanted)) => {
                // Knowing this before any start runs lets a rename see that the old name is out of use.
                let instance = entry.toolkit.as_ref().and_then(Toolkit::instance);
                if let Some(error) = instance.and_then(|instance| instance.would_refuse(name, wanted)) {
                    entry.failure = Some(FailedStart::alone(wanted, error));
                    return Applied::ChangedPlan;
                }
                starts.push(self.begin(name, wanted.clone(), false));
            }
            (Action::Reconfigure, Some(wanted)) => {
                reconfigure(name, entry, wanted, &self.context);
                return Applied::ChangedPlan;
            }
            (Action::Restore, _) => return self.restore(name, starts),
            (Action::Stop, _) => {
                let was_running = entry.toolkit.take().is_some();
                if plan.condition == Condition::Removed {
                    self.entries.remove(name);
                } else {
                    self.describe(name, plan);
                }
                // A toolkit that failed beside this one may start without it.
                if was_running {
                    return Applied::ChangedPlan;
                }
            }
            (Action::Keep, _) => self.describe(name, plan),
            (Action::Wait | Action::HandOver | Action::Start | Action::Reconfigure, _) => {}
        }
        Applied::Done
    }

    fn describe(&mut self, name: &str, plan: &ToolkitPlan) {
        let Some(entry) = self.entries.get_mut(name) else { return };
        let mut status = status::describe(name, plan, entry);
        if let Some(cause) = parked::cause(&self.context.sources.root, name, entry)
            && status.state == model::State::Ready
        {
            status.state = model::State::Parked;
            status.cause = Some(cause);
        }
        entry.status = Some(status);
    }

    fn begin(&mut self, name: &str, spec: Spec, is_restore: bool) -> Start {
        let siblings = siblings(&self.entries, name, &spec.start_options);
        let entry = self.entries.entry(name.to_owned()).or_default();
        let old = entry.toolkit.as_ref().map(|toolkit| &toolkit.spec);
        let mut wait_for_older = None;
        if spec.start_options.is_exclusive() || old.is_some_and(|old| old.start_options.is_exclusive()) {
            wait_for_older = Some(old.unwrap_or(&spec).settings.timeout().min(LONGEST_WAIT_FOR_CALLS));
        }

        let guard = AliveGuard::default();
        let plugin = spec.start_options.plugin.name().to_owned();
        self.alive.push(AliveInstance {
            toolkit: name.to_owned(),
            plugin,
            watch: guard.watch(),
            awaits_its_turn: wait_for_older.is_some(),
        });
        let abandoned = CancellationToken::new();
        let abandon_on_drop = abandoned.clone().drop_guard();
        entry.starting = Some(Box::new(PendingStart {
            spec: spec.clone(),
            is_restore,
            siblings,
            stopped: guard.watch(),
            abandon_on_drop,
        }));
        Start {
            name: name.to_owned(),
            spec,
            wait_for_older,
            protected: Arc::clone(&self.protected),
            context: Arc::clone(&self.context),
            abandoned,
            guard,
        }
    }

    fn restore(&mut self, name: &str, starts: &mut Vec<Start>) -> Applied {
        let Some(entry) = self.entries.get_mut(name) else { return Applied::Done };
        let Some(paused) = &entry.toolkit else { return Applied::Done };
        let spec = paused.spec.clone();
        // If it is stuck in a call, it never stopped, and can simply serve again.
        if let Some(instance) = paused.instance() {
            let StartContext { executor, sources, .. } = &*self.context;
            entry.toolkit = Toolkit::new(name, instance, spec, None, executor, sources.records()).ok();
            return Applied::ChangedPlan;
        }
        starts.push(self.begin(name, spec, true));
        Applied::Done
    }

    /// Notes how a start ended. Call [`update`](Self::update) afterwards.
    pub(super) fn finish(&mut self, outcome: StartResult) {
        let name = outcome.name.as_str();
        let Some(pending) = self.entries.get(name).and_then(|entry| entry.starting.as_ref()) else { return };
        // One that started just before this did was not running yet when the plan was made.
        let mut siblings = siblings(&self.entries, name, &pending.spec.start_options);
        let Some(entry) = self.entries.get_mut(name) else { return };
        let Some(pending) = entry.starting.take_if(|pending| pending.stopped == outcome.stopped) else { return };
        pending.abandon_on_drop.disarm();
        if outcome.settings_schema.is_some() {
            entry.settings_schema = outcome.settings_schema;
        }
        let installed =
            outcome.result.and_then(|instance| install(name, entry, instance, &pending.spec, &self.context));
        let Err(error) = installed else { return };
        if pending.is_restore {
            let cause = self.context.secrets.hidden(error.to_string());
            let root = self.context.sources.root.path().display();
            tracing::warn!(%root, toolkit = name, "the old version did not start again: {cause}");
            entry.toolkit = None;
        } else {
            siblings.extend(pending.siblings);
            entry.failure = Some(Box::new(FailedStart { spec: pending.spec, siblings, error }));
        }
    }

    /// See [`PauseOlder`](super::start::PauseOlder). Calls of what is paused wait until it is replaced or restored.
    pub(super) fn pause_older(&mut self, name: &str, start: &AliveWatch) -> Option<Vec<AliveWatch>> {
        let pending = self.entries.get(name)?.starting.as_ref().filter(|pending| pending.stopped == *start)?;
        let plugin = pending.spec.start_options.plugin.name().to_owned();
        for (other, entry) in &mut self.entries {
            let Some(toolkit) = &mut entry.toolkit else { continue };
            if other == name || (entry.is_handing_over && toolkit.spec.start_options.plugin.name() == plugin) {
                toolkit.pause();
            }
        }
        self.publisher.publish(&self.inputs, &self.entries);

        let mut older = Vec::new();
        for instance in &mut self.alive {
            if instance.watch == *start {
                instance.awaits_its_turn = false;
                continue;
            }
            // Its own older versions must stop, and so must any toolkit of its plugin that is on its way out.
            let is_on_its_way_out = !self.entries.get(&instance.toolkit).is_some_and(Entry::serves_or_starts);
            let must_stop = instance.toolkit == name || (instance.plugin == plugin && is_on_its_way_out);
            if must_stop && !instance.awaits_its_turn {
                older.push(instance.watch.clone());
            }
        }
        Some(older)
    }

    /// The names of the plugins of which a start is under way.
    pub(super) fn starting(&self) -> Vec<String> {
        let pending = self.entries.values().filter_map(|entry| entry.starting.as_ref());
        pending.map(|start| start.spec.start_options.plugin.name().to_owned()).collect()
    }

    /// Lets go of every toolkit. Returns the means to wait until they have stopped.
    pub(super) fn shut_down(self) -> Vec<AliveWatch> {
        self.publisher.shut_down();
        self.alive.into_iter().map(|instance| instance.watch).collect()
    }
}

#[derive(PartialEq)]
enum Applied {
    Done,
    /// What came of it is an input of the plan, which must be made again.
    ChangedPlan,
}

fn reconfigure(name: &str, entry: &mut Entry, wanted: &Spec, context: &StartContext) {
    let Some(toolkit) = &mut entry.toolkit else { return };
    // A file that was only touched changes nothing, so the toolkit keeps its cache.
    if toolkit.spec.settings.means_the_same(&wanted.settings) {
        toolkit.spec = wanted.clone();
        return;
    }
    if let Some(instance) = toolkit.instance()
        && let Err(error) = install(name, entry, instance, wanted, context)
    {
        entry.failure = Some(FailedStart::alone(wanted, error));
    }
}

fn take_up_new_definitions(name: &str, entry: &mut Entry, context: &StartContext) {
    let Some(toolkit) = entry.toolkit.as_ref().filter(|toolkit| toolkit.is_outdated()) else { return };
    let spec = toolkit.spec.clone();
    if let Some(instance) = toolkit.instance()
        && let Err(error) = install(name, entry, instance, &spec, context)
    {
        let cause = context.secrets.hidden(error.to_string());
        tracing::warn!(root = %context.sources.root.path().display(), toolkit = name, "its tools stay as they were: {cause}");
    }
}

/// On an error, the entry's toolkit stays as it is.
fn install(
    name: &str,
    entry: &mut Entry,
    instance: Arc<Instance>,
    spec: &Spec,
    context: &StartContext,
) -> Result<(), StartError> {
    let before = entry.toolkit.as_ref();
    let records = context.sources.records();
    entry.toolkit = Some(Toolkit::new(name, instance, spec.clone(), before, &context.executor, records)?);
    Ok(())
}
