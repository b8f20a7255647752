//! The responses that a toolkit has open. Bytes are taken from the server only when the toolkit asks for them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Response;
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};
use toolbay_abi::host::Message;
use toolbay_abi::message::HttpStream;
use toolbay_system::locks::Mutex;

use super::error::{HttpError, MOST_STREAMS};
use crate::model::next_handle;
use crate::service::Sender;
use crate::service::request::{Responder, Service, parse};

/// A read may wait for the server for any time, but a stream that nobody reads is closed after this.
const LONGEST_UNREAD: Duration = Duration::from_secs(300);

pub(super) struct Streams {
    places: Arc<Semaphore>,
    open: Mutex<HashMap<u64, Open>>,
}

struct Open {
    /// Takes each read to the task that holds the response.
    reads: mpsc::Sender<Responder<'static>>,
    _closes: DropGuard,
    _place: OwnedSemaphorePermit,
}

impl Default for Streams {
    fn default() -> Self {
        Self { places: Arc::new(Semaphore::new(MOST_STREAMS)), open: Mutex::default() }
    }
}

impl Streams {
    pub(super) fn reserve(&self) -> Result<OwnedSemaphorePermit, HttpError> {
        Arc::clone(&self.places).try_acquire_owned().map_err(|_| HttpError::TooManyStreams)
    }

    /// Keeps `response` until it is read to its end, is closed, or one of `ends` fires. Call it inside the runtime.
    pub(super) fn add(
        self: &Arc<Self>,
        response: Response,
        place: OwnedSemaphorePermit,
        ends: [CancellationToken; 2],
    ) -> u64 {
        let id = next_handle();
        let [first_end, second_end] = ends;
        let closed = first_end.child_token();
        let (reads, waiting) = mpsc::channel(1);
        self.open.lock().insert(id, Open { reads, _closes: closed.clone().drop_guard(), _place: place });
        let streams = Arc::clone(self);
        tokio::spawn(async move {
            let mut reader = Reader { response, waiting, reading: None };
            let serving = second_end.run_until_cancelled(reader.serve());
            let ended = closed.run_until_cancelled(serving).await.flatten();
            // Its place is free by the time that the toolkit hears of the end.
            streams.open.lock().remove(&id);
            reader.finish(ended.unwrap_or(Err(HttpError::NoSuchStream)));
        });
        id
    }
}

struct Reader {
    response: Response,
    waiting: mpsc::Receiver<Responder<'static>>,
    reading: Option<Responder<'static>>,
}

impl Reader {
    /// Answers every read but the last, which it leaves in `reading`.
    async fn serve(&mut self) -> Result<(), HttpError> {
        loop {
            if self.reading.is_none() {
                let next = tokio::time::timeout(LONGEST_UNREAD, self.waiting.recv()).await;
                self.reading = Some(next.ok().flatten().ok_or(HttpError::NoSuchStream)?);
            }
            let chunk = self.response.chunk().await.map_err(|error| HttpError::BrokeOff(error.without_url()))?;
            let Some(bytes) = chunk else { return Ok(()) };
            // No bytes would mean the end.
            if let Some(responder) = self.reading.take_if(|_| !bytes.is_empty()) {
                responder.answer(&json!({}), &bytes);
            }
        }
    }

    fn finish(mut self, ended: Result<(), HttpError>) {
        self.waiting.close();
        for responder in self.reading.take().into_iter().chain(self.waiting.try_recv()) {
            match &ended {
                Ok(()) => responder.done(),
                Err(error) => responder.fail(error),
            }
        }
    }
}

pub(super) struct ReadService(pub(super) Arc<Streams>);

impl Service for ReadService {
    fn serve(&self, _: &Sender, message: Message<'_>, responder: Responder<'_>) {
        let HttpStream { stream, .. } = match parse(message) {
            Ok(name) => name,
            Err(error) => return responder.fail(&error),
        };
        let reads = self.0.open.lock().get(&stream).map(|open| open.reads.clone());
        let Some(reads) = reads else { return responder.fail(&HttpError::NoSuchStream) };
        match reads.try_send(responder.keep()) {
            Ok(()) => {}
            Err(mpsc::error::TrySendError::Full(responder)) => responder.fail(&HttpError::ReadTwice),
            Err(mpsc::error::TrySendError::Closed(responder)) => responder.fail(&HttpError::NoSuchStream),
        }
    }
}

pub(super) struct CloseService(pub(super) Arc<Streams>);

impl Service for CloseService {
    fn serve(&self, _: &Sender, message: Message<'_>, responder: Responder<'_>) {
        match parse(message) {
            Ok(HttpStream { stream, .. }) => {
                self.0.open.lock().remove(&stream);
                responder.done();
            }
            Err(error) => responder.fail(&error),
        }
    }
}
