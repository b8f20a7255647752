//! One client on a byte stream, a message a line.
//!
//! rmcp's own transport gives up on running calls five seconds after the input ends, leaves some bad
//! requests unanswered, and reads without limit. This one keeps count of what it owes.

use std::collections::HashSet;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ErrorCode, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::{RoleServer, ServiceExt};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::{Notify, mpsc};

use crate::handler::{Handler, Shared};
use crate::incoming::{Head, refusal};
use crate::lock;

/// Room for the largest arguments, so that the host's own refusal is the one that a model sees.
const LONGEST_LINE: usize = toolbay::limits::ARGUMENT_BYTES + (1 << 20);
/// With this many requests unanswered, reading waits a moment, and then more are refused.
const MOST_OWED: usize = 1024;
const QUEUE: usize = 128;
const BUFFER: usize = 64 << 10;

#[derive(Default)]
struct Ledger {
    owed: Mutex<HashSet<RequestId>>,
    settled: Notify,
    /// rmcp ends a session that opens with a response.
    has_asked: AtomicBool,
}

impl Ledger {
    fn settle(&self, id: &RequestId) {
        lock(&self.owed).remove(id);
        self.settled.notify_one();
    }

    fn is_full(&self) -> bool {
        lock(&self.owed).len() >= MOST_OWED
    }

    async fn at_most(&self, count: usize) {
        while lock(&self.owed).len() > count {
            self.settled.notified().await;
        }
    }
}

pub(crate) async fn serve(
    shared: Arc<Shared>,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let ((to_rmcp, incoming), (outgoing, to_write)) = (mpsc::channel(QUEUE), mpsc::channel(QUEUE));
    let reader = Reader { ledger: Arc::default(), to_rmcp, outgoing: outgoing.clone() };
    let transport = Transport { ledger: Arc::clone(&reader.ledger), incoming: Arc::new(incoming.into()), outgoing };
    let (closing, gone) = (shared.closing.clone(), toolbay::CancellationToken::new());
    let reading = async move {
        let read = closing.run_until_cancelled(reader.read(input)).await;
        closing.cancel();
        reader.ledger.at_most(0).await;
        read.unwrap_or(Ok(()))
    };
    // Ends running calls if this future is dropped, or the client stops listening.
    let _cancel_calls = gone.clone().drop_guard();
    let session = async {
        // A failed `initialize` has been answered, and the client may try again.
        while !transport.is_over().await {
            match Handler::new(Arc::clone(&shared)).serve_with_ct(transport.clone(), gone.child_token()).await {
                Ok(running) => drop(running.waiting().await),
                Err(error) => tracing::debug!("no session began: {error}"),
            }
        }
        drop(transport);
        Ok(())
    };
    match tokio::try_join!(reading, session, write(output, to_write)) {
        Err(error) if !matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset) => Err(error),
        _ => Ok(()),
    }
}

async fn write(output: impl AsyncWrite + Unpin, mut messages: mpsc::Receiver<Vec<u8>>) -> io::Result<()> {
    let (mut output, mut batch) = (BufWriter::with_capacity(BUFFER, output), Vec::new());
    while messages.recv_many(&mut batch, QUEUE).await > 0 {
        for mut message in batch.drain(..) {
            message.push(b'\n');
            output.write_all(&message).await?;
        }
        output.flush().await?;
    }
    Ok(())
}

struct Reader {
    ledger: Arc<Ledger>,
    to_rmcp: mpsc::Sender<ClientJsonRpcMessage>,
    outgoing: mpsc::Sender<Vec<u8>>,
}

