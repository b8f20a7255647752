//! What one user sees of a host.

use std::sync::Arc;

use serde::Serialize;
use toolbay_abi::message::CallContext;
use toolbay_abi::pattern::any_matches;
use toolbay_system::locks::Mutex;

use super::{Catalog, Findings, Status};

#[derive(Debug, Default)]
pub(crate) struct ViewRules {
    /// Laid over the context of each call.
    pub(crate) context: CallContext,
    /// One for each view that this one was made from, and its own last. A tool must pass them all.
    pub(crate) filters: Vec<Filter>,
    /// The host's catalog as it was last seen, and this view's part of that.
    filtered: Mutex<Option<(Arc<Catalog>, Arc<Catalog>)>>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Filter {
    pub(crate) include: Option<Vec<String>>,
    pub(crate) exclude: Vec<String>,
}

/// A clone is made to be changed, so it starts without the filtered catalog.
impl Clone for ViewRules {
    fn clone(&self) -> Self {
        Self { context: self.context.clone(), filters: self.filters.clone(), filtered: Mutex::default() }
    }
}

impl ViewRules {
    pub(crate) fn shows(&self, name: &str) -> bool {
        self.filters.iter().all(|Filter { include, exclude }| {
            include.as_ref().is_none_or(|include| any_matches(include, name)) && !any_matches(exclude, name)
        })
    }

    /// Whether every `include` has it, whatever is excluded.
    pub(crate) fn includes(&self, name: &str) -> bool {
        self.filters.iter().all(|filter| filter.include.as_ref().is_none_or(|include| any_matches(include, name)))
    }

    /// What the view sets wins, so that no call can act as another user.
    pub(crate) fn apply_to(&self, context: &mut CallContext) {
        if self.context.user.is_some() {
            context.user.clone_from(&self.context.user);
        }
        if self.context.conversation.is_some() {
            context.conversation.clone_from(&self.context.conversation);
        }
        context.values.extend(self.context.values.clone());
    }

    /// Its part of the host's catalog. It is the same `Arc` for as long as `whole` is.
    pub(crate) fn catalog(&self, whole: Arc<Catalog>) -> Arc<Catalog> {
        if self.filters.iter().all(|filter| filter.include.is_none() && filter.exclude.is_empty()) {
            return whole;
        }
        let mut filtered = self.filtered.lock();
        if let Some((seen, part)) = &*filtered
            && Arc::ptr_eq(seen, &whole)
        {
            return Arc::clone(part);
        }
        let part = Arc::new(self.filter(&whole));
        *filtered = Some((whole, Arc::clone(&part)));
        part
    }

    fn filter(&self, whole: &Catalog) -> Catalog {
        let tools = whole.tools.iter().filter(|tool| self.shows(tool.name())).cloned().collect();
        let statuses: Vec<Status> = whole.statuses.iter().filter_map(|status| self.status(status)).collect();
        let mut toolkits = whole.toolkits.clone();
        toolkits.retain(|toolkit| statuses.iter().any(|status| status.name == toolkit.name));
        Catalog::new(tools, statuses, toolkits, None)
    }

    /// A toolkit is in the view if one of its tools is. One without tools goes by its own name.
    fn status(&self, status: &Status) -> Option<Status> {
        let tools: Vec<String> = status.tools.iter().filter(|tool| self.shows(tool)).cloned().collect();
        let is_shown = if status.tools.is_empty() { self.shows(&status.name) } else { !tools.is_empty() };
        // These may name any tool.
        let findings = Findings { clashes: Vec::new(), ..status.findings.clone() };
        is_shown.then(|| Status { tools, diagnostics: Vec::new(), cause: None, findings, ..status.clone() })
    }
}
