//! What calls see of the toolkits. The registry replaces it whole, so a call takes no lock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use tokio::sync::Notify;
use toolbay_root::Error;

use super::Recorders;
use crate::executor::Executor;
use crate::model::{CallResult, Catalog, Failure, Options, ViewRules};
use crate::toolkit::{Endpoint, Route};

#[derive(Default)]
pub(crate) struct RouteTable {
    current: ArcSwap<Snapshot>,
    replaced: Notify,
}

/// The catalog, and the route to each of its tools.
#[derive(Default)]
pub(crate) struct Snapshot {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) targets: foldhash::HashMap<String, Target>,
    /// For each toolkit that has resources or prompts; `None` while it is paused.
    pub(crate) endpoints: foldhash::HashMap<String, Option<Endpoint>>,
    /// The mounted servers that are starting, and whose tools are not known yet.
    pub(crate) awaited_servers: Vec<String>,
    pub(crate) recorders: Option<Arc<Recorders>>,
    /// The host's own, until that is shut down.
    pub(crate) executor: Executor,
    pub(crate) is_shut_down: bool,
}

#[derive(Clone)]
pub(crate) enum Target {
    Route(Arc<Route>),
    /// Its toolkit is paused. A call waits for it, until its timeout.
    Restarting {
        timeout: Duration,
        executor: Executor,
    },
}

impl RouteTable {
    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.current.load().catalog)
    }

    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        self.current.load_full()
    }

    /// Ends at the next [`replace`](Self::replace) after this was called.
    pub(crate) fn replaced(&self) -> impl Future<Output = ()> {
        self.replaced.notified()
    }

    pub(crate) fn replace(&self, snapshot: Snapshot) {
        self.current.store(Arc::new(snapshot));
        self.replaced.notify_waiters();
    }

    /// The route to a tool, if it serves now.
    #[inline]
    pub(crate) fn route(&self, tool: &str) -> Option<Arc<Route>> {
        self.route_and_recorders(tool, None).0
    }

    #[inline]
    pub(super) fn route_and_recorders(
        &self,
        tool: &str,
        view: Option<&ViewRules>,
    ) -> (Option<Arc<Route>>, Option<Arc<Recorders>>) {
        let snapshot = self.current.load();
        let route = match snapshot.targets.get(tool) {
            Some(Target::Route(route)) if view.is_none_or(|view| view.shows(tool)) => Some(Arc::clone(route)),
            _ => None,
        };
        (route, snapshot.recorders.clone())
    }

    /// Waits while there is no such tool, and a server that is starting may bring it.
    pub(crate) async fn wait_until_known(&self, tool: &str) {
        loop {
            let replaced = self.replaced.notified();
            let snapshot = self.snapshot();
            if snapshot.targets.contains_key(tool) || snapshot.awaited_servers.is_empty() {
                return;
            }
            drop(snapshot);
            replaced.await;
        }
    }

    /// Waits while the tool's toolkit restarts, or says why there is no such tool.
    pub(super) async fn wait_for_route(&self, tool: &str, options: &Options) -> Result<Arc<Route>, CallResult> {
        let view = options.view.as_deref();
        if view.is_none_or(|view| view.shows(tool)) {
            let known = self.wait_until_known(tool);
            match &options.cancel {
                Some(cancel) => drop(cancel.run_until_cancelled(known).await),
                None => known.await,
            }
        }
        let began = Instant::now();
        loop {
            let replaced = self.replaced.notified();
            let (timeout, executor) = match self.target(tool, view)? {
                Target::Route(route) => return Ok(route),
                // The restart waits for that outer call to end.
                Target::Restarting { executor, .. } if self.is_inside_own_toolkit(tool, options) => {
                    (Duration::ZERO, executor)
                }
                Target::Restarting { timeout, executor } => (timeout, executor),
            };
            tokio::select! {
                biased;
                () = replaced => {}
                () = executor.sleep(timeout.saturating_sub(began.elapsed())) => {
                    let text = format!("`{tool}` did not run: its toolkit is restarting. Try again.");
                    return Err(CallResult::failed(Failure::Timeout, text));
                }
            }
        }
    }

    fn is_inside_own_toolkit(&self, tool: &str, options: &Options) -> bool {
        let catalog = self.catalog();
        let (Some(inner), Some(parent)) = (catalog.tool(tool), &options.parent) else { return false };
        parent.chain().filter_map(|scope| scope.tool.as_ref()).any(|outer| outer.toolkit() == inner.toolkit())
    }

    fn target(&self, tool: &str, view: Option<&ViewRules>) -> Result<Target, CallResult> {
        let snapshot = self.current.load();
        match snapshot.targets.get(tool) {
            Some(target) if view.is_none_or(|view| view.shows(tool)) => Ok(target.clone()),
            _ if snapshot.is_shut_down => Err(CallResult::unavailable(&Error::ShutDown)),
            _ => Err(CallResult::failed(Failure::UnknownTool, snapshot.catalog_in(view).explain_unknown(tool))),
        }
    }
}

impl Snapshot {
    pub(crate) fn catalog_in(&self, view: Option<&ViewRules>) -> Arc<Catalog> {
        let whole = Arc::clone(&self.catalog);
        match view {
            Some(view) => view.catalog(whole),
            None => whole,
        }
    }
}
