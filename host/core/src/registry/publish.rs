//! Replaces what calls and the app see: the catalog, the route to each of its tools, and who hears events.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use tokio::sync::watch;
use toolbay_root::Secrets;
use toolbay_schema::suggest::shorten;

use super::Changes;
use super::entry::Entries;
use super::inputs::Inputs;
use crate::call::{Recorders, RouteTable, Snapshot, Target};
use crate::events::{CALL_FINISHED, CATALOG_CHANGED, EventBus, Subscription};
use crate::executor::Executor;
use crate::model::{BesideTools, Catalog, ListVersion, State, Status, Tool};
use crate::toolkit::{Endpoint, Toolkit};

const LONGEST_LINE: usize = 2000;

/// Dropping it ends every [`Changes`].
pub(super) struct Publisher {
    routes: Arc<RouteTable>,
    /// Sent with every snapshot, whether or not the catalog differs.
    catalogs: watch::Sender<Arc<Catalog>>,
    events: Arc<EventBus>,
    secrets: Secrets,
    executor: Executor,
}

/// What the toolkits offer, and where each part leads.
#[derive(Default)]
struct Offer {
    tools: BTreeMap<String, Arc<Tool>>,
    targets: foldhash::HashMap<String, Target>,
    toolkits: Vec<BesideTools>,
    endpoints: foldhash::HashMap<String, Option<Endpoint>>,
    subscriptions: BTreeMap<String, Subscription>,
}

/// How good a toolkit's right to the name of a tool is, best first. So none takes a name from another while it runs.
#[derive(Clone, Copy, PartialEq)]
enum Claim {
    HadAtStart,
    AddedEarlier,
    AddedNow,
}

impl Claim {
    fn of(toolkit: &Toolkit, tool: &Tool, before: &Catalog) -> Self {
        if !toolkit.added_tools.contains(tool.name()) {
            Self::HadAtStart
        } else if before.tool(tool.name()).is_some_and(|listed| listed.toolkit() == tool.toolkit()) {
            Self::AddedEarlier
        } else {
            Self::AddedNow
        }
    }
}

impl Publisher {
    pub(super) fn new(
        routes: Arc<RouteTable>,
        events: Arc<EventBus>,
        secrets: Secrets,
        executor: Executor,
    ) -> (Self, Changes) {
        let (catalogs, receiver) = watch::channel(Arc::default());
        (Self { routes, catalogs, events, secrets, executor }, Changes::new(receiver, None))
    }

    pub(super) fn publish(&self, inputs: &Inputs, entries: &Entries) {
        let mut toolkits: Vec<(Status, Option<&Toolkit>)> = Vec::new();
        toolkits.extend(inputs.plugins.failures.iter().map(|status| (status.clone(), None)));
        for entry in entries.values() {
            if let Some(mut status) = entry.status.clone() {
                if entry.toolkit.is_some() {
                    status.diagnostics.clear();
                }
                toolkits.push((status, entry.toolkit.as_ref()));
            }
        }
        // A clash must not depend on what was loaded first: built-in, then placed, then installed toolkits win, each by name.
        toolkits.sort_by_cached_key(|(status, _)| (status.path.is_some(), status.installed, status.name.clone()));

        let before = self.routes.catalog();
        let mut offer = Offer::default();
        for claim in [Claim::HadAtStart, Claim::AddedEarlier, Claim::AddedNow] {
            for (status, toolkit) in &mut toolkits {
                if let Some(toolkit) = toolkit {
                    self.add_tools(toolkit, |tool| Claim::of(toolkit, tool, &before) == claim, status, &mut offer);
                }
            }
        }
        let mut statuses = Vec::new();
        for (mut status, toolkit) in toolkits {
            if let Some(toolkit) = toolkit {
                status.diagnostics.splice(..0, toolkit.diagnostics.iter().cloned());
                add_the_rest(toolkit, &status, &self.executor, &mut offer);
            }
            for line in status.cause.iter_mut().chain(&mut status.diagnostics) {
                self.secrets.hide(line);
                *line = shorten(&line.replace(char::is_control, " "), LONGEST_LINE);
            }
            statuses.push(status);
        }
        statuses.sort_by(|a, b| a.name.cmp(&b.name));

        let tools = offer.tools.into_values().collect();
        let catalog = Arc::new(Catalog::new(tools, statuses, offer.toolkits, inputs.settings_fault.clone()));
        let is_down = |name: &str| {
            catalog.status(name).is_some_and(|status| matches!(status.state, State::Failed | State::Unconfigured))
        };
        self.events.subscribe(offer.subscriptions, is_down);
        let events = self.events.is_heard(CALL_FINISHED).then(|| Arc::clone(&self.events));
        let has_recorders = inputs.audit.is_some() || events.is_some();
        self.routes.replace(Snapshot {
            catalog: Arc::clone(&catalog),
            targets: offer.targets,
            endpoints: offer.endpoints,
            awaited_servers: awaited_servers(entries),
            executor: self.executor.clone(),
            recorders: has_recorders.then(|| Arc::new(Recorders { audit: inputs.audit.clone(), events })),
            is_shut_down: false,
        });
        log_changes(&self.events.root, &before, &catalog, inputs.is_a_trial());
        // Lists of resources do not count: they may change whenever a listener says so, and it would hear itself.
        let has_changed = || before.tools != catalog.tools || before.statuses != catalog.statuses;
        if self.events.is_heard(CATALOG_CHANGED) && has_changed() {
            let data = json!({"added": only_in(&catalog, &before), "removed": only_in(&before, &catalog)});
            self.events.emit(CATALOG_CHANGED, data);
        }
        self.catalogs.send_replace(catalog);
    }

