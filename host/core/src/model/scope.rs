//! A call while it runs.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use toolbay_abi::message::CallContext;

use super::call::Listener;
use super::{Approver, Deadline, Event, Options};

/// All that the call path and the services know of one run of a tool.
///
/// A service finds it by its handle, and then holds it in an `Arc`. So it outlives every request that
/// refers to it, and a service that answers late finds it ended, never gone or reused.
pub(crate) struct CallScope {
    /// Names the call to its toolkit.
    pub(crate) handle: u64,
    pub(crate) context: CallContext,
    /// Puts questions to a person.
    pub(crate) asker: Option<Approver>,
    pub(crate) span: tracing::Span,
    /// Fires when the caller gives up, or the host shuts down.
    pub(crate) cancellation: CancellationToken,
    /// How many calls this one is inside.
    #[expect(dead_code, reason = "only a service that calls another tool needs it")]
    pub(crate) depth: u8,
    pub(crate) deadline: Deadline,
    /// Dropped when the caller stops listening.
    listener: Mutex<Option<Listener>>,
    has_ended: AtomicBool,
}

impl CallScope {
    pub(crate) fn new(
        context: CallContext,
        options: &Options,
        asker: Option<Approver>,
        cancellation: CancellationToken,
        deadline: Deadline,
    ) -> Self {
        Self {
            handle: next_handle(),
            context,
            asker,
            span: tracing::Span::current(),
            cancellation,
            depth: options.depth,
            deadline,
            listener: Mutex::new(options.listener.clone()),
            has_ended: AtomicBool::new(false),
        }
    }

    /// Tells the caller, if it still listens.
    pub(crate) fn report(&self, event: impl FnOnce() -> Event) {
        let listener = self.listener.lock().clone();
        if let Some(listener) = listener {
            listener(event());
        }
    }

    /// The caller has given up.
    pub(crate) fn abandon(&self) {
        self.drop_listener();
        self.cancellation.cancel();
    }

    /// The tool has answered, or is gone.
    pub(crate) fn end(&self) {
        self.has_ended.store(true, Ordering::Release);
        self.drop_listener();
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Acquire)
    }

    fn drop_listener(&self) {
        // It is the app's, so it is dropped outside the lock.
        let listener = self.listener.lock().take();
        drop(listener);
    }
}

/// Never 0, and never the same twice.
pub(crate) fn next_handle() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
