//! Applies plans, and the outcomes of their starts. All of it is quick: no plugin's code runs here.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::entry::{Attempt, Entries, Entry, FailedAttempt, siblings};
use super::inputs::Inputs;
use super::launch::{Launcher, Outcome, Start};
use super::plan::{Action, Condition, Decision, plan};
use super::plugins::Plugins;
use super::publish::Publisher;
use super::{parked, status};
use crate::model::{self, Error};
use crate::runner::{StopGuard, StopSignal};
use crate::toolkit::{Instance, Spec, StartError, Toolkit};

/// The longest that an exclusive toolkit waits for the calls of its old version, whatever their timeout.
const LONGEST_WAIT_FOR_CALLS: Duration = Duration::from_secs(3600);

pub(super) struct State {
    pub(super) inputs: Inputs,
    entries: Entries,
    plugins: Plugins,
    /// Every start that has not stopped yet, whether it is under way, serves, or only ends its calls.
    unstopped: Vec<Unstopped>,
    launcher: Arc<Launcher>,
    publisher: Publisher,
}

struct Unstopped {
    toolkit: String,
    plugin: String,
    signal: StopSignal,
}

impl State {
    pub(super) fn new(plugins: Plugins, launcher: Launcher, publisher: Publisher) -> Self {
        let launcher = Arc::new(launcher);
        Self { inputs: Inputs::default(), entries: Entries::new(), plugins, unstopped: Vec::new(), launcher, publisher }
    }

    pub(super) fn read_settings(&mut self) -> Result<(), Error> {
        self.inputs.read_settings(&self.launcher.sources, &self.launcher.secrets)
    }

    pub(super) fn read_plugins(&mut self) {
        self.inputs.read_plugins(&self.launcher.sources, &mut self.plugins);
    }

    /// Plans, does all that needs no start, and publishes. The caller must run the starts that it returns.
    #[must_use]
    pub(super) fn update(&mut self) -> Vec<Start> {
        let mut starts = Vec::new();
        let mut must_plan = true;
        while must_plan {
            must_plan = false;
            for (name, decision) in plan(&self.inputs, &self.entries) {
                must_plan |= self.apply(&name, &decision, &mut starts) == Applied::ChangedPlan;
            }
        }
        self.publisher.publish(&self.inputs, &self.entries);
        self.unstopped.retain(|instance| !instance.signal.is_stopped());
        // Until then, an old version may still hold its copy.
        if self.starting().is_empty() {
            self.plugins.prune();
        }
        starts
    }

    fn apply(&mut self, name: &str, decision: &Decision, starts: &mut Vec<Start>) -> Applied {
        let entry = self.entries.entry(name.to_owned()).or_default();
        entry.is_handing_over = decision.action == Action::HandOver;
        if !matches!(decision.condition, Condition::Failed | Condition::Unconfigured) {
            entry.failure = None;
        }
        if decision.action != Action::Wait {
            entry.starting = None;
        }

        match (decision.action, &decision.wanted) {
            (Action::Start, Some(wanted)) => starts.push(self.begin(name, wanted.clone(), false)),
            (Action::Reconfigure, Some(wanted)) => {
                reconfigure(name, entry, wanted, &self.launcher);
                return Applied::ChangedPlan;
            }
            (Action::Restore, _) => return self.restore(name, starts),
            (Action::Stop, _) => {
                let was_running = entry.toolkit.take().is_some();
                if decision.condition == Condition::Removed {
                    self.entries.remove(name);
                } else {
                    self.describe(name, decision);
                }
                // A toolkit that failed beside this one may start without it.
                if was_running {
                    return Applied::ChangedPlan;
                }
            }
            (Action::Keep, _) => self.describe(name, decision),
            (Action::Wait | Action::HandOver | Action::Start | Action::Reconfigure, _) => {}
        }
        Applied::Done
    }

    fn describe(&mut self, name: &str, decision: &Decision) {
        let Some(entry) = self.entries.get_mut(name) else { return };
        let mut status = status::describe(name, decision, entry);
        if let Some(cause) = parked::cause(&self.launcher.sources.root, name, entry)
            && status.state == model::State::Ready
        {
            status.state = model::State::Parked;
            status.cause = Some(cause);
        }
        entry.status = Some(status);
    }

    fn begin(&mut self, name: &str, spec: Spec, is_restore: bool) -> Start {
        let siblings = siblings(&self.entries, name, &spec.recipe);
        let entry = self.entries.entry(name.to_owned()).or_default();
        let old = entry.toolkit.as_ref().map(|toolkit| &toolkit.spec);
        let mut exclusive = None;
        if spec.recipe.is_exclusive() || old.is_some_and(|old| old.recipe.is_exclusive()) {
            exclusive = Some(old.unwrap_or(&spec).settings.timeout().min(LONGEST_WAIT_FOR_CALLS));
        }

        let stop = StopGuard::default();
        let plugin = spec.recipe.plugin.name().to_owned();
        self.unstopped.push(Unstopped { toolkit: name.to_owned(), plugin, signal: stop.signal() });
        let abandoned = CancellationToken::new();
        let wanted = abandoned.clone().drop_guard();
        entry.starting = Some(Attempt { spec: spec.clone(), is_restore, siblings, stopped: stop.signal(), wanted });
        let audit_file = self.inputs.settings.audit.clone();
        Start {
            name: name.to_owned(),
            spec,
            exclusive,
            audit_file,
            launcher: Arc::clone(&self.launcher),
            abandoned,
            stop,
        }
    }

