//! What runs a toolkit's code. The call path knows only [`Backend`].
//!
//! `native` calls a vtable in this process, for loaded and built-in toolkits alike. Their messages
//! come back through `link` to `services`, of which `http`, limited to a `reach`, is the largest.
//! The other backend is in `worker`.

mod http;
mod link;
pub(crate) mod native;
pub(crate) mod reach;
pub(crate) mod services;
mod stop;

use std::sync::Arc;

use serde_json::Value;
use toolbay_abi::Answer;

pub(crate) use self::stop::{Phase, StopSignal};

/// The status of a call whose worker ended before it answered. No plugin can send it.
pub(crate) const WORKER_ENDED: u32 = u32::MAX;

/// A plugin whose code is loaded, and of which a toolkit can be made.
pub(crate) trait Factory {
    fn settings_schema(&self) -> Result<Option<Value>, String>;

    /// Returns the toolkit, and the JSON of its definitions.
    fn create(self: Box<Self>, setup: &[u8], inbox: Arc<dyn Inbox>) -> Result<(Arc<dyn Backend>, Vec<u8>), String>;
}

/// A running toolkit. Dropping the last reference stops it, on another thread.
pub(crate) trait Backend: Send + Sync {
    /// The toolkit, if it is in this process and so can run on the caller's thread.
    fn as_native(&self) -> Option<&native::Native>;

    /// Starts a call without waiting. `done` runs exactly once.
    fn start(self: Arc<Self>, job: Job, twin: Twin, done: Done);

    /// Asks a call to stop.
    fn cancel(self: Arc<Self>, handle: u64);

    fn stop_signal(&self) -> StopSignal;

    /// Why it has given up after a crash loop.
    fn parked(&self) -> Option<String> {
        None
    }
}

/// Takes a toolkit's named messages.
pub(crate) trait Inbox: Send + Sync {
    /// Runs `done` at most once; there is none if the sender wants no answer.
    fn receive(&self, name: &[u8], json: &[u8], bytes: &[u8], done: Option<Done>);

    /// Ends all that is under way, and answers what comes later at once.
    fn close(&self);
}

pub(crate) type Done = Box<dyn FnOnce(Answer<'_>) + Send>;

/// One call, as the ABI carries it.
pub(crate) struct Job {
    pub(crate) handle: u64,
    pub(crate) tool: Arc<str>,
    pub(crate) arguments: Vec<u8>,
    pub(crate) context: Vec<u8>,
    pub(crate) is_inline: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Twin {
    Sync,
    Async,
}

impl Job {
    /// The tool, the arguments and the context.
    pub(crate) fn parts(&self) -> [&[u8]; 3] {
        [self.tool.as_bytes(), &self.arguments, &self.context]
    }
}
