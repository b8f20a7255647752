//! One toolkit's events. The next is sent when the last has been answered, so they arrive in order, and an update
//! of the toolkit falls between two of them.
//!
//! A worker whose listener passes the `timeout` is replaced. In the host's process, the next event waits until that
//! listener ends or the toolkit is updated.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio_util::sync::{CancellationToken, DropGuard};
use toolbay_abi::host::Message;
use toolbay_abi::message::{self, CallContext};
use toolbay_abi::pattern::any_matches;
use toolbay_root::Secrets;
use toolbay_schema::suggest::shorten;
use toolbay_system::locks::{Condvar, Mutex};

use crate::model::limits::{WAITING_EVENT_BYTES, WAITING_EVENTS};
use crate::toolkit::Endpoint;

/// A flood of losses makes one line in this time, with their count.
const LOG_LOSSES_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Emitted {
    pub(super) name: String,
    pub(super) json: Vec<u8>,
}

/// What one toolkit hears.
#[derive(Default)]
pub(crate) struct Subscription {
    pub(crate) declared: Vec<String>,
    pub(crate) granted: Vec<String>,
    /// `None` while the toolkit is paused. Its events then wait.
    pub(crate) endpoint: Option<Endpoint>,
}

impl Subscription {
    fn hears(&self, name: &str) -> bool {
        any_matches(&self.declared, name) && any_matches(&self.granted, name)
    }
}

pub(super) struct Queue {
    root: String,
    toolkit: String,
    state: Mutex<State>,
    idle: Condvar,
    /// Told of each change to the subscription.
    subscribed: Notify,
    /// Cancels the event that is being handled.
    closed: CancellationToken,
    secrets: Secrets,
}

#[derive(Default)]
struct State {
    subscription: Subscription,
    waiting: VecDeque<Arc<Emitted>>,
    bytes: usize,
    is_delivering: bool,
    lost: u64,
    /// When losses were last logged, and how many there were by then.
    logged: Option<(Instant, u64)>,
}

impl Queue {
    pub(super) fn new(root: &str, toolkit: &str, secrets: Secrets) -> Self {
        Self {
            root: root.to_owned(),
            toolkit: toolkit.to_owned(),
            state: Mutex::default(),
            idle: Condvar::new(),
            subscribed: Notify::new(),
            closed: CancellationToken::new(),
            secrets,
        }
    }

    pub(super) fn subscribe(self: &Arc<Self>, subscription: Subscription) {
        self.state.lock().subscription = subscription;
        self.subscribed.notify_waiters();
        self.start_delivering();
    }

    /// The toolkit is down. Its events wait until it is back.
    pub(super) fn hold(&self) {
        self.state.lock().subscription.endpoint = None;
        self.subscribed.notify_waiters();
    }

    pub(super) fn hears(&self, name: &str) -> bool {
        self.state.lock().subscription.hears(name)
    }

    pub(super) fn push(self: &Arc<Self>, event: Arc<Emitted>) {
        let mut state = self.state.lock();
        if state.waiting.len() >= WAITING_EVENTS || state.bytes + event.json.len() > WAITING_EVENT_BYTES {
            drop(state);
            let mebibytes = WAITING_EVENT_BYTES >> 20;
            let why =
                format!("`{}` does not fit in its queue of {WAITING_EVENTS} events or {mebibytes} MiB", event.name);
            return self.note_loss(1, &why);
        }
        state.bytes += event.json.len();
        state.waiting.push_back(event);
        drop(state);
        self.start_delivering();
    }

    fn start_delivering(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let Some(endpoint) = &state.subscription.endpoint else { return };
        if state.is_delivering || state.waiting.is_empty() {
            return;
        }
        let executor = endpoint.executor.clone();
        state.is_delivering = true;
        drop(state);
        let queue = Arc::clone(self);
        executor.spawn(async move {
            while let Some((event, endpoint)) = queue.next() {
                let listener_ended = CancellationToken::new();
                queue.deliver(&event, &endpoint, listener_ended.clone().drop_guard()).await;
                queue.wait_for_listener(&listener_ended, &endpoint).await;
            }
            queue.log_unlogged_losses();
        });
    }

