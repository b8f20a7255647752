//! The client's requests that have been read and not answered yet.

use std::collections::HashSet;

use parking_lot::Mutex;
use rmcp::model::RequestId;
use tokio::sync::Notify;

/// With this many requests unanswered, the reader waits briefly for room, and then refuses more.
pub(super) const MAX_UNANSWERED: usize = 1024;

#[derive(Default)]
pub(super) struct Unanswered {
    ids: Mutex<HashSet<RequestId>>,
    removed: Notify,
}

impl Unanswered {
    /// Returns `false` if a request with this id is already waiting for its answer.
    pub(super) fn insert(&self, id: RequestId) -> bool {
        self.ids.lock().insert(id)
    }

    pub(super) fn remove(&self, id: &RequestId) {
        self.ids.lock().remove(id);
        self.removed.notify_one();
    }

    pub(super) fn is_full(&self) -> bool {
        self.len() >= MAX_UNANSWERED
    }

    pub(super) async fn wait_for_room(&self) {
        while self.is_full() {
            self.removed.notified().await;
        }
    }

    pub(super) async fn wait_until_empty(&self) {
        while self.len() > 0 {
            self.removed.notified().await;
        }
    }

    fn len(&self) -> usize {
        self.ids.lock().len()
    }
}
