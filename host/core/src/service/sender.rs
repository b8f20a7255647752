//! The toolkit that sends messages, as its services see it.
//!
//! 1,024 requests of a toolkit may wait at once, and each full MiB counts as one more.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use toolbay_abi::host::Message;
use toolbay_abi::pattern::any_matches;
use toolbay_root::Secrets;
use toolbay_schema::suggest::shorten;
use toolbay_system::locks::Mutex;

use crate::executor::Executor;
use crate::model::limits::ARGUMENT_BYTES;
use crate::model::{CallScope, Tool};

const LONGEST_TEXT: usize = 16 << 10;
/// For the requests that wait on a thread of the host's. Each counts as 1 MiB, and as much more as it has.
const BUDGET_MIB: usize = 1024;

type RunningCalls = Arc<Mutex<foldhash::HashMap<u64, Arc<CallScope>>>>;

pub(crate) struct Sender {
    pub(super) toolkit: Arc<str>,
    /// Where the user adds a grant, such as "`allow` under [toolkits.shell]".
    place_for_grants: String,
    pub(crate) secrets: Secrets,
    pub(super) executor: Executor,
    /// Fires when the toolkit stops.
    pub(super) stopped: CancellationToken,
    calls: RunningCalls,
    budget: Arc<Semaphore>,
}

/// Why a message is not served. The toolkit is given the text.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("the toolkit may not use `{name}`; it needs {key} = [{name:?}] in its `permissions`, and in {place}")]
    NotGranted { key: &'static str, name: String, place: String },
    #[error("the message names no running call: that has ended, or its tool is marked `inline` and so may not wait")]
    NoCall,
    #[error("only a running tool can do this, and the message names none")]
    NoTool,
    #[error("the message is larger than the limit of {} MiB", ARGUMENT_BYTES >> 20)]
    TooLarge,
    #[error("the toolkit has too many requests under way")]
    TooManyRequests,
    #[error("the call was cancelled, or has ended")]
    CallIsOver,
}

/// Lets services find a call by its handle. Dropping it ends the call.
pub(crate) struct Registration {
    calls: RunningCalls,
    scope: Arc<CallScope>,
}

impl Sender {
    pub(super) fn new(toolkit: &str, place_for_grants: String, secrets: Secrets, executor: Executor) -> Self {
        Self {
            toolkit: toolkit.into(),
            place_for_grants,
            secrets,
            executor,
            stopped: CancellationToken::new(),
            calls: Arc::default(),
            budget: Arc::new(Semaphore::new(BUDGET_MIB)),
        }
    }

    /// It lacks the inline ones in this process that have no listener.
    pub(crate) fn running_calls(&self) -> Vec<Arc<CallScope>> {
        self.calls.lock().values().cloned().collect()
    }

    pub(crate) fn register(&self, scope: &Arc<CallScope>) -> Registration {
        self.calls.lock().insert(scope.handle, Arc::clone(scope));
        Registration { calls: Arc::clone(&self.calls), scope: Arc::clone(scope) }
    }

    /// The call of this toolkit that a message names, if it still runs. Keep this, never the handle.
    pub(super) fn call(&self, handle: Option<u64>) -> Option<Arc<CallScope>> {
        self.calls.lock().get(&handle?).cloned()
    }

    /// The call that a message names, if that may wait for an answer.
    pub(super) fn waiting_call(&self, handle: u64) -> Result<Arc<CallScope>, Refusal> {
        let is_inline = |call: &CallScope| call.tool.as_ref().is_some_and(|tool| tool.definition().inline);
        self.call(Some(handle)).filter(|call| !is_inline(call)).ok_or(Refusal::NoCall)
    }

    /// The same, where it must be the call of a tool.
    pub(super) fn waiting_tool(&self, handle: Option<u64>) -> Result<(Arc<CallScope>, Arc<Tool>), Refusal> {
        let call = self.waiting_call(handle.ok_or(Refusal::NoTool)?)?;
        let tool = call.tool.clone().ok_or(Refusal::NoTool)?;
        Ok((call, tool))
    }

    /// `granted` are the entries of the permission `key`.
    pub(super) fn require(&self, key: &'static str, granted: &[String], name: &str) -> Result<(), Refusal> {
        if any_matches(granted, name) {
            return Ok(());
        }
        Err(Refusal::NotGranted { key, name: shorten(name, 80), place: self.place_for_grants.clone() })
    }

    /// Bounds the threads and the memory that a toolkit makes the host spend. Hold it until `message` is answered.
    pub(super) fn share_of_budget(&self, message: Message<'_>) -> Result<OwnedSemaphorePermit, Refusal> {
        if message.json.len() > ARGUMENT_BYTES {
            return Err(Refusal::TooLarge);
        }
        let cost = 1 + (message.json.len() >> 20) as u32;
        Arc::clone(&self.budget).try_acquire_many_owned(cost).map_err(|_| Refusal::TooManyRequests)
    }

    /// Makes the toolkit's text fit for a terminal or a log.
    pub(super) fn clean(&self, text: String) -> String {
        let text = shorten(&self.secrets.hidden(text), LONGEST_TEXT);
        text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', " ")
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.calls.lock().remove(&self.scope.handle);
        self.scope.end();
    }
}
