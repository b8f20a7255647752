//! `/mcp` for one client: hands each message to rmcp, within the caps and the rules of its revision.
//!
//! Each client has sessions of its own, so another's id means nothing here.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, Request, StatusCode};
use rmcp::model::RequestId;
use rmcp::transport::streamable_http_server::SessionManager;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tokio::sync::OwnedSemaphorePermit;
use toolbay::CancellationToken;
use toolbay_schema::json;
use toolbay_system::locks::Mutex;

use super::direct;
use super::refusal::Refusal;
use super::response::{self, Response, respond};
use super::shares::{Counted, Share, Totals};
use super::upload::Upload;
use crate::handler::Handler;
use crate::protocol::incoming::{
    ArgumentsText, Head, MAX_OTHER_VALUES, PlainCall, is_batch, replace_part, split_batch,
};
use crate::protocol::revision::Revision;
use crate::state::ServerState;

const SESSION_HEADER: &str = "mcp-session-id";
/// How long a session keeps an answer for a client that lost its connection. Clients are told to come back
/// after three seconds.
const ANSWERS_KEPT: Duration = Duration::from_secs(5);
/// A longer argument cannot also be in a header.
const LONGEST_IN_A_HEADER: usize = 16 << 10;

pub(super) struct Endpoint {
    pub(super) server: Arc<ServerState>,
    mcp: StreamableHttpService<Handler, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
    /// By session. Clients before 2025-06-18 do not name theirs in each request.
    revisions: Mutex<HashMap<String, Revision>>,
    totals: Arc<Totals>,
    /// `None` for callers without a name, who are not told apart.
    pub(super) share: Option<Arc<Share>>,
    /// Ends its calls and its streams.
    end: CancellationToken,
}

/// What a request holds until its call has ended and its response is written.
struct Held {
    _call: Option<OwnedSemaphorePermit>,
    _of_share: Option<Counted>,
    _upload: Option<Arc<OwnedSemaphorePermit>>,
}

impl Endpoint {
    pub(super) fn new(
        server: ServerState,
        totals: Arc<Totals>,
        share: Option<Arc<Share>>,
        end: CancellationToken,
    ) -> Self {
        let server = Arc::new(server);
        let config = StreamableHttpServerConfig::default()
            // `guard` and `upload` do these two checks, with messages that name the setting.
            .disable_allowed_hosts()
            .with_max_request_body_bytes(usize::MAX)
            .with_json_response(true)
            .with_cancellation_token(end.clone());
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.completed_cache_ttl = ANSWERS_KEPT;
        let sessions = Arc::new(sessions);
        let new_handler = {
            let server = Arc::clone(&server);
            move || Ok(Handler::new(Arc::clone(&server)))
        };
        totals.sessions.add(&sessions);
        if let Some(share) = &share {
            share.sessions.add(&sessions);
        }
        let mcp = StreamableHttpService::new(new_handler, Arc::clone(&sessions), config);
        Self { server, mcp, sessions, revisions: Mutex::default(), totals, share, end }
    }

    /// Ends all that its client has under way.
    pub(super) fn close(&self) {
        self.server.closing.cancel();
        self.end.cancel();
        let sessions = Arc::clone(&self.sessions);
        tokio::spawn(async move {
            let open: Vec<_> = sessions.sessions.read().await.keys().cloned().collect();
            for session in open {
                let _ = sessions.close_session(&session).await;
            }
        });
    }

    pub(super) fn has_sessions(&self) -> bool {
        self.sessions.sessions.try_read().map_or(true, |open| !open.is_empty())
    }

    /// The revision of the request's session, or else the one that it names.
    pub(super) fn revision(&self, headers: &HeaderMap) -> Revision {
        let header = |name| headers.get(name)?.to_str().ok();
        let of_session = header(SESSION_HEADER).and_then(|session| self.revisions.lock().get(session).copied());
        of_session.or(header("mcp-protocol-version").map(Revision::named)).unwrap_or_default()
    }

    pub(super) async fn answer(&self, parts: Parts, upload: Upload) -> Response {
        let room = upload.room.map(Arc::new);
        match PlainCall::parse(&upload.bytes).filter(|call| direct::is_fit(call, &parts, &self.server)) {
            Some(call) => match self.admit_call(room) {
                Ok(held) => response::counted(
                    direct::answer(call, parts, &self.server, &self.end).await,
                    &self.server.flow,
                    held,
                ),
                Err(refusal) => self.refuse(refusal, Some(&call.id), Revision::July2026),
            },
            // Boxed, so that the future of a plain call stays small.
            None => Box::pin(self.answer_through_rmcp(parts, upload.bytes, room)).await,
        }
    }

    pub(super) fn refuse(&self, refusal: Refusal, id: Option<&RequestId>, revision: Revision) -> Response {
        refusal.into_response(id, revision, self.server.metrics.as_deref())
    }

