//! What calls see of the toolkits. The registry replaces it whole, so a call takes no lock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use tokio::sync::Notify;

use super::Audit;
use crate::executor::Executor;
use crate::model::{CallResult, Catalog, Error, Failure};
use crate::toolkit::Route;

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
    pub(crate) audit: Option<Arc<Audit>>,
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

    pub(crate) fn replace(&self, snapshot: Snapshot) {
        self.current.store(Arc::new(snapshot));
        self.replaced.notify_waiters();
    }

    /// The route to a tool, if it serves now.
    #[inline]
    pub(crate) fn route(&self, tool: &str) -> Option<Arc<Route>> {
        self.route_and_audit(tool).0
    }

    #[inline]
    pub(super) fn route_and_audit(&self, tool: &str) -> (Option<Arc<Route>>, Option<Arc<Audit>>) {
        let snapshot = self.current.load();
        let route = match snapshot.targets.get(tool) {
            Some(Target::Route(route)) => Some(Arc::clone(route)),
            _ => None,
        };
        (route, snapshot.audit.clone())
    }

    /// Waits while the tool's toolkit restarts, or says why there is no such tool.
    pub(super) async fn wait_for_route(&self, tool: &str) -> Result<Arc<Route>, Box<CallResult>> {
        let began = Instant::now();
        loop {
            let replaced = self.replaced.notified();
            let (timeout, executor) = match self.target(tool)? {
                Target::Route(route) => return Ok(route),
                Target::Restarting { timeout, executor } => (timeout, executor),
            };
            tokio::select! {
                biased;
                () = replaced => {}
                () = executor.sleep(timeout.saturating_sub(began.elapsed())) => {
                    let text = format!("`{tool}` did not run: its toolkit is restarting. Try again.");
                    return Err(CallResult::failed(Failure::Timeout, text).into());
                }
            }
        }
    }

    fn target(&self, tool: &str) -> Result<Target, Box<CallResult>> {
        let snapshot = self.current.load();
        match snapshot.targets.get(tool) {
            Some(target) => Ok(target.clone()),
            None if snapshot.is_shut_down => Err(CallResult::unavailable(&Error::ShutDown).into()),
            None => Err(CallResult::failed(Failure::UnknownTool, snapshot.catalog.explain_unknown(tool)).into()),
        }
    }
}
