//! A call while it runs.

use std::any::Any;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use toolbay_abi::message::CallContext;
use toolbay_system::locks::Mutex;

use super::deadline::Pause;
use super::limits::QUESTIONS_PER_CALL;
use super::{Answer, Approver, Asker, Deadline, Event, Listener, Question, Tool, ViewRules};

/// All that the call path and the services know of one run of a tool, or of one other request to a toolkit.
///
/// A service finds it by its handle, and then holds it in an `Arc`. So it outlives every request that
/// refers to it, and a service that answers late finds it ended, never gone or reused.
pub(crate) struct CallScope {
    /// Names the call to its toolkit.
    pub(crate) handle: u64,
    pub(crate) context: CallContext,
    /// `None` for a request that runs no tool, such as one for a resource.
    pub(crate) tool: Option<Arc<Tool>>,
    pub(crate) origin: Origin,
    pub(crate) span: tracing::Span,
    /// Fires when the caller gives up, or the host shuts down.
    pub(crate) cancellation: CancellationToken,
    pub(crate) deadline: Deadline,
    /// Its own place among its toolkit's running calls, which a call that it makes of that toolkit may use.
    lent_slot: OnceLock<Arc<Semaphore>>,
    /// Held while the person has a question of this call, or of one inside it.
    turn_to_ask: tokio::sync::Mutex<()>,
    questions: AtomicUsize,
    live: Mutex<Live>,
}

/// Where a call comes from. The calls that it makes inherit all but the parent.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    /// The call's own, if it has one.
    pub(crate) approver: Option<Approver>,
    pub(crate) asker: Option<Asker>,
    pub(crate) view: Option<Arc<ViewRules>>,
    pub(crate) tag: Option<Tag>,
    pub(crate) parent: Option<Arc<CallScope>>,
}

/// What a front end ties to a call, to know it again in a hook or a service. No toolkit sees it.
pub type Tag = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
struct Live {
    /// Dropped when the caller stops listening.
    listener: Option<Listener>,
    has_ended: bool,
    /// Made when it is first asked for.
    over: Option<CancellationToken>,
}

impl CallScope {
    pub(crate) fn new(
        context: CallContext,
        tool: Option<Arc<Tool>>,
        origin: Origin,
        listener: Option<Listener>,
        cancellation: CancellationToken,
        deadline: Deadline,
    ) -> Self {
        Self {
            handle: next_handle(),
            context,
            tool,
            origin,
            span: tracing::Span::current(),
            cancellation,
            deadline,
            lent_slot: OnceLock::new(),
            turn_to_ask: tokio::sync::Mutex::new(()),
            questions: AtomicUsize::new(0),
            live: Mutex::new(Live { listener, ..Live::default() }),
        }
    }

    /// This call, and then each that it is inside, outward.
    pub(crate) fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.origin.parent.as_deref())
    }

    pub(crate) fn lent_slot(&self) -> Arc<Semaphore> {
        Arc::clone(self.lent_slot.get_or_init(|| Arc::new(Semaphore::new(1))))
    }

    /// Stops the clock of this call, and of those that wait for it.
    pub(crate) fn pause(&self) -> Vec<Pause<'_>> {
        self.chain().map(|scope| scope.deadline.pause()).collect()
    }

    /// Puts a question of `tool` to the person behind this call.
    pub(crate) async fn ask(&self, tool: &Arc<Tool>, message: String, schema: Value) -> Answer {
        let Some(asker) = &self.origin.asker else {
            return Answer::Unavailable(
                "there is nobody to ask here; that takes a terminal, an MCP client with elicitation, or an app that \
                 sets `on_ask`"
                    .to_owned(),
            );
        };
        let outermost = self.chain().last().unwrap_or(self);
        // Each stops the clock, so without a bound a tool could run for ever.
        if outermost.questions.fetch_add(1, Ordering::Relaxed) >= QUESTIONS_PER_CALL {
            return Answer::Unavailable(format!("one call may ask {QUESTIONS_PER_CALL} questions at most"));
        }
        let _paused = self.pause();
        let _turn = outermost.turn_to_ask.lock().await;
        let id = self.context.call_id.clone();
        asker.ask(Question { tool: Arc::clone(tool), message, schema, id, user: self.context.user.clone() }).await
    }

    /// Tells the caller, if it still listens.
    pub(crate) fn report(&self, event: impl FnOnce() -> Event) {
        let listener = self.live.lock().listener.clone();
        if let Some(listener) = listener {
            listener(event());
        }
    }

    pub(crate) fn has_listener(&self) -> bool {
        self.live.lock().listener.is_some()
    }

    /// Fires when the call is cancelled, or has ended.
    pub(crate) fn over(&self) -> CancellationToken {
        let mut live = self.live.lock();
        let over = live.over.get_or_insert_with(|| self.cancellation.child_token()).clone();
        if live.has_ended {
            over.cancel();
        }
        over
    }

    /// The caller has given up.
    pub(crate) fn abandon(&self) {
        // It is the app's, so it is dropped outside the lock.
        let listener = self.live.lock().listener.take();
        drop(listener);
        self.cancellation.cancel();
    }

    /// The tool has answered, or is gone.
    pub(crate) fn end(&self) {
        let before = std::mem::replace(&mut *self.live.lock(), Live { has_ended: true, ..Live::default() });
        if let Some(over) = before.over {
            over.cancel();
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.live.lock().has_ended
    }
}

/// Never 0, and never the same twice.
pub(crate) fn next_handle() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