    async fn answer_through_rmcp(
        &self,
        parts: Parts,
        body: Vec<u8>,
        room: Option<Arc<OwnedSemaphorePermit>>,
    ) -> Response {
        let revision = self.revision(&parts.headers);
        if !is_batch(&body) {
            return self.answer_message(parts, body, revision, room).await;
        }
        match split_batch(&body, revision) {
            Ok(messages) => {
                let answer =
                    |message: &[u8]| self.answer_message(parts.clone(), message.to_vec(), revision, room.clone());
                response::merged(join_all(messages.into_iter().map(answer)).await)
            }
            Err(reply) => respond(StatusCode::BAD_REQUEST, "application/json", reply.into_bytes(revision)),
        }
    }

    async fn answer_message(
        &self,
        mut parts: Parts,
        body: Vec<u8>,
        revision: Revision,
        room: Option<Arc<OwnedSemaphorePermit>>,
    ) -> Response {
        // A body that does not parse is passed on, for rmcp to refuse.
        let head = Head::parse(&body).unwrap_or_default();
        let requested_revision = head.requested_revision();
        let revision = requested_revision.unwrap_or(revision);
        let held = match self.admit(&head, &parts.method, room).await {
            Ok(held) => Arc::new(held),
            Err(refusal) => return self.refuse(refusal, head.id.as_ref(), revision),
        };
        let mut message = Cow::Borrowed(&body[..]);
        if let Some(arguments) = head.arguments() {
            parts.extensions.insert(ArgumentsText::new(arguments));
            message = replace_part(&body, arguments, &for_header_check(arguments).to_string()).into();
        }
        let message = match head.prepare(message) {
            Ok(message) => Bytes::from(message.into_owned()),
            Err(reply) => return respond(StatusCode::BAD_REQUEST, "application/json", reply.into_bytes(revision)),
        };
        let is_about_no_request = head.id.is_none();
        drop(body);

        // rmcp gives the request's parts to the handler, so these are held until the call ends.
        parts.extensions.insert(Arc::clone(&held));
        let ends_session = parts.method == Method::DELETE;
        let mut response = self.mcp.handle(Request::from_parts(parts, Full::new(message))).await;
        // The Python SDK takes rmcp's 202 for a failure.
        if ends_session && response.status() == StatusCode::ACCEPTED {
            *response.status_mut() = StatusCode::OK;
        }
        if let Some(revision) = requested_revision {
            self.note_session(&response, revision).await;
        }
        if !revision.has_priming_event() {
            response = response::without_priming_event(response);
        }
        if is_about_no_request && !revision.omits_unknown_id() {
            response = response::with_null_id(response).await;
        }
        response::counted(response, &self.server.flow, held)
    }

    async fn admit(
        &self,
        head: &Head<'_>,
        method: &Method,
        room: Option<Arc<OwnedSemaphorePermit>>,
    ) -> Result<Held, Refusal> {
        if ["tools/call", "resources/read", "prompts/get"].into_iter().any(|method| head.has_method(method)) {
            return self.admit_call(room);
        }
        if head.has_method("initialize") {
            if let Some(share) = &self.share {
                share.admit_session().await?;
            }
            self.totals.admit_session().await?;
        }
        let is_stream = method == Method::GET || head.has_method("subscriptions/listen");
        let of_share = match &self.share {
            Some(share) if is_stream => Some(share.streams.add()?),
            _ => None,
        };
        Ok(Held { _call: None, _of_share: of_share, _upload: room })
    }

    fn admit_call(&self, room: Option<Arc<OwnedSemaphorePermit>>) -> Result<Held, Refusal> {
        let of_share = self.share.as_ref().map(|share| share.calls.add()).transpose()?;
        Ok(Held { _call: Some(self.totals.admit_call()?), _of_share: of_share, _upload: room })
    }

    /// Remembers the revision of the session that `response` opens, and forgets those that have ended.
    async fn note_session(&self, response: &Response, revision: Revision) {
        let Some(session) = response.headers().get(SESSION_HEADER).and_then(|id| id.to_str().ok()) else { return };
        let open = self.sessions.sessions.read().await;
        let mut revisions = self.revisions.lock();
        revisions.retain(|session, _| open.contains_key(session.as_str()));
        revisions.insert(session.to_owned(), revision);
    }
}

/// The short ones among a call's arguments, against which rmcp checks the `Mcp-Param-*` headers.
fn for_header_check(arguments: &str) -> Value {
    let mut short = Map::new();
    if json::has_more_values_than(arguments, MAX_OTHER_VALUES / 2) {
        return short.into();
    }
    for (name, value) in serde_json::from_str::<BTreeMap<String, &RawValue>>(arguments).unwrap_or_default() {
        if value.get().len() <= LONGEST_IN_A_HEADER
            && let Ok(value) = serde_json::from_str(value.get())
        {
            short.insert(name, value);
        }
    }
    short.into()
}
