//! Serves one client on a byte stream, one message per line.
//!
//! rmcp's own transport gives up on running calls five seconds after the input ends, leaves some bad
//! requests unanswered, and reads without limit. This one tracks each request until it is answered.
//!
//! A line goes from the `reader`, which parses it with `line`, through the `transport` to rmcp. The
//! answer comes back through the `transport` to [`write_lines`]. In between, its id is in `unanswered`,
//! and if it came in a batch, in `batches`. A plain call goes from the reader to `direct` instead.

mod batches;
mod direct;
mod line;
mod reader;
mod transport;
mod unanswered;

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rmcp::ServiceExt;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::mpsc;
use toolbay::CancellationToken;

use self::batches::Batches;
use self::direct::{Direct, Session, finish_calls};
use self::reader::Reader;
use self::transport::Transport;
use self::unanswered::Unanswered;
use crate::flow::{Flow, Unwritten};
use crate::handler::Handler;
use crate::protocol::revision::Revision;
use crate::state::ServerState;

/// Room for the largest arguments, so that the host's own refusal is the one that a model sees.
const MAX_LINE_BYTES: usize = toolbay::limits::ARGUMENT_BYTES + (1 << 20);
/// While the client leaves this much unread, no call starts.
pub(crate) const MAX_UNWRITTEN_BYTES: usize = 16 << 20;
/// Of one toolkit. Further calls wait for their turn.
pub(crate) const MAX_RUNNING: usize = 64;
/// The capacity of the queue in each direction, in messages.
const QUEUE_LENGTH: usize = 128;
const BUFFER_BYTES: usize = 64 << 10;

/// What the reader and the transport both know about the requests on the stream.
#[derive(Default)]
struct Requests {
    unanswered: Unanswered,
    batches: Batches,
    /// Until the server has sent a request, the client's responses are dropped: rmcp would end a
    /// session that opens with one.
    server_has_sent_one: AtomicBool,
}

type Line = Unwritten<Vec<u8>>;

/// The way to the writer.
#[derive(Clone)]
struct Outbox {
    to_writer: mpsc::Sender<Line>,
    flow: Arc<Flow>,
}

impl Outbox {
    async fn send(&self, line: Vec<u8>) -> io::Result<()> {
        self.to_writer.send(self.flow.unwritten(line)).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

pub(crate) async fn serve(
    server: Arc<ServerState>,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let requests = Arc::new(Requests::default());
    let (to_rmcp, from_reader) = mpsc::channel(QUEUE_LENGTH);
    let (to_writer, outgoing) = mpsc::channel(QUEUE_LENGTH);
    let outbox = Outbox { to_writer, flow: Arc::clone(&server.flow) };
    // Ends running calls if this future is dropped, or the client stops listening.
    let cancel_calls = CancellationToken::new();
    let _cancel_on_drop = cancel_calls.clone().drop_guard();
    let open_session = Arc::default();
    let (to_finisher, started) = mpsc::unbounded_channel();
    tokio::spawn(finish_calls(started));
    let direct = Direct {
        server: Arc::clone(&server),
        session: Arc::clone(&open_session),
        requests: Arc::clone(&requests),
        outbox: outbox.clone(),
        to_finisher,
        cancel_calls: cancel_calls.clone(),
        spare_token: None,
    };
    let mut reader = Reader {
        requests: Arc::clone(&requests),
        to_rmcp,
        outbox: outbox.clone(),
        revision: Revision::Unknown,
        has_initialized: false,
        direct,
        answers: Vec::new(),
    };
    let transport = Transport::new(requests, from_reader, outbox);

    let closing = server.closing.clone();
    let reading = async move {
        let read = closing.run_until_cancelled(reader.read(input)).await;
        closing.cancel();
        reader.send_answers().await;
        // Dropping the reader ends rmcp's session, so it is kept until every request has its answer.
        reader.requests.unanswered.wait_until_empty().await;
        read.unwrap_or(Ok(()))
    };

    let session = async {
        // A failed `initialize` has been answered, and the client may try again.
        while !transport.is_exhausted().await {
            let handler = Arc::new(Handler::new(Arc::clone(&server)));
            match Arc::clone(&handler).serve_with_ct(transport.clone(), cancel_calls.child_token()).await {
                Ok(running) => {
                    *open_session.lock() = Some(Session { handler, peer: Arc::new(running.peer().clone()) });
                    let _ = running.waiting().await;
                    *open_session.lock() = None;
                }
                Err(error) => tracing::debug!("no session began: {error}"),
            }
        }
        // The writer ends once every sender is gone.
        drop(transport);
        Ok(())
    };

    match tokio::try_join!(reading, session, write_lines(output, outgoing)) {
        Ok(_) => Ok(()),
        // The client has left.
        Err(error) if matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset) => Ok(()),
        Err(error) => Err(error),
    }
}

async fn write_lines(output: impl AsyncWrite + Unpin, mut messages: mpsc::Receiver<Line>) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
    let mut batch = Vec::new();
    while messages.recv_many(&mut batch, QUEUE_LENGTH).await > 0 {
        for message in batch.drain(..) {
            output.write_all(message.as_ref()).await?;
            output.write_all(b"\n").await?;
        }
        output.flush().await?;
    }
    Ok(())
}
