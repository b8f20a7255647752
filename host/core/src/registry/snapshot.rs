//! What calls see: the catalog, and the route to each of its tools.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::toolkit::{Route, Toolkit};
use crate::call::audit::Audit;
use crate::settings::Secrets;
use crate::{Catalog, State, Status};
use toolbay_schema::suggest::shorten;

#[derive(Default)]
pub(crate) struct Snapshot {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) routes: foldhash::HashMap<String, Target>,
    pub(crate) audit: Option<Arc<Audit>>,
}

#[derive(Clone)]
pub(crate) enum Target {
    Route(Arc<Route>),
    /// Wait this long at most for the next snapshot.
    Restarting(Duration),
}

impl Snapshot {
    pub(super) fn new(
        toolkits: &BTreeMap<String, Toolkit>,
        mut statuses: Vec<Status>,
        settings_fault: Option<String>,
        audit: Option<Arc<Audit>>,
        secrets: &Secrets,
    ) -> Self {
        // A clash must not depend on what was loaded first: built-in, then placed, then installed toolkits win, each by name.
        statuses
            .sort_by(|a, b| (a.path.is_some(), a.installed, &a.name).cmp(&(b.path.is_some(), b.installed, &b.name)));
        let (mut routes, mut instructions) = (HashMap::<String, Arc<Route>>::new(), Vec::new());
        for status in &mut statuses {
            if let Some(toolkit) = toolkits.get(&status.name).filter(|_| status.state != State::Failed) {
                add_routes(toolkit, status, &mut routes);
                let text = toolkit
                    .instance
                    .instructions
                    .as_deref()
                    .filter(|text| !text.trim().is_empty() && !status.tools.is_empty());
                instructions.extend(text.map(|text| format!("{}: {}", status.name, text.trim())));
            }
            for line in status.cause.iter_mut().chain(&mut status.diagnostics) {
                *line = shorten(&secrets.hidden(std::mem::take(line)).replace(char::is_control, " "), 2000);
            }
        }
        statuses.sort_by(|a, b| a.name.cmp(&b.name));
        let mut tools: Vec<_> = routes.values().map(|route| Arc::clone(&route.tool)).collect();
        tools.sort_by(|a, b| a.name().cmp(b.name()));
        let instructions = (!instructions.is_empty()).then(|| instructions.join("\n\n"));
        let routes = routes.into_iter().map(|(name, route)| (name, Target::Route(route))).collect();
        Self { catalog: Arc::new(Catalog { tools, statuses, instructions, settings_fault }), routes, audit }
    }

    /// The same, with no hold on `toolkit`, and its callers waiting.
    pub(super) fn restarting(&self, toolkit: &str) -> Self {
        let pause = |(name, target): (&String, &Target)| match target {
            Target::Route(route) if route.tool.toolkit() == toolkit => {
                (name.clone(), Target::Restarting(route.timeout))
            }
            other => (name.clone(), other.clone()),
        };
        Self {
            catalog: Arc::clone(&self.catalog),
            routes: self.routes.iter().map(pause).collect(),
            audit: self.audit.clone(),
        }
    }
}

fn add_routes(toolkit: &Toolkit, status: &mut Status, routes: &mut HashMap<String, Arc<Route>>) {
    status.diagnostics.clone_from(&toolkit.diagnostics);
    for route in &toolkit.routes {
        let (tool, name) = (route.tool.name(), &status.name);
        match routes.entry(tool.to_owned()) {
            Entry::Vacant(free) => {
                free.insert(Arc::clone(route));
                status.tools.push(tool.to_owned());
            }
            Entry::Occupied(taken) => {
                let winner = taken.get().tool.toolkit();
                status.findings.clashes.push((tool.to_owned(), winner.to_owned()));
                status.diagnostics.push(format!(
                    "the tool `{tool}` is left out: both `{winner}` and `{name}` offer it; set a `prefix` under [toolkits.{name}]"
                ));
            }
        }
    }
}
