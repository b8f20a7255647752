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

use super::HttpOptions;
use super::guard::{self, Refusal};
use crate::handler::{Handler, Shared};
use crate::incoming::{Head, refusal};

type Response = hyper::Response<BoxBody<Bytes, Infallible>>;

/// How long a client may take to send a body.
const UPLOAD: Duration = Duration::from_secs(30);

pub(super) struct Routes {
    pub(super) shared: Arc<Shared>,
    pub(super) options: HttpOptions,
    is_public: bool,
    mcp: StreamableHttpService<Handler, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
    calls: Arc<Semaphore>,
    connections: TaskTracker,
}

impl Routes {
    pub(super) fn new(
        shared: Arc<Shared>,
        mut options: HttpOptions,
        address: SocketAddr,
        connections: TaskTracker,
        end_streams: CancellationToken,
    ) -> Self {
        options.max_calls = options.max_calls.min(1 << 24);
        // The guard and `read_body` do these checks for every route, with messages that name the setting.
        let config =
            StreamableHttpServerConfig::default().disable_allowed_hosts().with_max_request_body_bytes(usize::MAX);
        let (sessions, for_handlers) = (Arc::<LocalSessionManager>::default(), Arc::clone(&shared));
        let config = config.with_json_response(true).with_cancellation_token(end_streams);
        let mcp = StreamableHttpService::new(
            move || Ok(Handler::new(Arc::clone(&for_handlers))),
            Arc::clone(&sessions),
            config,
        );
        let calls = Arc::new(Semaphore::new(options.max_calls));
        Self { shared, options, is_public: !address.ip().is_loopback(), mcp, sessions, calls, connections }
    }

    pub(super) async fn calls_ended(&self) {
        let _all = self.calls.acquire_many(self.options.max_calls as u32).await;
    }

    pub(super) async fn answer(&self, request: Request<Incoming>, is_over_the_cap: bool) -> Response {
        let mut response = match request.uri().path() {
            "/health" if self.shared.closing.is_cancelled() => {
                plain(StatusCode::SERVICE_UNAVAILABLE, "text/plain", "stopping\n")
            }
            "/health" => plain(StatusCode::OK, "text/plain", "ok\n"),
            _ if is_over_the_cap => {
                // Closing with a body unread would reset the connection before the client sees why.
                let _ = self.read_body(request.into_body()).await;
                self.refuse(None, overloaded("connections", "max_connections"))
            }
            _ => self.guarded(request).await.unwrap_or_else(|refusal| self.refuse(None, refusal)),
        };
        if is_over_the_cap || self.shared.closing.is_cancelled() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    async fn guarded(&self, request: Request<Incoming>) -> Result<Response, Refusal> {
        guard::check(request.headers(), &self.options, self.is_public)?;
        match request.uri().path() {
            "/mcp" | "/mcp/" => self.mcp(request).await,
            "/metrics" => {
                let text = self.shared.metrics.render(&self.shared.host.catalog(), self.connections.len());
                Ok(plain(StatusCode::OK, "text/plain; version=0.0.4", text))
            }
            _ => Ok(plain(StatusCode::NOT_FOUND, "text/plain", "The routes are /mcp, /health and /metrics.\n")),
        }
    }

    async fn mcp(&self, request: Request<Incoming>) -> Result<Response, Refusal> {
        let (mut parts, body) = request.into_parts();
        let body = self.read_body(body).await?;
        // What is no message at all is for rmcp to refuse.
        let head = Head::of(&body).unwrap_or_default();
        if head.is("initialize") && self.sessions.sessions.read().await.len() >= self.options.max_sessions {
            return Ok(self.refuse(head.id.as_ref(), overloaded("sessions", "max_sessions")));
        }
        let slot = match head.is("tools/call").then(|| Arc::clone(&self.calls).try_acquire_owned()).transpose() {
            Ok(slot) => slot.map(Arc::new),
            Err(_) => return Ok(self.refuse(head.id.as_ref(), overloaded("calls", "max_calls"))),
        };
        // The handler holds the slot through the request's parts, and the response until it is written.
        parts.extensions.insert(slot.clone());
        let body = head.wrap(&body).unwrap_or(body);
        let ends_session = parts.method == hyper::Method::DELETE;
        let mut response = self.mcp.handle(Request::from_parts(parts, Full::new(Bytes::from(body)))).await;
        // The Python SDK takes rmcp's 202 for a failure.
        if ends_session && response.status() == StatusCode::ACCEPTED {
            *response.status_mut() = StatusCode::OK;
        }
        let hold_slot = move |never| {
            let _held = &slot;
            never
        };
        Ok(response.map(|body| body.map_err(hold_slot).boxed()))
    }

    /// Reads on a little past the limit, so that the client gets to see the refusal.
    async fn read_body(&self, mut body: Incoming) -> Result<Vec<u8>, Refusal> {
        let (limit, mut bytes, mut length) = (self.options.max_body, Vec::new(), 0);
        let read = async {
            while let Some(frame) = body.frame().await.filter(|_| length <= limit.saturating_add(32 << 20)) {
                let data = frame?.into_data().unwrap_or_default();
                length += data.len();
                if length <= limit {
                    bytes.extend_from_slice(&data);
                }
            }
            Ok::<_, hyper::Error>(())
        };
        match tokio::time::timeout(UPLOAD, read).await {
            _ if length > limit => {
                let message =
                    format!("The body is larger than {limit} bytes; send less, or raise `max_body` under [serve].");
                Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "body", message))
            }
            Ok(Ok(())) => Ok(bytes),
            _ => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "body", "The body did not arrive whole.")),
        }
    }

    fn refuse(&self, id: Option<&RequestId>, Refusal { status, reason, message }: Refusal) -> Response {
        self.shared.metrics.refuse(reason);
        let code = if status.is_server_error() { ErrorCode::INTERNAL_ERROR } else { ErrorCode::INVALID_REQUEST };
        let mut response = plain(status, "application/json", refusal(id, code, &message));
        match status {
            StatusCode::UNAUTHORIZED => {
                response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            StatusCode::SERVICE_UNAVAILABLE => {
                response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"))
            }
            _ => None,
        };
        response
    }
}

fn overloaded(what: &'static str, setting: &str) -> Refusal {
    let message = format!(
        "The server has too many {what}, and nothing ran. Try again shortly, or raise `{setting}` under [serve]."
    );
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, what, message)
}

fn plain(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()).boxed());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}
