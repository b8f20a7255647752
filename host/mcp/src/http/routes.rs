//! `/mcp`, `/health`, `/metrics`, and the metadata for OAuth.

use std::net::SocketAddr;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CONNECTION, HeaderValue};
use hyper::{Method, Request, StatusCode};
use tokio_util::task::TaskTracker;

use super::callers::{Caller, Callers, Parts};
use super::guard;
use super::oauth::METADATA_PATH;
use super::refusal::Refusal;
use super::response::{self, Response, respond};
use super::upload::Uploads;
use crate::metrics;

pub(super) struct Routes {
    pub(super) callers: Callers,
    uploads: Uploads,
    is_public: bool,
    connections: TaskTracker,
}

impl Routes {
    pub(super) fn new(parts: Parts, address: SocketAddr, connections: TaskTracker) -> Self {
        let uploads = Uploads::new(parts.options.max_body);
        Self { callers: Callers::new(parts), uploads, is_public: !address.ip().is_loopback(), connections }
    }

    pub(super) async fn answer(&self, request: Request<Incoming>, is_over_the_cap: bool) -> Response {
        let stop = &self.callers.parts.stop;
        let revision = self.callers.unnamed.revision(request.headers());
        let answered = match request.uri().path() {
            "/health" if stop.is_cancelled() => {
                Ok(respond(StatusCode::SERVICE_UNAVAILABLE, "text/plain", "stopping\n"))
            }
            "/health" => Ok(respond(StatusCode::OK, "text/plain", "ok\n")),
            _ if is_over_the_cap => {
                Box::pin(self.uploads.discard(request.into_body())).await;
                Err(Refusal::overloaded("connections", "max_connections"))
            }
            path if path.starts_with(METADATA_PATH) => Ok(self.metadata(path)),
            _ => self.guarded(request).await,
        };
        let mut response = answered.unwrap_or_else(|refusal| self.callers.unnamed.refuse(refusal, None, revision));
        if is_over_the_cap || stop.is_cancelled() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    /// It is public, so that a client can learn where to get a token.
    fn metadata(&self, path: &str) -> Response {
        let Some(metadata) = self.callers.issuer().and_then(|issuer| issuer.metadata(path)) else { return not_found() };
        let mut response = respond(StatusCode::OK, "application/json", metadata.to_string());
        response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
        response
    }

    async fn guarded(&self, request: Request<Incoming>) -> Result<Response, Refusal> {
        let parts = &self.callers.parts;
        guard::check(request.headers(), &parts.options, self.is_public)?;
        let caller = self.callers.identify(request.headers()).await?;
        match request.uri().path() {
            "/mcp" | "/mcp/" => self.for_as_long_as_allowed(caller, request).await,
            // They name every tool.
            "/metrics" if !caller.has_every_tool => Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "token",
                "Only a client that has every tool may read the metrics.",
            )),
            "/metrics" => {
                let text = parts.metrics.render(&parts.server.host.catalog(), self.connections.len());
                Ok(respond(StatusCode::OK, metrics::CONTENT_TYPE, text))
            }
            _ => Ok(not_found()),
        }
    }

    /// A token that is withdrawn ends the request. One that expires ends only a stream that has no end of its own.
    async fn for_as_long_as_allowed(
        &self,
        caller: Arc<Caller>,
        request: Request<Incoming>,
    ) -> Result<Response, Refusal> {
        let (parts, body) = request.into_parts();
        let is_endless = parts.method == Method::GET
            || parts.headers.get("mcp-method").is_some_and(|method| method == "subscriptions/listen");
        let answering = async { Ok(caller.endpoint.answer(parts, self.uploads.read(body).await?).await) };
        let response = tokio::select! {
            biased;
            answered = answering => answered?,
            () = caller.withdrawn.cancelled() => return Err(self.callers.without_a_token()),
        };
        Ok(response::until(response, async move {
            match caller.time_left {
                Some(left) if is_endless => drop(tokio::time::timeout(left, caller.withdrawn.cancelled()).await),
                _ => caller.withdrawn.cancelled().await,
            }
        }))
    }
}

fn not_found() -> Response {
    respond(StatusCode::NOT_FOUND, "text/plain", "The routes are /mcp, /health and /metrics.\n")
}
