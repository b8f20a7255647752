//! Runs a plain `tools/call` without rmcp's dispatch, which takes several times as long as a quick tool.
//!
//! The call takes the same steps as one that rmcp hands over. Its progress, logs and questions still go through rmcp.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use rmcp::model::CallToolRequestParams;
use rmcp::{Peer, RoleServer};
use tokio::sync::mpsc;
use toolbay::CancellationToken;
use toolbay_system::locks::Mutex;

use super::{Outbox, Requests};
use crate::calls;
use crate::handler::Handler;
use crate::protocol::incoming::PlainCall;
use crate::protocol::reply;
use crate::protocol::revision::Revision;
use crate::request::{Request, can_show_forms, is_stateless};
use crate::state::ServerState;

/// The session that rmcp has opened on the stream.
pub(super) struct Session {
    pub(super) handler: Arc<Handler>,
    pub(super) peer: Arc<Peer<RoleServer>>,
}

pub(super) struct Direct {
    pub(super) server: Arc<ServerState>,
    pub(super) session: Arc<Mutex<Option<Session>>>,
    pub(super) requests: Arc<Requests>,
    pub(super) outbox: Outbox,
    /// Leads to [`finish_calls`].
    pub(super) to_finisher: mpsc::UnboundedSender<BoxFuture<'static, ()>>,
    pub(super) cancel_calls: CancellationToken,
    /// The token of the last call that ended at once, which is as good as new.
    pub(super) spare_token: Option<CancellationToken>,
}

impl Direct {
    /// Starts the call in `line`, and adds its answer to `answers` if that is there at once. Returns `false` for
    /// what it leaves to rmcp, which is all that rmcp might refuse.
    pub(super) fn start(&mut self, line: &[u8], has_initialized: bool, answers: &mut Vec<u8>) -> bool {
        let Some(call) = PlainCall::parse(line) else { return false };
        if !self.requests.unanswered.has_room_for(&call.id) {
            return false;
        }
        let params = CallToolRequestParams::new(call.name.clone());
        let arguments = call.arguments.to_owned();
        let Some(request) = self.request(call, has_initialized) else { return false };

        tracing::trace!("a call runs without rmcp");
        let id = request.id.clone();
        let cancelled = request.cancelled.clone();
        let server = Arc::clone(&self.server);
        let mut running = Box::pin(async move { (calls::answer(&server, params, arguments, &request).await, request) });
        if let Poll::Ready((answer, request)) = running.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            if !answers.is_empty() {
                answers.push(b'\n');
            }
            reply::write(answer, request.id, request.revision, answers);
            self.spare_token = Some(cancelled);
            return true;
        }

        self.requests.unanswered.insert(id.clone(), line.len(), Some(cancelled.clone()));
        let requests = Arc::clone(&self.requests);
        let outbox = self.outbox.clone();
        let finishing = Box::pin(async move {
            let (answer, request) = running.await;
            let mut line = Vec::with_capacity(128);
            reply::write(answer, request.id, request.revision, &mut line);
            let line = outbox.flow.unwritten(line);
            let place = outbox.to_writer.reserve().await;
            // A cancelled request gets no answer, and its id may be in use again.
            if !cancelled.is_cancelled() {
                requests.unanswered.remove(&id);
                if let Ok(place) = place {
                    place.send(line);
                }
            }
        });
        // That fails only while the runtime shuts down.
        let _ = self.to_finisher.send(finishing);
        true
    }

    fn request(&mut self, call: PlainCall<'_>, has_initialized: bool) -> Option<Request> {
        let session = self.session.lock();
        let Session { handler, peer } = session.as_ref()?;
        let PlainCall { id, meta, .. } = call;
        let cancelled = self.spare_token.take().unwrap_or_else(|| self.cancel_calls.child_token());
        let log_level = meta.log_level().or(handler.log_level());
        let peer_for_reports = Some(Arc::clone(peer));
        if is_stateless(&meta) {
            return Some(Request { log_level, peer: peer_for_reports, ..Request::stateless(id, meta, cancelled) });
        }
        let client = peer.peer_info().filter(|client| has_initialized && client.protocol_version.has_initialize())?;
        // These would take the place of what the session has agreed on.
        if meta.keys().any(|key| key.starts_with("io.modelcontextprotocol/")) {
            return None;
        }
        Some(Request {
            id,
            meta,
            cancelled,
            revision: Revision::named(client.protocol_version.as_str()),
            can_show_forms: can_show_forms(&client.capabilities),
            log_level,
            peer: peer_for_reports,
            headers: None,
        })
    }
}

/// Runs the calls that did not end at once, until their sender is gone and all have ended. They share one task, as
/// it takes a system call to wake a task from a tool's thread.
pub(super) async fn finish_calls(mut started: mpsc::UnboundedReceiver<BoxFuture<'static, ()>>) {
    let mut running = FuturesUnordered::new();
    loop {
        tokio::select! {
            biased;
            Some(call) = started.recv() => running.push(call),
            Some(()) = running.next() => {}
            else => return,
        }
    }
}
