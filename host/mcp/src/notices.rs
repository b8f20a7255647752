//! The changes of a host that a client is told of.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use tokio::sync::watch;
use toolbay::{Catalog, Changes, Host, ResourceUpdates};
use toolbay_system::locks::Mutex;

use crate::state::ServerState;

/// The addresses of the resources that one client follows.
pub(crate) type Subscribed = Arc<Mutex<BTreeSet<String>>>;

pub(crate) enum Notice {
    Tools,
    Resources,
    Prompts,
    /// What this resource holds.
    Updated(String),
}

pub(crate) struct Notices {
    view: watch::Receiver<Host>,
    changes: Changes,
    updates: ResourceUpdates,
    catalog: Arc<Catalog>,
    /// The client sees only `search_tools` and `call_tool`.
    is_tool_list_fixed: bool,
    subscribed: Subscribed,
    waiting: VecDeque<Notice>,
}

impl Notices {
    pub(crate) fn new(server: &ServerState, subscribed: Subscribed) -> Self {
        let mut view = server.view.subscribe();
        let host = view.borrow_and_update().clone();
        Self {
            view,
            changes: host.subscribe(),
            updates: host.resource_updates(),
            catalog: host.catalog(),
            is_tool_list_fixed: server.search.is_some(),
            subscribed,
            waiting: VecDeque::new(),
        }
    }

    /// `None` if the host is gone.
    pub(crate) async fn next(&mut self) -> Option<Notice> {
        while self.waiting.is_empty() {
            tokio::select! {
                catalog = self.changes.next() => self.note_catalog(catalog?),
                uri = self.updates.next() => self.note_update(&uri?),
                Ok(()) = self.view.changed() => self.note_view(),
            }
        }
        self.waiting.pop_front()
    }

    fn note_view(&mut self) {
        let host = self.view.borrow_and_update().clone();
        self.changes = host.subscribe();
        self.updates = host.resource_updates();
        self.note_catalog(host.catalog());
    }

    /// A plugin that is reloaded with the same tools does not change their list.
    fn note_catalog(&mut self, catalog: Arc<Catalog>) {
        if !self.is_tool_list_fixed && self.catalog.tools() != catalog.tools() {
            self.waiting.push_back(Notice::Tools);
        }
        if catalog.resources_changed_since(&self.catalog) {
            self.waiting.push_back(Notice::Resources);
        }
        if catalog.prompts_changed_since(&self.catalog) {
            self.waiting.push_back(Notice::Prompts);
        }
        self.catalog = catalog;
    }

    fn note_update(&mut self, uri: &str) {
        let subscribed = self.subscribed.lock();
        let updated = subscribed.iter().filter(|own| uri == "*" || *own == uri);
        self.waiting.extend(updated.cloned().map(Notice::Updated));
    }
}