    /// `None` ends the delivering.
    fn next(&self) -> Option<(Arc<Emitted>, Endpoint)> {
        let mut state = self.state.lock();
        while let Some(endpoint) = state.subscription.endpoint.clone()
            && let Some(event) = state.waiting.pop_front()
        {
            state.bytes -= event.json.len();
            // The grant may have been withdrawn while it waited.
            if state.subscription.hears(&event.name) {
                return Some((event, endpoint));
            }
        }
        state.is_delivering = false;
        self.idle.notify_all();
        None
    }

    /// An event is never sent twice, as it may have had its effect.
    async fn deliver(&self, event: &Emitted, endpoint: &Endpoint, held_by_listener: DropGuard) {
        let name = &event.name;
        if endpoint.instance.runner.parked().is_some() {
            return self.note_loss(1, &format!("`{name}` came while the toolkit is parked"));
        }
        let scope = endpoint.scope(CallContext::default(), &self.closed);
        let message = Message { name: message::EVENT.as_bytes(), json: &event.json, bytes: &[] };
        match endpoint.send(message, &scope, held_by_listener).await.map(|answer| answer.get().result().err()) {
            Ok(None) => {}
            Ok(Some(error)) => {
                let error = shorten(&self.secrets.hidden(error), 2000).replace(char::is_control, " ");
                tracing::warn!(root = self.root, toolkit = self.toolkit, "its listener for `{name}` failed: {error}");
            }
            Err(_) if self.closed.is_cancelled() => {}
            Err(cause) => self.note_loss(1, &format!("`{name}` was not handled. {cause}")),
        }
    }

    /// A listener that has passed its timeout may still run. Its instance gets no other event until it has ended.
    async fn wait_for_listener(&self, ended: &CancellationToken, endpoint: &Endpoint) {
        while !ended.is_cancelled() {
            let subscribed = self.subscribed.notified();
            let is_same = |now: &Endpoint| Arc::ptr_eq(&now.instance, &endpoint.instance);
            if !self.state.lock().subscription.endpoint.as_ref().is_some_and(is_same) {
                return;
            }
            ended.run_until_cancelled(subscribed).await;
        }
    }

    pub(super) fn note_loss(&self, count: u64, why: &str) {
        let mut state = self.state.lock();
        state.lost += count;
        let lost = state.lost;
        if state.logged.is_some_and(|(at, _)| at.elapsed() < LOG_LOSSES_EVERY) {
            return;
        }
        state.logged = Some((Instant::now(), lost));
        drop(state);
        let why = self.secrets.hidden(why.to_owned());
        tracing::warn!(root = self.root, toolkit = self.toolkit, lost, "it has lost an event: {why}");
    }

    /// Makes sure that the log has the whole count once a flood is over.
    fn log_unlogged_losses(&self) {
        let mut state = self.state.lock();
        let lost = state.lost;
        let Some((_, logged)) = state.logged.as_mut().filter(|(_, logged)| *logged < lost) else { return };
        *logged = lost;
        drop(state);
        tracing::warn!(root = self.root, toolkit = self.toolkit, lost, "it has lost {lost} events in all");
    }

    pub(super) fn lost(&self) -> u64 {
        self.state.lock().lost
    }

    pub(super) fn wait_until_idle(&self, until: Instant) {
        drop(self.idle.wait_while_until(self.state.lock(), |state| state.is_delivering, until));
    }

    /// The toolkit is gone, or listens no more.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        state.subscription = Subscription::default();
        state.bytes = 0;
        let unsent = std::mem::take(&mut state.waiting).len();
        drop(state);
        self.subscribed.notify_waiters();
        self.closed.cancel();
        if unsent > 0 {
            self.note_loss(unsent as u64, &format!("it stopped listening while {unsent} waited"));
            self.log_unlogged_losses();
        }
    }
}