    /// Leaves nothing to list or to call.
    pub(super) fn shut_down(self) {
        self.events.subscribe(BTreeMap::new(), |_| false);
        self.routes.replace(Snapshot { is_shut_down: true, ..Snapshot::default() });
    }

    fn add_tools(&self, toolkit: &Toolkit, is_due: impl Fn(&Tool) -> bool, status: &mut Status, offer: &mut Offer) {
        for (index, tool) in toolkit.tools.iter().enumerate().filter(|(_, tool)| is_due(tool)) {
            let name = tool.name();
            if let Some(taken) = offer.tools.get(name) {
                let winner = taken.toolkit();
                let loser = &status.name;
                status.findings.clashes.push((name.to_owned(), winner.to_owned()));
                status.diagnostics.push(format!(
                    "the tool `{name}` is left out: both `{winner}` and `{loser}` offer it; set a `prefix` under [toolkits.{loser}]"
                ));
                continue;
            }
            let target = match toolkit.routes() {
                Some(routes) => Target::Route(Arc::clone(&routes[index])),
                None => {
                    Target::Restarting { timeout: toolkit.spec.settings.timeout(), executor: self.executor.clone() }
                }
            };
            offer.targets.insert(name.to_owned(), target);
            offer.tools.insert(name.to_owned(), Arc::clone(tool));
            status.tools.push(name.to_owned());
        }
    }
}

fn awaited_servers(entries: &Entries) -> Vec<String> {
    let mut names = Vec::new();
    for (name, entry) in entries {
        if entry.toolkit.is_none()
            && entry.starting.as_ref().is_some_and(|start| start.spec.start_options.mounts_a_server())
        {
            names.push(name.clone());
        }
    }
    names
}

/// Adds what `toolkit` has beside tools. `status` has those of its tools that are offered.
fn add_the_rest(toolkit: &Toolkit, status: &Status, executor: &Executor, offer: &mut Offer) {
    let name = &status.name;
    let features = &toolkit.features;
    let version = |prefix: &str| ListVersion { definitions: toolkit.version, prefix: prefix.to_owned() };
    let resources = features.resources.then(|| version(""));
    let prompts = features.prompts.then(|| version(&toolkit.spec.settings.prefix));
    let has_lists = resources.is_some() || prompts.is_some();
    if has_lists {
        offer.endpoints.insert(name.clone(), toolkit.endpoint(executor));
    }
    let text = toolkit.instructions.as_deref().unwrap_or_default().trim();
    let instructions = (!text.is_empty() && (has_lists || !status.tools.is_empty())).then(|| text.to_owned());
    if has_lists || instructions.is_some() {
        offer.toolkits.push(BesideTools { name: name.clone(), instructions, resources, prompts });
    }
    if !features.events.is_empty() {
        let granted = toolkit.spec.start_options.host_grants.events.clone();
        let subscription =
            Subscription { declared: features.events.clone(), granted, endpoint: toolkit.endpoint(executor) };
        offer.subscriptions.insert(name.clone(), subscription);
    }
}

/// The names of the tools that `catalog` has and `other` lacks.
fn only_in<'a>(catalog: &'a Catalog, other: &Catalog) -> Vec<&'a str> {
    catalog.tools().iter().map(|tool| tool.name()).filter(|name| other.tool(name).is_none()).collect()
}

fn log_changes(root: &str, before: &Catalog, now: &Catalog, is_a_trial: bool) {
    if let Some(fault) = now.settings_fault()
        && before.settings_fault() != Some(fault)
    {
        tracing::warn!(root, "{fault}; the last good settings stay in force");
    }
    for status in now.statuses().iter().filter(|status| !named(before, &status.name).contains(status)) {
        let toolkit = status.name.as_str();
        let state = status.state;
        let cause = status.cause.as_deref().unwrap_or_default();
        match state {
            // An install mends what it can, and reports the rest itself.
            State::Failed if is_a_trial => {}
            State::Failed | State::Parked => tracing::warn!(root, toolkit, "{state}: {cause}"),
            State::Stale => tracing::warn!(root, toolkit, "the last good version still serves: {cause}"),
            _ => tracing::info!(root, toolkit, version = status.version, cause = status.cause, "{state}"),
        }
        for line in &status.diagnostics {
            tracing::warn!(root, toolkit, "{line}");
        }
    }
    for old in before.statuses() {
        if named(now, &old.name).is_empty() {
            tracing::info!(root, toolkit = old.name, "removed");
        }
    }
}

/// A catalog's statuses are in the order of their names. Two files that are no plugins may have the same.
fn named<'a>(catalog: &'a Catalog, name: &str) -> &'a [Status] {
    let statuses = catalog.statuses();
    let rest = &statuses[statuses.partition_point(|status| status.name.as_str() < name)..];
    &rest[..rest.partition_point(|status| status.name == name)]
}
