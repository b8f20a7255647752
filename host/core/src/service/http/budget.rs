//! What the host may hold for one toolkit's HTTP. That memory is outside the toolkit's `max_memory`.
//!
//! A toolkit may have 64 requests under way, 3 of them with large responses, and 128 MiB of request bodies. Others
//! wait.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::error::HttpError;

/// The budget counts bodies, so the rest of a request must be small.
pub(super) const LARGEST_HEAD: usize = 128 << 10;
/// For the requests that have no answer yet. One past it is refused.
const REQUEST_BYTES: usize = 128 << 20;
/// The requests that are sent, or whose answers the toolkit has not taken yet. Others wait.
const EXCHANGES_AT_ONCE: usize = 64;
/// Of those, only a few may have a response that is larger than this. Others wait to read on.
pub(super) const SMALL_BODY: usize = 512 << 10;
const LARGE_BODIES_AT_ONCE: usize = 3;

pub(super) struct Budget {
    request_bytes: Arc<Semaphore>,
    exchanges: Arc<Semaphore>,
    large_bodies: Arc<Semaphore>,
}

impl Budget {
    pub(super) fn new() -> Self {
        let [request_bytes, exchanges, large_bodies] =
            [REQUEST_BYTES, EXCHANGES_AT_ONCE, LARGE_BODIES_AT_ONCE].map(|size| Arc::new(Semaphore::new(size)));
        Self { request_bytes, exchanges, large_bodies }
    }

    pub(super) fn room_for_a_request(&self, body: &[u8]) -> Result<OwnedSemaphorePermit, HttpError> {
        let bytes = u32::try_from(LARGEST_HEAD + body.len()).unwrap_or(u32::MAX);
        Arc::clone(&self.request_bytes).try_acquire_many_owned(bytes).map_err(|_| HttpError::TooManyRequests)
    }

    pub(super) async fn turn_to_send(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.exchanges).acquire_owned().await.ok()
    }

    pub(super) async fn room_for_a_large_body(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.large_bodies).acquire_owned().await.ok()
    }
}
