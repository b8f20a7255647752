//! What every way to run a toolkit offers.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use toolbay_abi::Answer;
use toolbay_abi::host::{self, Inbox, Message};
use toolbay_sandbox::Report;

use super::{AliveGuard, DeniedSlot, RunError};
use crate::model::{Twin, Workers};

/// A plugin whose code is loaded, and of which a toolkit can be made.
pub(crate) trait Factory {
    fn settings_schema(&self) -> Result<Option<Value>, RunError>;

    /// Makes a toolkit whose messages go to `inbox`. `guard` is dropped once nothing of it is left.
    fn create(
        self: Box<Self>,
        setup: &[u8],
        inbox: Arc<dyn Inbox>,
        guard: AliveGuard,
    ) -> Result<Arc<dyn Runner>, RunError>;
}

/// A running toolkit. Dropping the last reference stops it, on another thread.
pub(crate) trait Runner: Send + Sync {
    /// The JSON of its definitions. It blocks.
    fn definitions(&self) -> Result<Vec<u8>, RunError>;

    /// Asks for them once more, beside its calls, without waiting.
    fn definitions_again(self: Arc<Self>, on_outcome: OnOutcome);

    /// The toolkit, if it is in this process and so can run on the caller's thread.
    fn in_this_process(&self) -> Option<&host::Toolkit> {
        None
    }

    /// Starts a call without waiting.
    fn start(self: Arc<Self>, job: Job, on_outcome: OnOutcome);

    /// Asks a call to stop. Returns how long it is worth waiting to see that it has.
    fn cancel(self: Arc<Self>, handle: u64) -> Duration;

    /// Sends it a message without waiting. `handle` names that in [`cancel`](Self::cancel).
    fn send(self: Arc<Self>, handle: u64, message: Message<'_>, on_outcome: OnOutcome);

    /// How it is confined, if it is sandboxed.
    fn confinement(&self) -> Option<Arc<Report>> {
        None
    }

    fn workers(&self) -> Workers {
        Workers::default()
    }

    /// Why it has given up after a crash loop.
    fn parked(&self) -> Option<String> {
        None
    }
}

/// One call, as the ABI carries it.
pub(crate) struct Job {
    pub(crate) handle: u64,
    pub(crate) tool: Arc<str>,
    pub(crate) arguments: Vec<u8>,
    pub(crate) context: Vec<u8>,
    pub(crate) twin: Twin,
    /// Whether the tool is short, so that a worker need not hand it to another thread.
    pub(crate) is_inline: bool,
    /// Set for a sandboxed toolkit.
    pub(crate) denied: Option<DeniedSlot>,
}

impl Job {
    pub(super) fn as_call(&self) -> host::Call<'_> {
        host::Call {
            handle: self.handle,
            tool: self.tool.as_bytes(),
            arguments: &self.arguments,
            context: &self.context,
        }
    }
}

/// How a call or a message ended.
pub(crate) type Outcome<'a> = Result<Answer<'a>, WorkerEnded>;

/// Runs exactly once, on any thread.
pub(crate) type OnOutcome = Box<dyn FnOnce(Outcome<'_>) + Send>;

/// The worker ended before it answered.
#[derive(Clone, Debug, thiserror::Error)]
#[error("The toolkit's worker {how}. The call was not repeated, and may have had part of its effect.")]
pub(crate) struct WorkerEnded {
    /// Continues "the worker", as in "exited with code 7".
    pub(super) how: String,
}
