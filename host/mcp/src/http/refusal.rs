//! Why a guard or a cap refuses a request.

use hyper::StatusCode;
use hyper::header::{HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use rmcp::model::{ErrorCode, RequestId};

use super::response::{Response, respond};
use crate::metrics::Metrics;
use crate::protocol::error_reply::ErrorReply;
use crate::protocol::revision::Revision;

pub(super) struct Refusal {
    pub(super) status: StatusCode,
    /// The label in the metrics.
    pub(super) reason: &'static str,
    pub(super) message: String,
    /// For `WWW-Authenticate`.
    pub(super) challenge: Option<String>,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, reason: &'static str, message: impl Into<String>) -> Self {
        Self { status, reason, message: message.into(), challenge: None }
    }

    /// One client has too many of `what`.
    pub(super) fn over_its_share(what: &str, most: usize) -> Self {
        let message = format!("This client has {most} {what} already, and nothing ran. Try again when one has ended.");
        Self::new(StatusCode::TOO_MANY_REQUESTS, "client", message)
    }

    /// There are too many of `what`, whose cap is `setting`.
    pub(super) fn overloaded(what: &'static str, setting: &str) -> Self {
        let message = format!(
            "The server has too many {what}, and nothing ran. Try again shortly, or raise `{setting}` under [serve]."
        );
        Self::new(StatusCode::SERVICE_UNAVAILABLE, what, message)
    }

    /// Counts it, and returns it as a JSON-RPC error.
    pub(super) fn into_response(
        self,
        id: Option<&RequestId>,
        revision: Revision,
        metrics: Option<&Metrics>,
    ) -> Response {
        let Self { status, reason, message, challenge } = self;
        if let Some(metrics) = metrics {
            metrics.record_refusal(reason);
        }
        let code = if status.is_server_error() { ErrorCode::INTERNAL_ERROR } else { ErrorCode::INVALID_REQUEST };
        let mut response =
            respond(status, "application/json", ErrorReply::new(id, code, &message).into_bytes(revision));
        if let Some(challenge) = challenge.and_then(|text| HeaderValue::try_from(text).ok()) {
            response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
        }
        if status == StatusCode::SERVICE_UNAVAILABLE || status == StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}
