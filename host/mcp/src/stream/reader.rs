//! Reads the client's lines, and passes each on to rmcp or refuses it.
//!
//! A line that is no valid message gets an error, and the server carries on. When 1,024 requests are unanswered, or 64
//! MiB of them, it stops reading for up to a second. If none has ended by then, it refuses new requests until one does.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, ErrorCode, GetMeta, JsonRpcMessage, RequestId,
};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::sync::mpsc;

use super::direct::Direct;
use super::unanswered::{MAX_UNANSWERED, MAX_UNANSWERED_BYTES};
use super::{BUFFER_BYTES, MAX_LINE_BYTES, Outbox, Requests, line};
use crate::protocol::error_reply::ErrorReply;
use crate::protocol::incoming::{is_batch, split_batch};
use crate::protocol::revision::Revision;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// How long reading pauses when too many requests are unanswered.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(1);

pub(super) struct Reader {
    pub(super) requests: Arc<Requests>,
    /// The messages of one line go together.
    pub(super) to_rmcp: mpsc::Sender<Vec<ClientJsonRpcMessage>>,
    pub(super) outbox: Outbox,
    /// The one that the client last named.
    pub(super) revision: Revision,
    pub(super) has_initialized: bool,
    pub(super) direct: Direct,
    /// The lines that answer calls which ended at once. They go out together, before the reader next waits.
    pub(super) answers: Vec<u8>,
}

/// What comes of one line.
#[derive(Default)]
struct Accepted {
    messages: Vec<ClientJsonRpcMessage>,
    /// Lines to write at once.
    replies: Vec<Vec<u8>>,
}

impl Reader {
    /// Reads until `input` ends.
    pub(super) async fn read(&mut self, input: impl AsyncRead + Unpin) -> io::Result<()> {
        let requests = Arc::clone(&self.requests);
        let unanswered = &requests.unanswered;
        let to_rmcp = self.to_rmcp.clone();
        let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
        let mut line = Vec::new();
        let mut gave_up_waiting = false;
        loop {
            // Lines that are whole in the buffer need no waiting, and no copy.
            while self.answers.len() < BUFFER_BYTES
                && let Some(end) = memchr::memchr(b'\n', input.buffer())
                && self.direct.start(&input.buffer()[..end], self.has_initialized, &mut self.answers)
            {
                input.consume(end + 1);
            }
            if !self.answers.is_empty() {
                self.send_answers().await;
                continue;
            }
            if input.buffer().is_empty() {
                if input.fill_buf().await?.is_empty() {
                    return Ok(());
                }
                continue;
            }

            // The wait for room must end, because the next line may be the answer or the cancellation
            // that the running requests wait for.
            if !unanswered.is_full() {
                gave_up_waiting = false;
            } else if !gave_up_waiting {
                gave_up_waiting = tokio::time::timeout(WAIT_FOR_ROOM, unanswered.wait_for_room()).await.is_err();
            }
            // The place in the queue is reserved first. This future is dropped when the server stops,
            // and that must not happen between reading a request and passing it on.
            let Ok(permit) = to_rmcp.reserve().await else { return Ok(()) };

            line.clear();
            line.shrink_to(BUFFER_BYTES);
            let length = (&mut input).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).await?;
            if length == 0 {
                return Ok(());
            }
            let mut accepted = Accepted::default();
            let text = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line);
            let outcome = if length == MAX_LINE_BYTES && !line.ends_with(b"\n") {
                Err(line::skip_too_long(&mut input, &mut line).await?)
            } else if is_batch(text) {
                self.accept_batch(text, &mut accepted)
            } else if self.direct.start(text, self.has_initialized, &mut self.answers) {
                continue;
            } else {
                self.accept(text, &mut accepted)
            };
            if let Err(reply) = outcome {
                accepted.replies.push(reply.into_bytes(self.revision));
            }
            permit.send(accepted.messages);
            for reply in accepted.replies {
                // If the writer has ended, it reports why.
                let _ = self.outbox.send(reply).await;
            }
        }
    }

    /// If it is dropped, they are kept.
    pub(super) async fn send_answers(&mut self) {
        // If the writer has ended, it reports why.
        let place = self.outbox.to_writer.reserve().await;
        let answers = std::mem::take(&mut self.answers);
        if let Ok(place) = place
            && !answers.is_empty()
        {
            place.send(self.outbox.flow.unwritten(answers));
        }
    }

    fn accept_batch(&mut self, line: &[u8], accepted: &mut Accepted) -> Result<(), ErrorReply> {
        let mut refusals = Vec::new();
        for message in split_batch(line, self.revision)? {
            if let Err(reply) = self.accept(message, accepted) {
                refusals.push(reply.into_bytes(self.revision));
            }
        }
        let mut awaited = Vec::new();
        for message in &accepted.messages {
            if let JsonRpcMessage::Request(request) = message {
                awaited.push(request.id.clone());
            } else if let Some(id) = cancelled_request(message) {
                awaited.retain(|awaited| awaited != id);
            }
        }
        accepted.replies.extend(self.requests.batches.open(awaited, refusals));
        Ok(())
    }

    /// Adds the message to those for rmcp, unless it is ignored.
    fn accept(&mut self, text: &[u8], accepted: &mut Accepted) -> Result<(), ErrorReply> {
        let Some(message) = line::parse(text)? else { return Ok(()) };
        match &message {
            JsonRpcMessage::Request(request) => {
                self.note_revision(&request.request);
                self.admit(&request.id, text.len())?;
            }
            JsonRpcMessage::Notification(_) => {
                // A cancelled request gets no answer.
                if let Some(id) = cancelled_request(&message) {
                    if let Some(call) = self.requests.unanswered.remove(id) {
                        call.cancel();
                    }
                    accepted.replies.extend(self.requests.batches.settle(id, None));
                }
            }
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => {
                if !self.requests.server_has_sent_one.load(Ordering::Relaxed) {
                    return Ok(());
                }
            }
        }
        // A message is large, and most lines hold one.
        accepted.messages.reserve_exact(1);
        accepted.messages.push(message);
        Ok(())
    }

    fn note_revision(&mut self, request: &ClientRequest) {
        if let ClientRequest::InitializeRequest(initialize) = request {
            self.has_initialized = true;
            self.revision = Revision::named(initialize.params.protocol_version.as_str());
        } else if self.revision == Revision::Unknown
            && let Some(version) = request.get_meta().protocol_version()
        {
            self.revision = Revision::named(version.as_str());
        }
    }

    /// Records a request as unanswered, unless there are too many or its id is in use.
    fn admit(&self, id: &RequestId, bytes: usize) -> Result<(), ErrorReply> {
        let unanswered = &self.requests.unanswered;
        if unanswered.is_full() {
            let why = format!(
                "{MAX_UNANSWERED} requests are under way, or {} MiB of them, and this one did not run. \
                 Try again when some have ended.",
                MAX_UNANSWERED_BYTES >> 20
            );
            return Err(ErrorReply::new(Some(id), ErrorCode::INTERNAL_ERROR, &why));
        }
        if !unanswered.insert(id.clone(), bytes, None) {
            let why = "A request with this id is still running; give each its own.";
            return Err(ErrorReply::new(Some(id), ErrorCode::INVALID_REQUEST, why));
        }
        Ok(())
    }
}

/// The request that `message` cancels.
fn cancelled_request(message: &ClientJsonRpcMessage) -> Option<&RequestId> {
    let JsonRpcMessage::Notification(sent) = message else { return None };
    let ClientNotification::CancelledNotification(cancelled) = &sent.notification else { return None };
    cancelled.params.request_id.as_ref()
}
