//! The toolkit that sends messages, as its services see it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use toolbay_schema::suggest::shorten;

use crate::executor::Executor;
use crate::model::{CallScope, Secrets};

const LONGEST_TEXT: usize = 16 << 10;

type RunningCalls = Arc<Mutex<HashMap<u64, Arc<CallScope>>>>;

pub(crate) struct Sender {
    pub(super) toolkit: String,
    pub(super) secrets: Secrets,
    pub(super) executor: Executor,
    /// Fires when the toolkit stops.
    pub(super) stopped: CancellationToken,
    calls: RunningCalls,
}

/// Lets services find a call by its handle. Dropping it ends the call.
pub(crate) struct Registration {
    calls: RunningCalls,
    scope: Arc<CallScope>,
}

impl Sender {
    pub(super) fn new(toolkit: &str, secrets: Secrets, executor: Executor) -> Self {
        Self {
            toolkit: toolkit.to_owned(),
            secrets,
            executor,
            stopped: CancellationToken::new(),
            calls: Arc::default(),
        }
    }

    pub(crate) fn register(&self, scope: &Arc<CallScope>) -> Registration {
        self.calls.lock().insert(scope.handle, Arc::clone(scope));
        Registration { calls: Arc::clone(&self.calls), scope: Arc::clone(scope) }
    }

    /// The call of this toolkit that a message names, if it still runs. Keep this, never the handle.
    pub(super) fn call(&self, handle: Option<u64>) -> Option<Arc<CallScope>> {
        self.calls.lock().get(&handle?).cloned()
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