    fn restore(&mut self, name: &str, starts: &mut Vec<Start>) -> Applied {
        let Some(entry) = self.entries.get_mut(name) else { return Applied::Done };
        let Some(paused) = &entry.toolkit else { return Applied::Done };
        let spec = paused.spec.clone();
        // If it is stuck in a call, it never stopped, and can simply serve again.
        if let Some(instance) = paused.instance() {
            entry.toolkit = Toolkit::new(name, instance, spec, None, &self.launcher.executor).ok();
            return Applied::ChangedPlan;
        }
        starts.push(self.begin(name, spec, true));
        Applied::Done
    }

    /// Notes how a start ended. Call [`update`](Self::update) afterwards.
    pub(super) fn finish(&mut self, outcome: Outcome) {
        let name = outcome.name.as_str();
        let Some(entry) = self.entries.get_mut(name) else { return };
        let Some(attempt) = entry.starting.take_if(|attempt| attempt.stopped == outcome.stopped) else { return };
        attempt.wanted.disarm();
        if outcome.settings_schema.is_some() {
            entry.settings_schema = outcome.settings_schema;
        }
        let installed =
            outcome.result.and_then(|instance| install(name, entry, instance, &attempt.spec, &self.launcher));
        let Err(error) = installed else { return };
        if attempt.is_restore {
            let cause = self.launcher.secrets.hidden(error.to_string());
            tracing::warn!(toolkit = name, "the old version did not start again: {cause}");
            entry.toolkit = None;
        } else {
            entry.failure = Some(FailedAttempt { spec: attempt.spec, siblings: attempt.siblings, error });
        }
    }

    /// See [`MakeRoom`](super::launch::MakeRoom). Calls of what is paused wait until it is replaced or restored.
    pub(super) fn make_room(&mut self, name: &str, start: &StopSignal) -> Option<Vec<StopSignal>> {
        let attempt = self.entries.get(name)?.starting.as_ref().filter(|attempt| attempt.stopped == *start)?;
        let plugin = attempt.spec.recipe.plugin.name().to_owned();
        for (other, entry) in &mut self.entries {
            let Some(toolkit) = &mut entry.toolkit else { continue };
            if other == name || (entry.is_handing_over && toolkit.spec.recipe.plugin.name() == plugin) {
                toolkit.pause();
            }
        }
        self.publisher.publish(&self.inputs, &self.entries);

        // Its own older versions must go, and so must any toolkit of its plugin that is on its way out.
        let is_in_use =
            |entry: &Entry| entry.starting.is_some() || entry.toolkit.as_ref().is_some_and(|one| !one.is_paused());
        let is_on_its_way_out = |toolkit: &str| !self.entries.get(toolkit).is_some_and(is_in_use);
        let others = self.unstopped.iter().filter(|other| other.signal != *start);
        let older = others
            .filter(|other| other.toolkit == name || (other.plugin == plugin && is_on_its_way_out(&other.toolkit)));
        Some(older.map(|other| other.signal.clone()).collect())
    }

    /// The names of the toolkits whose start is under way.
    pub(super) fn starting(&self) -> Vec<String> {
        self.entries.iter().filter(|(_, entry)| entry.starting.is_some()).map(|(name, _)| name.clone()).collect()
    }

    /// Lets go of every toolkit. Returns the means to wait until they have stopped.
    pub(super) fn shut_down(self) -> Vec<StopSignal> {
        self.publisher.shut_down();
        self.unstopped.into_iter().map(|instance| instance.signal).collect()
    }
}

#[derive(PartialEq)]
enum Applied {
    Done,
    /// What came of it is an input of the plan, which must be made again.
    ChangedPlan,
}

fn reconfigure(name: &str, entry: &mut Entry, wanted: &Spec, launcher: &Launcher) {
    let Some(toolkit) = &mut entry.toolkit else { return };
    // A file that was only touched changes nothing, so the toolkit keeps its cache.
    if toolkit.spec.settings.means_the_same(&wanted.settings) {
        toolkit.spec = wanted.clone();
        return;
    }
    if let Some(instance) = toolkit.instance()
        && let Err(error) = install(name, entry, instance, wanted, launcher)
    {
        entry.failure = Some(FailedAttempt { spec: wanted.clone(), siblings: Vec::new(), error });
    }
}

/// On an error, the entry's toolkit stays as it is.
fn install(
    name: &str,
    entry: &mut Entry,
    instance: Arc<Instance>,
    spec: &Spec,
    launcher: &Launcher,
) -> Result<(), StartError> {
    entry.toolkit = Some(Toolkit::new(name, instance, spec.clone(), entry.toolkit.as_ref(), &launcher.executor)?);
    Ok(())
}
