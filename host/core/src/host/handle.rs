//! The handle through which an app lists and calls tools.

use std::pin::pin;
use std::sync::{Arc, LazyLock, Weak};

use futures_util::future::join_all;
use serde::Serialize;
use serde_json::Value;
use toolbay_root::{Error, Root};
use toolbay_system::locks::Mutex;

use crate::call::CallPath;
use crate::events::EventBus;
use crate::executor::block_on;
use crate::model::{Arguments, Call, CallResult, Catalog, Dialect, Options, Twin, ViewRules};
use crate::registry::{Changes, Registry};
use crate::running::Reporter;
use crate::service::ResourceUpdateSender;
use crate::watch::Watcher;

static NO_OPTIONS: LazyLock<Options> = LazyLock::new(Options::default);

/// Loads toolkits and calls their tools. It is cheap to clone, and works in any async runtime or in none.
///
/// Dropping the last clone [shuts it down](Self::shutdown).
///
/// A process made by `fork` gets none of a host's threads and workers. If the host had started any, its calls
/// there fail with [`Failure::Unavailable`](crate::Failure::Unavailable), and dropping it leaves the parent's
/// toolkits alone. Build a new host in the child.
#[derive(Clone)]
pub struct Host {
    pub(crate) parts: Arc<Parts>,
    /// Set if it was made from a [`View`](crate::View).
    pub(crate) view: Option<Arc<ViewRules>>,
}

/// A handle that does not keep its host alive, for a hook or a callback that the host itself holds.
#[derive(Clone, Debug, Default)]
pub struct WeakHost {
    parts: Weak<Parts>,
    view: Option<Arc<ViewRules>>,
}

pub(crate) struct Parts {
    pub(crate) root: Root,
    pub(crate) calls: Arc<CallPath>,
    pub(crate) events: Arc<EventBus>,
    pub(crate) resource_updates: ResourceUpdateSender,
    pub(crate) registry: Arc<Registry>,
    pub(crate) watcher: Mutex<Option<(Watcher, Option<Reporter>)>>,
}

impl Host {
    /// The folder that its tools work in.
    pub fn root(&self) -> &Root {
        &self.parts.root
    }

