//! What a tool knows of its call, and its way back to the host.

use std::any::Any;
use std::cell::RefCell;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::task::{Poll, Waker};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;
use toolbay_abi::ToolResult;
use toolbay_abi::message::{self, CallContext, Level, Progress, ResourceUpdated};

use crate::host::Host;
use crate::{Setup, http, lock};

/// The handle of work outside any call, such as a constructor.
const NO_CALL: u64 = 0;

/// One call's context. Take it as a `&Context` parameter, which the model never sees.
/// Clone it to use it from another thread or task.
#[derive(Clone, Debug)]
pub struct Context {
    handle: u64,
    state: Arc<State>,
}

#[derive(Debug)]
struct State {
    setup: Arc<Setup>,
    /// The host's [`CallContext`]. Most tools never look at it, so it is parsed on first use.
    /// It is empty in a state that belongs to no call.
    json: Box<[u8]>,
    parsed: OnceLock<Box<CallContext>>,
    /// The name of the event that is being handled.
    event: OnceLock<String>,
    cancellation: Mutex<Cancellation>,
    cancelled: Condvar,
}

#[derive(Debug, Default)]
struct Cancellation {
    is_set: bool,
    waiting: Vec<Waker>,
}

thread_local! {
    static CURRENT: RefCell<Option<Context>> = const { RefCell::new(None) };
}

impl Context {
    pub(crate) fn new(setup: Arc<Setup>, handle: u64, json: &[u8]) -> Self {
        let state = State {
            setup,
            json: json.into(),
            parsed: OnceLock::new(),
            event: OnceLock::new(),
            cancellation: Mutex::default(),
            cancelled: Condvar::new(),
        };
        Self { handle, state: Arc::new(state) }
    }

    /// The context of work outside any call. Nothing cancels it.
    pub(crate) fn without_call(setup: Arc<Setup>) -> Self {
        Self::new(setup, NO_CALL, &[])
    }

    pub(crate) fn for_event(setup: Arc<Setup>, name: &str) -> Self {
        let context = Self::without_call(setup);
        context.state.event.get_or_init(|| name.to_owned());
        context
    }

    /// This context under another handle. It saves an inline call from allocating a state of its own.
    pub(crate) fn with_handle(&self, handle: u64) -> Self {
        Self { handle, state: Arc::clone(&self.state) }
    }

