//! Requests for Python's callbacks.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};

use pyo3::prelude::*;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use toolbay_system::locks::Mutex;

use crate::errors::{Process, parse};
use crate::result::CallResult;
use crate::signal::Signal;

/// For a slow callback, progress reports past this many are dropped, so that they do not hold the tool up.
const MOST_WAITING_REPORTS: usize = 256;

/// What a callback gives back.
pub enum Reply {
    Json(String),
    Error(String),
    /// A hook's result.
    Result(Box<toolbay::CallResult>),
    /// A hook runs the rest of the call, with these arguments and this context.
    Next(Run, Value, Box<toolbay::CallContext>),
}

/// One `next` of a hook. Python waits for its end, so it is told of that even if the call is dropped.
pub struct Run {
    number: u64,
    mailbox: Weak<Mailbox>,
    result: Option<toolbay::CallResult>,
}

impl Run {
    pub fn end(mut self, result: toolbay::CallResult) {
        self.result = Some(result);
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if let Some(mailbox) = self.mailbox.upgrade() {
            let result = Some(CallResult(self.result.take().unwrap_or_else(toolbay::internal::cancelled)));
            mailbox.post(Request { number: self.number, result, ..Request::new("returned", &Value::Null).0 });
        }
    }
}

/// Something for Python to do.
#[pyclass(frozen, module = "toolbay._native")]
pub struct Request {
    /// `hook`, `returned`, `confirm`, `ask`, `service` or `progress`.
    #[pyo3(get)]
    kind: &'static str,
    /// A `returned` has that of the `next` which has ended.
    #[pyo3(get)]
    number: u64,
    /// JSON.
    #[pyo3(get)]
    payload: String,
    /// For a `returned`.
    #[pyo3(get)]
    result: Option<CallResult>,
    replies: UnboundedSender<Reply>,
    /// Where it was posted.
    mailbox: Weak<Mailbox>,
}

impl Request {
    pub fn new(kind: &'static str, payload: &Value) -> (Self, UnboundedReceiver<Reply>) {
        let (replies, receiver) = unbounded_channel();
        (Self { kind, number: 0, payload: payload.to_string(), result: None, replies, mailbox: Weak::new() }, receiver)
    }

    /// False if nobody waits any more.
    fn send(&self, reply: Reply) -> bool {
        self.replies.send(reply).is_ok()
    }
}

#[pymethods]
impl Request {
    fn answer(&self, json: String) {
        self.send(Reply::Json(json));
    }

    fn fail(&self, text: String) {
        self.send(Reply::Error(text));
    }

    fn finish(&self, result: &CallResult) {
        self.send(Reply::Result(Box::new(result.0.clone())));
    }

    /// The number that its `returned` will have; `None` if the call is over.
    fn run_next(&self, arguments: &str, context: &str) -> PyResult<Option<u64>> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let (arguments, context) = (parse(arguments)?, parse(context)?);
        let run = Run { number, mailbox: self.mailbox.clone(), result: None };
        Ok(self.send(Reply::Next(run, arguments, context)).then_some(number))
    }
}

/// The requests of one call; or those of one host that belong to no call.
#[derive(Default)]
pub struct Mailbox(Mutex<State>);

#[derive(Default)]
struct State {
    requests: VecDeque<Request>,
    reader: Option<Waker>,
    is_closed: bool,
}

impl Mailbox {
    /// If it is closed, the request is dropped, which its sender notices.
    pub fn post(self: &Arc<Self>, mut request: Request) {
        request.mailbox = Arc::downgrade(self);
        let mut state = self.0.lock();
        if state.is_closed || (request.kind == "progress" && state.requests.len() >= MOST_WAITING_REPORTS) {
            return;
        }
        state.requests.push_back(request);
        if let Some(reader) = state.reader.take() {
            reader.wake();
        }
    }

    /// The JSON of the callback's answer, or the text of its failure.
    pub async fn ask(self: &Arc<Self>, kind: &'static str, payload: Value) -> Result<String, String> {
        let (request, mut replies) = Request::new(kind, &payload);
        self.post(request);
        match replies.recv().await {
            Some(Reply::Json(json)) => Ok(json),
            Some(Reply::Error(text)) => Err(text),
            _ => Err("the app no longer waits for this call".to_owned()),
        }
    }

    /// `None` once it is closed.
    pub fn poll_next(&self, task: &Context<'_>) -> Poll<Option<Request>> {
        let mut state = self.0.lock();
        if state.is_closed || !state.requests.is_empty() {
            return Poll::Ready(state.requests.pop_front());
        }
        state.reader = Some(task.waker().clone());
        Poll::Pending
    }

    pub fn close(&self) {
        let before = std::mem::replace(&mut *self.0.lock(), State { is_closed: true, ..State::default() });
        if let Some(reader) = before.reader {
            reader.wake();
        }
    }
}

/// Python's end of the mailbox for services that are asked for outside any call.
#[pyclass(frozen, module = "toolbay._native")]
pub struct Inbox {
    pub mailbox: Arc<Mailbox>,
    signal: Arc<Signal>,
    process: Process,
}

#[pymethods]
impl Inbox {
    #[new]
    fn new() -> Self {
        Self { mailbox: Arc::default(), signal: Arc::default(), process: Process::current() }
    }

    /// The next request, or else `None`; a wake-up with `number` then comes when there may be one.
    fn take(&self, number: u64) -> PyResult<Option<Request>> {
        self.signal.next_now(number, |task| self.mailbox.poll_next(task))
    }

    fn close(&self) {
        if self.process.is_current() {
            self.mailbox.close();
        }
    }
}
