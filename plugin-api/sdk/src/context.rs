//! What a tool knows of its call, and its way back to the host.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::task::{Poll, Waker};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;
use toolbay_abi::message::{self, CallContext, Level, Progress};

use crate::{Setup, http, lock};

/// One call's context. Take it as a `&Context` parameter, which the model never sees.
/// Clone it to use it from another thread or task.
#[derive(Clone, Debug)]
pub struct Context {
    handle: u64,
    shared: Arc<Shared>,
}

#[derive(Debug)]
struct Shared {
    setup: Arc<Setup>,
    /// Most tools never look, so it is parsed on first use.
    json: Box<[u8]>,
    parsed: OnceLock<Box<CallContext>>,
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
    /// A `handle` of 0 stands for work outside any call, such as a constructor.
    pub(crate) fn new(setup: Arc<Setup>, handle: u64, json: &[u8]) -> Self {
        let (parsed, cancellation, cancelled) = Default::default();
        Self { handle, shared: Arc::new(Shared { setup, json: json.into(), parsed, cancellation, cancelled }) }
    }

    /// For calls that bring no context, and so can share one that nothing cancels.
    pub(crate) fn for_call(&self, handle: u64) -> Self {
        Self { handle, shared: Arc::clone(&self.shared) }
    }

    /// The context of the call that this thread or task is running.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
    }

    /// The caller's name for this call, or else the host's.
    pub fn call_id(&self) -> String {
        self.given().call_id.clone().unwrap_or_else(|| self.handle.to_string())
    }

    /// The person on whose behalf the call runs, if the app said.
    pub fn user(&self) -> Option<&str> {
        self.given().user.as_deref()
    }

    /// The conversation that the call belongs to, if the app said.
    pub fn conversation(&self) -> Option<&str> {
        self.given().conversation.as_deref()
    }

    /// A value that the app supplied.
    pub fn value(&self, name: &str) -> Option<&Value> {
        self.given().values.get(name)
    }

    /// How long the host waits for the answer.
    pub fn timeout(&self) -> Option<Duration> {
        self.given().timeout_ms.map(Duration::from_millis)
    }

    /// The folder that tools work in.
    pub fn root(&self) -> &Path {
        self.shared.setup.root()
    }

    /// Makes a path from the model absolute, following links. It is an error if that leads out of
    /// the root or into `.toolbay/`. The path need not exist.
    pub fn path(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        self.shared.setup.path(path)
    }

    /// Tells the caller how far the call has come. An empty `message` is left out.
    pub fn progress(&self, done: f64, total: Option<f64>, message: &str) {
        let mut report = Progress::default();
        (report.call, report.progress, report.total) = (self.handle, done, total);
        report.message = (!message.is_empty()).then(|| message.to_owned());
        self.shared.setup.host.notify(message::PROGRESS, &report);
    }

    /// Logs for this call from any thread. A plugin's plain `tracing` events reach the host too.
    pub fn log(&self, level: tracing::Level, message: impl Into<String>) {
        self.log_at(crate::logs::level(level), message.into());
    }

    pub(crate) fn log_at(&self, level: Level, message: String) {
        self.shared.setup.host.log(level, message, self.handle());
    }

    /// Starts a request to the host's HTTP service.
    pub fn http(&self, method: &str, url: impl Into<String>) -> http::Request {
        http::Request::new(self.shared.setup.host, self.handle(), method, url.into())
    }

    /// Whether the caller gave up, or the call timed out. A long sync tool should look now and then.
    pub fn is_cancelled(&self) -> bool {
        lock(&self.shared.cancellation).is_set
    }

    /// Blocks for `duration`. It is an error, at once, if the call is cancelled.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let waited =
            self.shared.cancelled.wait_timeout_while(lock(&self.shared.cancellation), duration, |state| !state.is_set);
        ensure!(!waited.unwrap_or_else(PoisonError::into_inner).0.is_set, "the call was cancelled");
        Ok(())
    }

    /// Waits until the call is cancelled. An async tool needs this only in tasks that it spawns:
    /// its own future is dropped.
    pub async fn cancelled(&self) {
        std::future::poll_fn(|task| self.poll_cancelled(task.waker())).await;
    }

    pub(crate) fn poll_cancelled(&self, waker: &Waker) -> Poll<()> {
        let mut state = lock(&self.shared.cancellation);
        if state.is_set {
            return Poll::Ready(());
        }
        // A context without JSON is never cancelled, and outlives its calls.
        if !self.shared.json.is_empty() && !state.waiting.iter().any(|known| known.will_wake(waker)) {
            state.waiting.push(waker.clone());
        }
        Poll::Pending
    }

    pub(crate) fn cancel(&self) {
        let before =
            std::mem::replace(&mut *lock(&self.shared.cancellation), Cancellation { is_set: true, waiting: vec![] });
        self.shared.cancelled.notify_all();
        before.waiting.into_iter().for_each(Waker::wake);
    }

    /// Runs an author's code as part of this call. A panic stops here, and becomes its message.
    pub(crate) fn enter<T>(&self, work: impl FnOnce() -> T) -> Result<T, String> {
        let outer = CURRENT.replace(Some(self.clone()));
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        CURRENT.set(outer);
        result.map_err(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message").to_owned()
        })
    }

    fn handle(&self) -> Option<u64> {
        Some(self.handle).filter(|handle| *handle != 0)
    }

    fn given(&self) -> &CallContext {
        self.shared.parsed.get_or_init(|| serde_json::from_slice(&self.shared.json).unwrap_or_default())
    }
}
