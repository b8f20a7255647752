//! Reads the client's lines, and passes each on to rmcp or refuses it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rmcp::model::{ClientJsonRpcMessage, ClientNotification, ErrorCode, JsonRpcMessage, RequestId};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::sync::mpsc;

use super::unanswered::MAX_UNANSWERED;
use super::{BUFFER_BYTES, MAX_LINE_BYTES, Requests, line};
use crate::error_reply::ErrorReply;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// How long reading pauses when too many requests are unanswered.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(1);

pub(super) struct Reader {
    pub(super) requests: Arc<Requests>,
    pub(super) to_rmcp: mpsc::Sender<ClientJsonRpcMessage>,
    pub(super) to_writer: mpsc::Sender<Vec<u8>>,
}

impl Reader {
    /// Reads until `input` ends.
    pub(super) async fn read(&self, input: impl AsyncRead + Unpin) -> io::Result<()> {
        let unanswered = &self.requests.unanswered;
        let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
        let mut line = Vec::new();
        let mut gave_up_waiting = false;
        loop {
            // The wait for room must end, because the next line may be the answer or the cancellation
            // that the running requests wait for.
            if !unanswered.is_full() {
                gave_up_waiting = false;
            } else if !gave_up_waiting {
                gave_up_waiting = tokio::time::timeout(WAIT_FOR_ROOM, unanswered.wait_for_room()).await.is_err();
            }
            // The place in the queue is reserved first. This future is dropped when the server stops,
            // and that must not happen between reading a request and passing it on.
            let Ok(permit) = self.to_rmcp.reserve().await else { return Ok(()) };

            line.clear();
            line.shrink_to(BUFFER_BYTES);
            let length = (&mut input).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).await?;
            if length == 0 {
                return Ok(());
            }
            let accepted = if length == MAX_LINE_BYTES && !line.ends_with(b"\n") {
                Err(line::skip_too_long(&mut input, &mut line).await?)
            } else {
                self.accept(line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line))
            };
            match accepted {
                Ok(Some(message)) => permit.send(message),
                Ok(None) => {}
                Err(reply) => {
                    // If the writer has ended, it reports why.
                    let _ = self.to_writer.send(reply.into_bytes()).await;
                }
            }
        }
    }

    /// The message for rmcp, or `None` if the line is ignored.
    fn accept(&self, line: &[u8]) -> Result<Option<ClientJsonRpcMessage>, ErrorReply> {
        let Some(message) = line::parse(line)? else { return Ok(None) };
        match &message {
            JsonRpcMessage::Request(request) => self.admit(&request.id)?,
            JsonRpcMessage::Notification(sent) => {
                // A cancelled request gets no answer.
                if let ClientNotification::CancelledNotification(cancelled) = &sent.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.requests.unanswered.remove(id);
                }
            }
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => {
                if !self.requests.server_has_sent_one.load(Ordering::Relaxed) {
                    return Ok(None);
                }
            }
        }
        Ok(Some(message))
    }

    /// Records a request as unanswered, unless there are too many or its id is in use.
    fn admit(&self, id: &RequestId) -> Result<(), ErrorReply> {
        let unanswered = &self.requests.unanswered;
        if unanswered.is_full() {
            let why = format!(
                "{MAX_UNANSWERED} requests are under way, and this one did not run. Try again when some have ended."
            );
            return Err(ErrorReply::new(Some(id), ErrorCode::INTERNAL_ERROR, &why));
        }
        if !unanswered.insert(id.clone()) {
            let why = "A request with this id is still running; give each its own.";
            return Err(ErrorReply::new(Some(id), ErrorCode::INVALID_REQUEST, why));
        }
        Ok(())
    }
}