    /// The context of the call that this thread or task is running.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
    }

    /// A context that belongs to no call, for work that goes on after this one. It has no user, and nothing
    /// cancels it.
    #[must_use]
    pub fn detached(&self) -> Self {
        Self::without_call(Arc::clone(&self.state.setup))
    }

    /// In a listener, the name of its event.
    pub fn event(&self) -> Option<&str> {
        self.state.event.get().map(String::as_str)
    }

    /// The same as [`Setup::state_dir`].
    pub fn state_dir(&self) -> Result<&Path> {
        self.state.setup.state_dir()
    }

    /// Has the toolkit's tools, resources and prompts worked out again, `when` conditions too. The host takes
    /// them up soon after, and tells its clients.
    pub fn definitions_changed(&self) {
        self.state.setup.definitions_changed.store(true, Ordering::Release);
        self.host().notify(message::DEFINITIONS_CHANGED, &serde_json::Map::new());
    }

    /// Tells the clients that have subscribed to the resource `uri` that it has changed.
    pub fn resource_updated(&self, uri: impl Into<String>) {
        let mut update = ResourceUpdated::default();
        update.uri = uri.into();
        self.host().notify(message::RESOURCES_UPDATED, &update);
    }

    /// The caller's name for this call, or else the host's.
    pub fn call_id(&self) -> String {
        self.call_context().call_id.clone().unwrap_or_else(|| self.handle.to_string())
    }

    /// The person on whose behalf the call runs, if the app said.
    pub fn user(&self) -> Option<&str> {
        self.call_context().user.as_deref()
    }

    /// The conversation that the call belongs to, if the app said.
    pub fn conversation(&self) -> Option<&str> {
        self.call_context().conversation.as_deref()
    }

    /// Differs between callers of one user that must not see each other's logs and questions. It means nothing else.
    pub fn client(&self) -> Option<&str> {
        self.call_context().client.as_deref()
    }

    /// A value that the app supplied.
    pub fn value(&self, name: &str) -> Option<&Value> {
        self.call_context().values.get(name)
    }

    /// How long the host waits for the answer.
    pub fn timeout(&self) -> Option<Duration> {
        self.call_context().timeout_ms.map(Duration::from_millis)
    }

    /// The folder that tools work in.
    pub fn root(&self) -> &Path {
        self.state.setup.root()
    }

    /// Makes a path from the model absolute, following links. It is an error if that leads out of
    /// the root, into `.toolbay/`, or to a secret such as `.env`. The path need not exist.
    pub fn path(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        self.state.setup.path(path)
    }

    /// As [`path`](Self::path), for a file that the tool will make, change or remove. It also refuses what the user's
    /// own tools run, such as `.envrc` or a hook of git.
    pub fn path_to_write(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let real = crate::paths::inside(self.root(), path.as_ref())?;
        self.check_write(&real)?;
        Ok(real)
    }

    /// Whether a search should pass over `real`, an absolute path without links, as it may hold secrets.
    pub fn is_hidden(&self, real: &Path) -> bool {
        self.state.setup.rules.is_hidden(real)
    }

    /// Refuses a secret, for a tool that resolves paths itself. `real` is absolute, and has no link in it.
    pub fn check_read(&self, real: &Path) -> Result<()> {
        self.state.setup.rules.check_read(real)
    }

    /// The same for a path that is to be made, changed or removed.
    pub fn check_write(&self, real: &Path) -> Result<()> {
        self.state.setup.rules.check_change(real)
    }

    /// The same for a file or a folder that is to be moved, with all that is in it.
    pub fn check_move(&self, from: &Path, to: &Path) -> Result<()> {
        self.state.setup.rules.check_move(from, to)
    }

    /// Tells the caller how far the call has come. An empty `message` is left out.
    pub fn progress(&self, done: f64, total: Option<f64>, message: &str) {
        let mut report = Progress::default();
        report.call = self.handle;
        report.progress = done;
        report.total = total;
        if !message.is_empty() {
            report.message = Some(message.to_owned());
        }
        self.state.setup.host.notify(message::PROGRESS, &report);
    }

    /// Logs for this call from any thread. A plugin's plain `tracing` events reach the host too.
    pub fn log(&self, level: tracing::Level, message: impl Into<String>) {
        self.log_at(level_of(level), message.into());
    }

    pub(crate) fn log_at(&self, level: Level, message: String) {
        self.state.setup.host.log(level, message, self.handle());
    }

    /// Starts a request to the host's HTTP service.
    pub fn http(&self, method: &str, url: impl Into<String>) -> http::Request {
        http::Request::new(self.state.setup.host, self.handle(), method, url.into())
    }

    /// Whether the caller gave up, or the call timed out. A long sync tool should look now and then.
    pub fn is_cancelled(&self) -> bool {
        lock(&self.state.cancellation).is_set
    }

    /// Blocks for `duration`. It is an error, at once, if the call is cancelled.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let cancellation = lock(&self.state.cancellation);
        let waited =
            self.state.cancelled.wait_timeout_while(cancellation, duration, |cancellation| !cancellation.is_set);
        let (cancellation, _) = waited.unwrap_or_else(PoisonError::into_inner);
        ensure!(!cancellation.is_set, "the call was cancelled");
        Ok(())
    }

    /// Waits until the call is cancelled. An async tool needs this only in tasks that it spawns:
    /// its own future is dropped.
    pub async fn cancelled(&self) {
        std::future::poll_fn(|task| self.poll_cancelled(task.waker())).await;
    }

    pub(crate) fn poll_cancelled(&self, waker: &Waker) -> Poll<()> {
        let mut cancellation = lock(&self.state.cancellation);
        if cancellation.is_set {
            return Poll::Ready(());
        }
        // A state that belongs to no call lives as long as the toolkit, so wakers would pile up in it.
        let can_be_cancelled = !self.state.json.is_empty();
        if can_be_cancelled && !cancellation.waiting.iter().any(|known| known.will_wake(waker)) {
            cancellation.waiting.push(waker.clone());
        }
        Poll::Pending
    }

    pub(crate) fn cancel(&self) {
        let waiting = {
            let mut cancellation = lock(&self.state.cancellation);
            cancellation.is_set = true;
            std::mem::take(&mut cancellation.waiting)
        };
        self.state.cancelled.notify_all();
        for waker in waiting {
            waker.wake();
        }
    }

    /// Runs an author's code with this as the [current](Self::current) context, and catches its panic.
    pub(crate) fn enter<T>(&self, work: impl FnOnce() -> T) -> Result<T, Panic> {
        let outer = CURRENT.replace(Some(self.clone()));
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        CURRENT.set(outer);
        result.map_err(Panic::from_payload)
    }

    pub(crate) fn host(&self) -> Host {
        self.state.setup.host
    }

    pub(crate) fn handle(&self) -> Option<u64> {
        if self.handle == NO_CALL { None } else { Some(self.handle) }
    }

    fn call_context(&self) -> &CallContext {
        self.state.parsed.get_or_init(|| serde_json::from_slice(&self.state.json).unwrap_or_default())
    }
}

/// A panic in an author's code. It displays as its message.
pub(crate) struct Panic {
    message: String,
}

impl Panic {
    fn from_payload(payload: Box<dyn Any + Send>) -> Self {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let literal = payload.downcast_ref::<&str>().copied();
        Self { message: formatted.or(literal).unwrap_or("no message").to_owned() }
    }

    /// The answer of the call that panicked.
    pub(crate) fn to_result(&self) -> ToolResult {
        ToolResult::error(format!("{}: {self}", toolbay_abi::PANICKED))
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

pub(crate) fn level_of(level: tracing::Level) -> Level {
    match level {
        tracing::Level::ERROR => Level::Error,
        tracing::Level::WARN => Level::Warn,
        tracing::Level::INFO => Level::Info,
        tracing::Level::DEBUG => Level::Debug,
        tracing::Level::TRACE => Level::Trace,
    }
}
