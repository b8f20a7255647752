//! `/mcp`, `/health` and `/metrics`.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use hyper::{Request, StatusCode};
use rmcp::model::{ErrorCode, RequestId};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use toolbay::CancellationToken;

use super::refusal::Refusal;
use super::{HttpOptions, guard};
use crate::error_reply::ErrorReply;
use crate::handler::Handler;
use crate::incoming::Head;
use crate::metrics;
use crate::state::ServerState;

type Response = hyper::Response<BoxBody<Bytes, Infallible>>;

/// How long a client may take to send a body.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(30);
/// How much of a body is read and discarded past `max_body`. A client that is still sending when the
/// connection closes gets a reset, and never sees the refusal.
const MAX_DISCARDED_BYTES: usize = 32 << 20;
/// Keeps `max_calls` within what a semaphore can hand out at once.
const HIGHEST_MAX_CALLS: usize = 1 << 24;

pub(super) struct Routes {
    pub(super) server: Arc<ServerState>,
    pub(super) options: HttpOptions,
    is_public: bool,
    mcp: StreamableHttpService<Handler, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
    /// Each running call holds one of its `max_calls` permits.
    call_permits: Arc<Semaphore>,
    connections: TaskTracker,
}

impl Routes {
    pub(super) fn new(
        server: Arc<ServerState>,
        mut options: HttpOptions,
        address: SocketAddr,
        connections: TaskTracker,
        end_streams: CancellationToken,
    ) -> Self {
        options.max_calls = options.max_calls.min(HIGHEST_MAX_CALLS);
        let config = StreamableHttpServerConfig::default()
            // The guard and `read_body` do these two checks, with messages that name the setting.
            .disable_allowed_hosts()
            .with_max_request_body_bytes(usize::MAX)
            .with_json_response(true)
            .with_cancellation_token(end_streams);
        let sessions = Arc::new(LocalSessionManager::default());
        let new_handler = {
            let server = Arc::clone(&server);
            move || Ok(Handler::new(Arc::clone(&server)))
        };
        let mcp = StreamableHttpService::new(new_handler, Arc::clone(&sessions), config);
        let call_permits = Arc::new(Semaphore::new(options.max_calls));
        Self { server, options, is_public: !address.ip().is_loopback(), mcp, sessions, call_permits, connections }
    }

    /// Waits until no call is running.
    pub(super) async fn wait_for_calls(&self) {
        let _all_permits = self.call_permits.acquire_many(self.options.max_calls as u32).await;
    }

    pub(super) async fn answer(&self, request: Request<Incoming>, is_over_the_cap: bool) -> Response {
        let mut response = match request.uri().path() {
            "/health" if self.server.closing.is_cancelled() => {
                respond(StatusCode::SERVICE_UNAVAILABLE, "text/plain", "stopping\n")
            }
            "/health" => respond(StatusCode::OK, "text/plain", "ok\n"),
            _ if is_over_the_cap => {
                // Closing with a body unread would reset the connection before the client sees why.
                let _ = self.read_body(request.into_body()).await;
                self.refuse(None, Refusal::overloaded("connections", "max_connections"))
            }
            _ => self.guarded(request).await.unwrap_or_else(|refusal| self.refuse(None, refusal)),
        };
        if is_over_the_cap || self.server.closing.is_cancelled() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    async fn guarded(&self, request: Request<Incoming>) -> Result<Response, Refusal> {
        guard::check(request.headers(), &self.options, self.is_public)?;
        match request.uri().path() {
            "/mcp" | "/mcp/" => self.mcp(request).await,
            "/metrics" => {
                let text = self.server.metrics.render(&self.server.host.catalog(), self.connections.len());
                Ok(respond(StatusCode::OK, metrics::CONTENT_TYPE, text))
            }
            _ => Ok(respond(StatusCode::NOT_FOUND, "text/plain", "The routes are /mcp, /health and /metrics.\n")),
        }
    }

    async fn mcp(&self, request: Request<Incoming>) -> Result<Response, Refusal> {
        let (mut parts, body) = request.into_parts();
        let body = self.read_body(body).await?;
        // A body that does not parse is passed on, for rmcp to refuse.
        let head = Head::parse(&body).unwrap_or_default();
        if head.has_method("initialize") && self.sessions.sessions.read().await.len() >= self.options.max_sessions {
            return Ok(self.refuse(head.id.as_ref(), Refusal::overloaded("sessions", "max_sessions")));
        }
        let mut permit = None;
        if head.has_method("tools/call") {
            match Arc::clone(&self.call_permits).try_acquire_owned() {
                Ok(acquired) => permit = Some(Arc::new(acquired)),
                Err(_) => return Ok(self.refuse(head.id.as_ref(), Refusal::overloaded("calls", "max_calls"))),
            }
        }
        // rmcp gives the request's parts to the handler, so this holds the permit until the call ends.
        parts.extensions.insert(permit.clone());
        let body = head.wrap_arguments(&body).unwrap_or(body);
        let ends_session = parts.method == hyper::Method::DELETE;
        let mut response = self.mcp.handle(Request::from_parts(parts, Full::new(Bytes::from(body)))).await;
        // The Python SDK takes rmcp's 202 for a failure.
        if ends_session && response.status() == StatusCode::ACCEPTED {
            *response.status_mut() = StatusCode::OK;
        }
        // The response holds the permit too, until it is written: its body owns this closure, which never runs.
        let hold_permit = move |never: Infallible| {
            let _held = &permit;
            never
        };
        Ok(response.map(|body| body.map_err(hold_permit).boxed()))
    }

    async fn read_body(&self, mut body: Incoming) -> Result<Vec<u8>, Refusal> {
        let limit = self.options.max_body;
        let mut bytes = Vec::new();
        let mut length = 0;
        let read = async {
            while let Some(frame) = body.frame().await {
                if length > limit.saturating_add(MAX_DISCARDED_BYTES) {
                    break;
                }
                let data = frame?.into_data().unwrap_or_default();
                length += data.len();
                if length <= limit {
                    bytes.extend_from_slice(&data);
                }
            }
            Ok::<_, hyper::Error>(())
        };
        let outcome = tokio::time::timeout(UPLOAD_TIMEOUT, read).await;
        if length > limit {
            let message =
                format!("The body is larger than {limit} bytes; send less, or raise `max_body` under [serve].");
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "body", message));
        }
        match outcome {
            Ok(Ok(())) => Ok(bytes),
            _ => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "body", "The body did not arrive whole.")),
        }
    }

    /// Counts a refusal, and returns it as a JSON-RPC error.
    fn refuse(&self, id: Option<&RequestId>, refusal: Refusal) -> Response {
        let Refusal { status, reason, message } = refusal;
        self.server.metrics.record_refusal(reason);
        let code = if status.is_server_error() { ErrorCode::INTERNAL_ERROR } else { ErrorCode::INVALID_REQUEST };
        let mut response = respond(status, "application/json", ErrorReply::new(id, code, &message).into_bytes());
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        } else if status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()).boxed());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
