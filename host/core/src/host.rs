//! The handle through which an app lists and calls tools.

use std::sync::{Arc, Mutex};

use arc_swap::ArcSwap;
use serde_json::Value;
use tokio::sync::watch;

use crate::call::{Approver, DynHook, path};
use crate::registry::{Registry, Snapshot};
use crate::runtime::{block_on, lock};
use crate::settings::Secrets;
use crate::watch::Watcher;
use crate::{Arguments, Call, CallResult, Catalog, Dialect, Error, HostBuilder, Root, State};

/// Loads toolkits and calls their tools. It is cheap to clone, and works in any async runtime or in none.
///
/// Dropping the last clone stops the toolkits, and waits for their clean-up.
#[derive(Clone)]
pub struct Host(pub(crate) Arc<Owner>);

/// What only the app's handles hold, so that the watcher does not keep the host alive.
pub(crate) struct Owner {
    pub(crate) shared: Arc<Shared>,
    pub(crate) watcher: Option<Watcher>,
}

pub(crate) struct Shared {
    pub(crate) itself: std::sync::Weak<Self>,
    pub(crate) root: Root,
    pub(crate) snapshot: ArcSwap<Snapshot>,
    /// Sent with every snapshot, whether or not the catalog differs.
    pub(crate) published: watch::Sender<Arc<Catalog>>,
    pub(crate) hooks: Vec<Arc<dyn DynHook>>,
    pub(crate) approver: Option<Approver>,
    pub(crate) secrets: Secrets,
    pub(crate) registry: Mutex<Registry>,
}

impl Host {
    /// Starts to build one.
    pub fn builder() -> HostBuilder {
        HostBuilder::default()
    }

    /// The folder that its tools work in.
    pub fn root(&self) -> &Root {
        &self.0.shared.root
    }

    /// What it offers now.
    pub fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.0.shared.snapshot.load().catalog)
    }

    /// The `tools` of a request to a provider.
    pub fn definitions(&self, dialect: Dialect) -> Vec<Value> {
        self.catalog().definitions(dialect)
    }

    /// Calls a tool with a JSON value or JSON text, preferring its async twin.
    pub async fn call(&self, tool: &str, arguments: impl Into<Arguments>) -> CallResult {
        self.run(Call::new(tool, arguments)).await
    }

    /// Calls a tool and blocks, preferring its sync twin.
    pub fn call_blocking(&self, tool: &str, arguments: impl Into<Arguments>) -> CallResult {
        path::run_blocking(&self.0.shared, tool, arguments.into(), None)
    }

    /// [`call`](Self::call), with a user, a listener, a way to cancel and more.
    pub fn run(&self, call: Call) -> impl Future<Output = CallResult> + Send + '_ {
        path::run(&self.0.shared, call)
    }

    /// [`call_blocking`](Self::call_blocking), with the same.
    pub fn run_blocking(&self, call: Call) -> CallResult {
        path::run_blocking(&self.0.shared, &call.tool, call.arguments, call.options.as_deref())
    }

    /// Runs the tool calls in a model's reply at the same time, and returns the messages that
    /// answer them: none if it made no call. [`Dialect::calls`] and [`Dialect::messages`] are the two halves.
    pub async fn answer(&self, dialect: Dialect, reply: &Value) -> Vec<Value> {
        dialect.messages(
            &futures_util::future::join_all(dialect.calls(reply).into_iter().map(|call| self.run(call))).await,
        )
    }

    /// Looks at the plugins and the settings again, as a watching host does by itself. It blocks.
    ///
    /// On an error, the last good settings stay in force and plugins are still reloaded.
    pub fn reload(&self) -> Result<(), Error> {
        self.0.shared.reload()
    }

    /// A front end's table of the settings, `serve` or `agent`, checked against the JSON Schema of its keys.
    pub fn settings_section(&self, name: &str, schema: Value) -> Result<Value, Error> {
        let settings = lock(&self.0.shared.registry).settings();
        let checked =
            settings.sections.get(name).map_or_else(|| Ok(serde_json::json!({})), |section| section.check(schema));
        checked.map_err(|(line, message)| Error::Settings { file: self.root().settings(), line, message })
    }

    /// Follows changes to the catalog from now on.
    pub fn subscribe(&self) -> Changes {
        let mut receiver = self.0.shared.published.subscribe();
        let last = Arc::clone(&receiver.borrow_and_update());
        Changes { receiver, last }
    }
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Host").field("root", self.root()).finish_non_exhaustive()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        drop(self.watcher.take());
        lock(&self.shared.registry).stop(&self.shared);
    }
}

impl Shared {
    pub(crate) fn reload(&self) -> Result<(), Error> {
        lock(&self.registry).reload(self)
    }

    pub(crate) fn publish(&self, snapshot: Snapshot) {
        let catalog = Arc::clone(&snapshot.catalog);
        let before = Arc::clone(&self.snapshot.swap(Arc::new(snapshot)).catalog);
        log_changes(&before, &catalog);
        self.published.send_replace(catalog);
    }
}

fn log_changes(before: &Catalog, now: &Catalog) {
    const TARGET: &str = "toolbay::load";
    if let Some(fault) = now.settings_fault().filter(|fault| before.settings_fault() != Some(fault)) {
        tracing::warn!(target: TARGET, "{fault}; the last good settings stay in force");
    }
    for status in now.statuses().iter().filter(|status| !before.statuses().contains(status)) {
        let (toolkit, cause) = (status.name.as_str(), status.cause.as_deref().unwrap_or_default());
        match status.state {
            state @ (State::Failed | State::Parked) => tracing::warn!(target: TARGET, toolkit, "{state}: {cause}"),
            State::Stale => {
                tracing::warn!(target: TARGET, toolkit, "the last good version still serves: {cause}")
            }
            state => {
                tracing::info!(target: TARGET, toolkit, version = status.version, cause = status.cause, "{state}")
            }
        }
        status.diagnostics.iter().for_each(|line| tracing::warn!(target: TARGET, toolkit, "{line}"));
    }
    for gone in before.statuses().iter().filter(|old| !now.statuses().iter().any(|status| status.name == old.name)) {
        tracing::info!(target: TARGET, toolkit = gone.name, "removed");
    }
}

/// Changes to a host's catalog, from [`Host::subscribe`]. A slow reader skips to the latest.
#[derive(Debug)]
pub struct Changes {
    receiver: watch::Receiver<Arc<Catalog>>,
    last: Arc<Catalog>,
}

impl Changes {
    /// The next catalog that differs; `None` once the host is gone.
    pub async fn next(&mut self) -> Option<Arc<Catalog>> {
        let changed = Arc::clone(&*self.receiver.wait_for(|catalog| *catalog != self.last).await.ok()?);
        self.last = Arc::clone(&changed);
        Some(changed)
    }

    /// [`next`](Self::next), blocking.
    pub fn next_blocking(&mut self) -> Option<Arc<Catalog>> {
        block_on(std::pin::pin!(self.next()))
    }
}
