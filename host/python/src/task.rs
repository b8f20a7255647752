//! One call, which Python drives: each step is a request for a callback, or the result.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::{Map, Value};
use toolbay::internal::tagged;
use toolbay::{Call, Host};
use toolbay_system::locks::Mutex;

use crate::errors::Process;
use crate::exit::without_gil;
use crate::mailbox::{Mailbox, Request};
use crate::result::CallResult;
use crate::signal::Signal;
use crate::{callbacks, describe, logs};

/// The keywords of `Host.call`. For a callback, it says only whether there is one.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Options {
    id: Option<String>,
    user: Option<String>,
    conversation: Option<String>,
    values: Map<String, Value>,
    user_input: Option<Map<String, Value>>,
    timeout: Option<f64>,
    dialect: Option<String>,
    confirmed: bool,
    on_confirm: bool,
    on_ask: bool,
    on_progress: bool,
}

impl Options {
    fn apply(self, mut call: Call, mailbox: &Arc<Mailbox>) -> PyResult<Call> {
        if let Some(id) = self.id {
            call = call.id(id);
        }
        if let Some(user) = self.user {
            call = call.user(user);
        }
        if let Some(conversation) = self.conversation {
            call = call.conversation(conversation);
        }
        for (name, value) in self.values {
            call = call.value(name, value);
        }
        if let Some(fields) = self.user_input {
            call = call.user_input(fields);
        }
        if let Some(seconds) = self.timeout {
            let timeout = Duration::try_from_secs_f64(seconds).ok().filter(|timeout| !timeout.is_zero());
            call = call.timeout(timeout.ok_or_else(|| PyValueError::new_err("`timeout` takes seconds above 0"))?);
        }
        if let Some(name) = self.dialect {
            call = call.dialect(describe::dialect(&name)?);
        }
        if self.on_confirm {
            let mailbox = Arc::clone(mailbox);
            call = call.on_confirm(move |asked| callbacks::confirm(Arc::clone(&mailbox), asked));
        }
        if self.confirmed {
            call = call.confirmed();
        }
        if self.on_ask {
            let mailbox = Arc::clone(mailbox);
            call = call.on_ask(move |question| callbacks::ask(Arc::clone(&mailbox), question));
        }
        if self.on_progress {
            let mailbox = Arc::clone(mailbox);
            call = call.on_event(move |event| callbacks::report(&mailbox, event));
        }
        Ok(tagged(call, Arc::clone(mailbox) as _))
    }
}

#[pyclass(frozen, module = "toolbay._native")]
pub struct Task {
    state: Mutex<State>,
    mailbox: Arc<Mailbox>,
    signal: Arc<Signal>,
    process: Process,
}

enum State {
    Running(BoxFuture<'static, toolbay::CallResult>),
    Ended(Box<toolbay::CallResult>),
}

#[derive(IntoPyObject)]
enum Step {
    Request(Request),
    Result(CallResult),
}

impl Task {
    /// Nothing runs until the first step.
    pub fn new(host: Host, call: Call, options: Options) -> PyResult<Self> {
        let mailbox = Arc::default();
        let call = options.apply(call, &mailbox)?;
        let state = Mutex::new(State::Running(Box::pin(async move { host.run(call).await })));
        Ok(Self { state, mailbox, signal: Arc::default(), process: Process::current() })
    }

    /// Every request that was made comes before the result.
    fn poll(&self, task: &mut Context<'_>) -> Poll<Step> {
        let mut state = self.state.lock();
        if let State::Running(future) = &mut *state
            && let Poll::Ready(result) = future.as_mut().poll(task)
        {
            *state = State::Ended(Box::new(result));
        }
        if let Poll::Ready(Some(request)) = self.mailbox.poll_next(task) {
            return Poll::Ready(Step::Request(request));
        }
        let State::Ended(result) = &*state else { return Poll::Pending };
        self.mailbox.close();
        Poll::Ready(Step::Result(CallResult((**result).clone())))
    }
}

#[pymethods]
impl Task {
    /// Blocks for the next step.
    fn wait(&self, py: Python<'_>) -> PyResult<Step> {
        self.process.check()?;
        let step = self.signal.block_on(py, |task| self.poll(task))?;
        logs::flush(py)?;
        Ok(step)
    }

    /// The next step, or else `None`; a wake-up with `number` then comes when there may be one.
    fn step(&self, py: Python<'_>, number: u64) -> PyResult<Option<Step>> {
        self.process.check()?;
        let step = without_gil(py, || self.signal.try_now(number, |task| self.poll(task)));
        logs::flush(py)?;
        Ok(step)
    }

    /// Asks the tool to stop, unless the call has ended. Later steps give the result of a cancelled call.
    fn cancel(&self, py: Python<'_>) {
        if self.process.is_current() {
            without_gil(py, || {
                let mut state = self.state.lock();
                if matches!(*state, State::Running(_)) {
                    *state = State::Ended(Box::new(toolbay::internal::cancelled()));
                }
            });
            self.mailbox.close();
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if !self.process.is_current() {
            // The call is the parent's, and dropping it would cancel it there.
            std::mem::forget(std::mem::replace(self.state.get_mut(), State::Ended(Box::default())));
        }
    }
}