impl Reader {
    async fn read(&self, input: impl AsyncRead + Unpin) -> io::Result<()> {
        let (mut input, mut line, mut is_stalled) = (BufReader::with_capacity(BUFFER, input), Vec::new(), false);
        loop {
            // The next line may be the very answer or cancellation that those requests wait for.
            is_stalled = self.ledger.is_full()
                && (is_stalled
                    || tokio::time::timeout(Duration::from_secs(1), self.ledger.at_most(MOST_OWED - 1)).await.is_err());
            // Room is found first, so that a stop never falls between reading a request and passing it on.
            let Ok(room) = self.to_rmcp.reserve().await else { return Ok(()) };
            line.clear();
            line.shrink_to(BUFFER);
            let taken = match (&mut input).take(LONGEST_LINE as u64).read_until(b'\n', &mut line).await? {
                0 => return Ok(()),
                LONGEST_LINE if !line.ends_with(b"\n") => Err(skip_long_line(&mut input, &mut line).await?),
                _ => self.take(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)),
            };
            match taken {
                Ok(Some(message)) => room.send(message),
                Ok(None) => {}
                Err(refusal) => drop(self.outgoing.send(refusal).await),
            }
        }
    }

    /// The message for rmcp, or else the answer for the client.
    fn take(&self, line: &[u8]) -> Result<Option<ClientJsonRpcMessage>, Vec<u8>> {
        if line.trim_ascii().is_empty() {
            return Ok(None);
        }
        let head = Head::of(line).map_err(|error| match error.is_data() {
            true => refusal(
                find_id(line).as_ref(),
                ErrorCode::INVALID_REQUEST,
                "Send one JSON-RPC message a line, as an object; batches are not supported.",
            ),
            false => refusal(find_id(line).as_ref(), ErrorCode::PARSE_ERROR, &format!("The line is not JSON: {error}")),
        })?;
        let invalid = |why: &str| refusal(head.id.as_ref(), ErrorCode::INVALID_REQUEST, why);
        let is_request = head.id.is_some() && head.method.is_some();
        let message = match serde_json::from_slice(head.wrap(line).as_deref().unwrap_or(line)) {
            Ok(message) if is_request == matches!(message, JsonRpcMessage::Request(_)) => message,
            _ if head.id.is_none() && head.method.is_some() => return Ok(None),
            Ok(_) => return Err(invalid("The message is not a valid request.")),
            Err(error) => return Err(invalid(&format!("The message is not valid: {error}"))),
        };
        match &message {
            JsonRpcMessage::Request(request) if self.ledger.is_full() => {
                let why = format!(
                    "{MOST_OWED} requests are under way, and this one did not run. Try again when some have ended."
                );
                return Err(refusal(Some(&request.id), ErrorCode::INTERNAL_ERROR, &why));
            }
            JsonRpcMessage::Request(request) if !lock(&self.ledger.owed).insert(request.id.clone()) => {
                return Err(invalid("A request with this id is still running; give each its own."));
            }
            JsonRpcMessage::Request(_) => {}
            // A cancelled request gets no answer.
            JsonRpcMessage::Notification(sent) => {
                if let ClientNotification::CancelledNotification(cancelled) = &sent.notification {
                    cancelled.params.request_id.iter().for_each(|id| self.ledger.settle(id));
                }
            }
            _ if !self.ledger.has_asked.load(Ordering::Relaxed) => return Ok(None),
            _ => {}
        }
        Ok(Some(message))
    }
}

/// Reads to the end of a line that is too long, and returns its refusal.
async fn skip_long_line(input: &mut BufReader<impl AsyncRead + Unpin>, line: &mut Vec<u8>) -> io::Result<Vec<u8>> {
    let id = find_id(line);
    while !line.ends_with(b"\n") {
        line.drain(..line.len().saturating_sub(256));
        if (&mut *input).take(BUFFER as u64).read_until(b'\n', line).await? == 0 {
            break;
        }
    }
    // Some clients write the id last.
    let last_member =
        || line.iter().rposition(|byte| *byte == b',').and_then(|comma| find_id(&[b"{", &line[comma + 1..]].concat()));
    let why = format!("The message is longer than the limit of {} MiB; send less.", LONGEST_LINE >> 20);
    Ok(refusal(id.or_else(last_member).as_ref(), ErrorCode::INVALID_REQUEST, &why))
}

/// The id among the members that come before a message breaks off.
fn find_id(message: &[u8]) -> Option<RequestId> {
    struct Seek<'a>(&'a mut Option<RequestId>);

    impl<'de> serde::de::Visitor<'de> for Seek<'_> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<M: serde::de::MapAccess<'de>>(self, mut members: M) -> Result<(), M::Error> {
            while members.next_key::<String>()?.is_some_and(|key| key != "id") {
                members.next_value::<serde::de::IgnoredAny>()?;
            }
            *self.0 = RequestId::deserialize(members.next_value::<serde_json::Value>()?).ok();
            Ok(())
        }
    }

    let mut id = None;
    let _ = serde::Deserializer::deserialize_map(&mut serde_json::Deserializer::from_slice(message), Seek(&mut id));
    id
}

#[derive(Clone)]
struct Transport {
    ledger: Arc<Ledger>,
    incoming: Arc<tokio::sync::Mutex<mpsc::Receiver<ClientJsonRpcMessage>>>,
    outgoing: mpsc::Sender<Vec<u8>>,
}

impl Transport {
    async fn is_over(&self) -> bool {
        let incoming = self.incoming.lock().await;
        incoming.is_closed() && incoming.is_empty()
    }
}

impl rmcp::transport::Transport<RoleServer> for Transport {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (ledger, outgoing) = (Arc::clone(&self.ledger), self.outgoing.clone());
        async move {
            let room = outgoing.reserve().await.map_err(|_| io::ErrorKind::BrokenPipe)?;
            match &message {
                JsonRpcMessage::Response(response) => ledger.settle(&response.id),
                JsonRpcMessage::Error(error) => error.id.iter().for_each(|id| ledger.settle(id)),
                JsonRpcMessage::Request(_) => ledger.has_asked.store(true, Ordering::Relaxed),
                JsonRpcMessage::Notification(_) => {}
            }
            room.send(serde_json::to_vec(&message)?);
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.lock().await.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