    /// What it offers now.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.parts.calls.routes.snapshot().catalog_in(self.view.as_deref())
    }

    /// The mounted servers that are still starting, and whose tools the catalog so lacks.
    pub fn awaited_servers(&self) -> Vec<String> {
        self.parts.calls.routes.snapshot().awaited_servers.clone()
    }

    /// The catalog, once it has `tool` or no server that is starting could bring it. It blocks.
    pub fn catalog_with(&self, tool: &str) -> Arc<Catalog> {
        block_on(pin!(self.parts.calls.routes.wait_until_known(tool)));
        self.catalog()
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
        if self.view.is_some() {
            return self.run_blocking(Call::new(tool, arguments));
        }
        self.block_on_call(tool, &mut arguments.into(), &NO_OPTIONS)
    }

    /// [`call`](Self::call), with a user, a listener, a way to cancel and more.
    #[expect(clippy::manual_async_fn, reason = "the signature promises `Send`")]
    pub fn run(&self, call: Call) -> impl Future<Output = CallResult> + Send + '_ {
        async move {
            let Call { tool, mut arguments, options } = self.in_view(call);
            self.parts.calls.run(&tool, &mut arguments, options.as_deref().unwrap_or(&NO_OPTIONS), Twin::Async).await
        }
    }

    /// [`call_blocking`](Self::call_blocking), with the same.
    pub fn run_blocking(&self, call: Call) -> CallResult {
        let mut call = self.in_view(call);
        self.block_on_call(&call.tool, &mut call.arguments, call.options.as_deref().unwrap_or(&NO_OPTIONS))
    }

    #[inline]
    pub(crate) fn in_view(&self, call: Call) -> Call {
        match &self.view {
            Some(view) => call.in_view(view),
            None => call,
        }
    }

    fn block_on_call(&self, tool: &str, arguments: &mut Arguments, options: &Options) -> CallResult {
        block_on(pin!(self.parts.calls.run(tool, arguments, options, Twin::Sync)))
    }

    /// Runs the tool calls in a model's reply at the same time, and returns the messages that
    /// answer them: none if it made no call. [`Dialect::calls`] and [`Dialect::messages`] are the two halves.
    pub async fn answer(&self, dialect: Dialect, reply: &Value) -> Vec<Value> {
        let results = join_all(dialect.calls(reply).into_iter().map(|call| self.run(call))).await;
        dialect.messages(&results)
    }

    /// Tells the toolkits that listen to `name`, and are granted it. It never waits: each gets its events in order,
    /// from a queue of its own. An event that finds that [full](crate::limits::WAITING_EVENTS) is
    /// [counted](Self::lost_events) and logged.
    pub fn emit(&self, name: &str, data: impl Serialize) {
        if !self.parts.calls.fork_guard.is_inherited() {
            self.parts.events.emit(name, data);
        }
    }

    /// How many events a toolkit has missed since it began to listen: they found its queue full, or its listener
    /// crashed or timed out.
    pub fn lost_events(&self, toolkit: &str) -> u64 {
        if self.parts.calls.fork_guard.is_inherited() { 0 } else { self.parts.events.lost(toolkit) }
    }

    /// Looks at the plugins and the settings again, as a watching host does by itself. It blocks until every
    /// toolkit that has changed has started or failed; each serves as soon as it is ready.
    ///
    /// A toolkit that failed is not tried again until its file or its settings change. On an error in the
    /// settings, the last good ones stay in force and plugins are still reloaded.
    pub fn reload(&self) -> Result<(), Error> {
        self.parts.registry()?.reload()
    }

    /// A front end's table of the settings, `serve` or `agent`, checked against the JSON Schema of its keys.
    pub fn settings_section(&self, name: &str, schema: Value) -> Result<Value, Error> {
        self.parts.registry()?.settings_section(name, schema, self.root())
    }

    /// Follows changes to the catalog from now on.
    pub fn subscribe(&self) -> Changes {
        self.parts.registry.subscribe(self.view.clone())
    }

    /// Stops watching, cancels the running calls, stops the toolkits and ends the host's threads, for every clone.
    ///
    /// It blocks until each toolkit has cleaned up, but waits only half a second for a call that ignores its
    /// cancellation, and as long for the events that are not handled yet. Later calls fail with [`Failure::Unavailable`](crate::Failure::Unavailable).
    pub fn shutdown(&self) {
        self.parts.shut_down();
    }

    /// A handle that does not keep this host alive.
    pub fn downgrade(&self) -> WeakHost {
        WeakHost { parts: Arc::downgrade(&self.parts), view: self.view.clone() }
    }
}

impl WeakHost {
    /// The host, unless its last clone has been dropped. A default `WeakHost` has none.
    pub fn upgrade(&self) -> Option<Host> {
        Some(Host { parts: self.parts.upgrade()?, view: self.view.clone() })
    }
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Host").field("root", self.root()).finish_non_exhaustive()
    }
}

impl Parts {
    /// After a fork, a thread that no longer exists may hold the registry's lock.
    pub(super) fn registry(&self) -> Result<&Arc<Registry>, Error> {
        if self.calls.fork_guard.is_inherited() { Err(Error::Forked) } else { Ok(&self.registry) }
    }

    fn shut_down(&self) {
        let Ok(registry) = self.registry() else { return };
        self.calls.defaults.shutdown.cancel();
        let watcher = self.watcher.lock().take();
        drop(watcher);
        self.events.drain();
        registry.shut_down();
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        if self.calls.fork_guard.is_inherited() {
            // These are the parent's. Dropping them would wait for its threads, and hang up on its workers.
            std::mem::forget(self.watcher.get_mut().take());
            std::mem::forget(Arc::clone(&self.registry));
            std::mem::forget(Arc::clone(&self.calls));
            std::mem::forget(Arc::clone(&self.events));
        }
        self.shut_down();
    }
}
