//! Why a guard or a cap refuses a request.

use hyper::StatusCode;

pub(super) struct Refusal {
    pub(super) status: StatusCode,
    /// The label in the metrics.
    pub(super) reason: &'static str,
    pub(super) message: String,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, reason: &'static str, message: impl Into<String>) -> Self {
        Self { status, reason, message: message.into() }
    }

    /// There are too many of `what`, whose cap is `setting`.
    pub(super) fn overloaded(what: &'static str, setting: &str) -> Self {
        let message = format!(
            "The server has too many {what}, and nothing ran. Try again shortly, or raise `{setting}` under [serve]."
        );
        Self::new(StatusCode::SERVICE_UNAVAILABLE, what, message)
    }
}
