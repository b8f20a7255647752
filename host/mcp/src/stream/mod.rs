//! One client on a byte stream, a message a line.
//!
//! rmcp's own transport gives up on running calls five seconds after the input ends, leaves some bad
//! requests unanswered, and reads without limit. This one keeps count of what it owes.

mod line;

use std::collections::HashSet;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ErrorCode, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::{RoleServer, ServiceExt};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::{Notify, mpsc};

use crate::handler::{Handler, Shared};
use crate::incoming::refusal;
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
        // The next request may be moments away. Each yield has the runtime look for input.
        let mut steps = toolbay::internal::spin_wait();
        while messages.is_empty() && steps.next().is_some() {
            tokio::task::yield_now().await;
        }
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
                LONGEST_LINE if !line.ends_with(b"\n") => Err(line::skip_long(&mut input, &mut line).await?),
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
        let Some(message) = line::parse(line)? else { return Ok(None) };
        match &message {
            JsonRpcMessage::Request(request) if self.ledger.is_full() => {
                let why = format!(
                    "{MOST_OWED} requests are under way, and this one did not run. Try again when some have ended."
                );
                return Err(refusal(Some(&request.id), ErrorCode::INTERNAL_ERROR, &why));
            }
            JsonRpcMessage::Request(request) if !lock(&self.ledger.owed).insert(request.id.clone()) => {
                let why = "A request with this id is still running; give each its own.";
                return Err(refusal(Some(&request.id), ErrorCode::INVALID_REQUEST, why));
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
