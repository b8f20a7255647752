//! The client's requests that have been read and not answered yet.

use std::collections::HashMap;

use rmcp::model::RequestId;
use tokio::sync::Notify;
use toolbay::CancellationToken;
use toolbay_system::locks::Mutex;

/// With this many requests unanswered, or this many bytes of them, the reader waits briefly for room, and then
/// refuses more.
pub(super) const MAX_UNANSWERED: usize = 1024;
pub(super) const MAX_UNANSWERED_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Unanswered {
    state: Mutex<State>,
    removed: Notify,
}

#[derive(Default)]
struct State {
    requests: HashMap<RequestId, Entry>,
    bytes: usize,
}

struct Entry {
    bytes: usize,
    /// Set for one that rmcp does not know of, and so cannot cancel.
    cancel: Option<CancellationToken>,
}

impl State {
    fn is_full(&self) -> bool {
        self.requests.len() >= MAX_UNANSWERED || self.bytes >= MAX_UNANSWERED_BYTES
    }
}

impl Unanswered {
    pub(super) fn has_room_for(&self, id: &RequestId) -> bool {
        let state = self.state.lock();
        !state.is_full() && !state.requests.contains_key(id)
    }

    /// Returns `false` if a request with this id is already waiting for its answer.
    pub(super) fn insert(&self, id: RequestId, bytes: usize, cancel: Option<CancellationToken>) -> bool {
        let mut state = self.state.lock();
        if state.requests.contains_key(&id) {
            return false;
        }
        state.requests.insert(id, Entry { bytes, cancel });
        state.bytes += bytes;
        true
    }

    /// Returns what cancels it.
    pub(super) fn remove(&self, id: &RequestId) -> Option<CancellationToken> {
        let mut state = self.state.lock();
        let entry = state.requests.remove(id)?;
        state.bytes -= entry.bytes;
        self.removed.notify_one();
        entry.cancel
    }

    pub(super) fn is_full(&self) -> bool {
        self.state.lock().is_full()
    }

    pub(super) async fn wait_for_room(&self) {
        while self.is_full() {
            self.removed.notified().await;
        }
    }

    pub(super) async fn wait_until_empty(&self) {
        while !self.is_empty() {
            self.removed.notified().await;
        }
    }

    fn is_empty(&self) -> bool {
        self.state.lock().requests.is_empty()
    }
}
