//! Messages to the host.
#![allow(unsafe_code, reason = "calls through the host's table")]

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{self, Poll, Waker};

use anyhow::{Error, Result, anyhow};
use serde::Serialize;
use toolbay_abi::Answer;
use toolbay_abi::message::{self, Level, Log};
use toolbay_abi::tables::{Bytes, HostTable, Reply, UNKNOWN};

use crate::lock;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Host(pub(crate) &'static HostTable);

impl Host {
    pub(crate) fn log(self, level: Level, message: String, call: Option<u64>) {
        let mut log = Log::default();
        log.level = level;
        log.message = message;
        log.call = call;
        self.notify(message::LOG, &log);
    }

    pub(crate) fn notify(self, name: &str, message: &impl Serialize) {
        // These are plain structs, which always serialize.
        self.send(name.as_bytes(), &serde_json::to_vec(message).unwrap_or_default(), &[], Reply::NONE);
    }

    /// Sends a message now. Its answer can be awaited, or waited for.
    pub(crate) fn request(self, name: &str, message: &impl Serialize, bytes: &[u8]) -> Result<Expected> {
        unsafe extern "C" fn fill(slot: *mut c_void, status: u32, json: Bytes, bytes: Bytes) {
            // SAFETY: it is the reference that was given away below, and a host answers exactly once.
            let slot = unsafe { Arc::from_raw(slot.cast::<Slot>()) };
            // SAFETY: the host lends both slices until this returns.
            let answer = unsafe { Answer::new(status, json.as_slice(), bytes.as_slice()) };
            // The waker is the author's, and its panic must not unwind into the host.
            let _ = catch_unwind(AssertUnwindSafe(|| slot.fill(answer)));
        }

        let json = serde_json::to_vec(message).map_err(|error| anyhow!("cannot write `{name}` as JSON: {error}"))?;
        let slot = Arc::new(Slot::default());
        let data = Arc::into_raw(Arc::clone(&slot)).cast_mut().cast();
        self.send(name.as_bytes(), &json, bytes, Reply { data, send: Some(fill) });
        Ok(Expected(slot))
    }

    fn send(self, name: &[u8], json: &[u8], bytes: &[u8], reply: Reply) {
        // SAFETY: the table lives for ever, any thread may call it, and the slices outlive the call.
        unsafe { (self.0.request)(self.0.state, Bytes::new(name), Bytes::new(json), Bytes::new(bytes), reply) }
    }
}

/// The host's answer to a message that succeeded.
pub(crate) struct Received {
    pub(crate) json: Vec<u8>,
    pub(crate) bytes: Vec<u8>,
}

const YIELDS_BEFORE_SLEEP: usize = 100;

/// An answer that is on its way.
pub(crate) struct Expected(Arc<Slot>);

/// Where the host's callback leaves the answer. A channel would add 24 kB to the plugin.
#[derive(Default)]
struct Slot {
    state: Mutex<SlotState>,
    filled: Condvar,
}

#[derive(Default)]
struct SlotState {
    answer: Option<Result<Received>>,
    waiting_task: Option<Waker>,
    /// Waking a thread is a system call, which an answer that comes at once does not need.
    has_waiting_thread: bool,
}

impl Slot {
    fn fill(&self, answer: Answer<'_>) {
        let received = match answer.result() {
            Ok(json) => Ok(Received { json: json.to_vec(), bytes: answer.bytes.to_vec() }),
            Err(_) if answer.status == UNKNOWN => Err(anyhow!(
                "this host is too old for the plugin, which needs services, questions, nested calls or \
                 streamed HTTP; update Toolbay"
            )),
            Err(text) => Err(Error::msg(text)),
        };
        let mut state = lock(&self.state);
        state.answer = Some(received);
        let task = state.waiting_task.take();
        if state.has_waiting_thread {
            self.filled.notify_one();
        }
        drop(state);
        if let Some(task) = task {
            task.wake();
        }
    }
}

impl Expected {
    /// Blocks this thread.
    pub(crate) fn wait(self) -> Result<Received> {
        // From a worker, most answers come sooner than a sleeping thread would wake.
        for _ in 0..YIELDS_BEFORE_SLEEP {
            if let Some(answer) = lock(&self.0.state).answer.take() {
                return answer;
            }
            std::thread::yield_now();
        }
        let mut state = lock(&self.0.state);
        loop {
            if let Some(answer) = state.answer.take() {
                return answer;
            }
            state.has_waiting_thread = true;
            state = self.0.filled.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl Future for Expected {
    type Output = Result<Received>;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        let mut state = lock(&self.0.state);
        if let Some(answer) = state.answer.take() {
            return Poll::Ready(answer);
        }
        state.waiting_task = Some(task.waker().clone());
        Poll::Pending
    }
}
