//! What the sessions and requests of one client have in common. A server without named clients has one.

use std::sync::Arc;

use tokio::sync::watch;
use toolbay::{CancellationToken, Host};

use crate::asking::form::ANSWER_TIMEOUT;
use crate::asking::running::Waiting;
use crate::asking::suspended::{MAX_SUSPENDED, Suspended};
use crate::flow::Flow;
use crate::metrics::Metrics;
use crate::search::Search;

pub(crate) struct ServerState {
    /// It is replaced when the client's view changes.
    pub(crate) view: watch::Sender<Host>,
    /// `Some` if the server offers `search_tools` and `call_tool` in place of the host's tools.
    pub(crate) search: Option<Search>,
    /// Of the whole server, if it serves them.
    pub(crate) metrics: Option<Arc<Metrics>>,
    pub(crate) flow: Arc<Flow>,
    pub(crate) suspended: Arc<Suspended<Waiting>>,
    /// Cancelled when no more input will come, so that nothing goes on waiting for a client.
    pub(crate) closing: CancellationToken,
}

impl ServerState {
    /// A client gets one of `shares` equal parts of what a server keeps in memory.
    pub(crate) fn new(server: &crate::Server, stop: &CancellationToken, flow: Arc<Flow>, shares: usize) -> Self {
        let closing = stop.child_token();
        Self {
            view: watch::Sender::new(server.host.clone()),
            search: server.search.then(Search::default),
            metrics: None,
            flow,
            suspended: Arc::new(Suspended::new(MAX_SUSPENDED / shares, ANSWER_TIMEOUT, closing.clone())),
            closing,
        }
    }

    pub(crate) fn host(&self) -> Host {
        self.view.borrow().clone()
    }
}
