//! Reads the bodies of requests, within a bound on all of them together.
//!
//! All large requests under way may have 32 MiB together; another waits up to 10 s, and then gets 503. A client that
//! reads none of its response for 15 s is dropped.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::refusal::Refusal;

/// How long a client may take to send a body.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(30);
/// How much of a refused body is read and discarded. A client that is still sending when the
/// connection closes gets a reset, and never sees the refusal.
const MAX_DISCARDED_BYTES: usize = 32 << 20;
/// The bytes of all large bodies that are being read, or whose calls still run.
const LARGE_BODIES_BYTES: usize = 32 << 20;
/// Smaller bodies are bounded by the number of connections, and never wait behind a slow upload.
const LARGE_BODY: usize = 64 << 10;
const WAIT_FOR_ROOM: Duration = Duration::from_secs(10);

pub(super) struct Uploads {
    max_body: usize,
    room: Arc<Semaphore>,
}

pub(super) struct Upload {
    pub(super) bytes: Vec<u8>,
    /// A large body's share of the bound.
    pub(super) room: Option<OwnedSemaphorePermit>,
}

impl Uploads {
    pub(super) fn new(max_body: usize) -> Self {
        Self { max_body, room: Arc::new(Semaphore::new(LARGE_BODIES_BYTES)) }
    }

    pub(super) async fn read(&self, mut body: Incoming) -> Result<Upload, Refusal> {
        let read = self.read_within_limits(&mut body).await;
        if read.as_ref().is_err_and(|refusal| refusal.status != StatusCode::REQUEST_TIMEOUT) {
            self.discard(body).await;
        }
        read
    }

    async fn read_within_limits(&self, body: &mut Incoming) -> Result<Upload, Refusal> {
        let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        self.check_size(declared.unwrap_or(0))?;
        let mut bytes = Vec::new();
        let mut room = None;
        if declared.is_none_or(|length| length <= LARGE_BODY) {
            read_past(body, &mut bytes, LARGE_BODY.min(self.max_body)).await?;
            self.check_size(bytes.len())?;
        }
        if declared.unwrap_or(bytes.len()) > LARGE_BODY {
            let share = declared.unwrap_or(self.max_body).min(LARGE_BODIES_BYTES);
            let waited = timeout(WAIT_FOR_ROOM, Arc::clone(&self.room).acquire_many_owned(share as u32)).await;
            let Ok(Ok(permit)) = waited else {
                let message = "The server has too many large requests, and nothing ran. Try again shortly.";
                return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "bytes", message));
            };
            room = Some(permit);
            bytes.reserve_exact(share.saturating_sub(bytes.len()));
            read_past(body, &mut bytes, self.max_body).await?;
            self.check_size(bytes.len())?;
        }
        Ok(Upload { bytes, room })
    }

    fn check_size(&self, length: usize) -> Result<(), Refusal> {
        let limit = self.max_body;
        if length <= limit {
            return Ok(());
        }
        let message = format!("The body is larger than {limit} bytes; send less, or raise `max_body` under [serve].");
        Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "body", message))
    }

    /// Reads a body without keeping it, so that its client sees the response.
    pub(super) async fn discard(&self, mut body: Incoming) {
        let mut left = self.max_body.saturating_add(MAX_DISCARDED_BYTES);
        let read = async {
            while left > 0
                && let Some(Ok(frame)) = body.frame().await
            {
                left = left.saturating_sub(frame.data_ref().map_or(0, |data| data.len()));
            }
        };
        let _ = timeout(UPLOAD_TIMEOUT, read).await;
    }
}

/// Reads to the end of `body`, or until `bytes` is longer than `limit`.
async fn read_past(body: &mut Incoming, bytes: &mut Vec<u8>, limit: usize) -> Result<(), Refusal> {
    let read = async {
        while bytes.len() <= limit
            && let Some(frame) = body.frame().await
        {
            bytes.extend_from_slice(&frame?.into_data().unwrap_or_default());
        }
        Ok::<_, hyper::Error>(())
    };
    match timeout(UPLOAD_TIMEOUT, read).await {
        Ok(Ok(())) => Ok(()),
        _ => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "body", "The body did not arrive whole.")),
    }
}
