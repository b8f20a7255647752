//! Sends one request to a provider, again if need be, and returns the reply.
//!
//! Tools run only after a whole reply, so no retry can run one twice.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Response, Url};
use toolbay_system::{client_for, with_causes};

use super::reply::{ReplyBuilder, StreamError};
use super::request::{Optional, Post};
use super::{Provider, body, refusal, retry};
use crate::model::Events;
use crate::{Error, ModelEvent, Reply};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(600);
/// The rest of a longer error response is not read.
const MAX_ERROR_BYTES: usize = 1 << 20;

pub(super) fn client(base: &Url) -> Result<Client, Error> {
    let builder = client_for(base).connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT);
    builder.build().map_err(|error| Error::Setup(format!("cannot set up HTTP: {}", with_causes(&error))))
}

/// Why a request gave no reply.
pub(super) enum Failed {
    /// The server may take the request without this part.
    Refuses(Optional),
    Error(Error),
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// One attempt at a request, which failed.
struct FailedAttempt {
    /// What the caller gets if there is no retry.
    failed: Failed,
    /// Set if another attempt may succeed: the short form of the cause, for [`ModelEvent::Retrying`].
    transient: Option<String>,
    requested_wait: Option<Duration>,
}

impl FailedAttempt {
    fn for_good(failed: impl Into<Failed>) -> Self {
        Self { failed: failed.into(), transient: None, requested_wait: None }
    }
}

/// Sends `post`, and builds the reply with `B`.
pub(super) async fn exchange<B: ReplyBuilder>(
    provider: &Provider,
    post: Post,
    events: Events<'_>,
) -> Result<Reply, Failed> {
    let mut retries = 0;
    loop {
        let FailedAttempt { failed, transient, requested_wait } = match attempt::<B>(provider, &post, events).await {
            Ok(reply) => return Ok(reply),
            Err(attempt) => attempt,
        };
        let Some(reason) = transient else { return Err(failed) };
        let wait = requested_wait.unwrap_or_else(|| retry::backoff(retries));
        if retries >= retry::MAX_RETRIES || wait > retry::MAX_WAIT {
            return Err(failed);
        }
        events(ModelEvent::Retrying(&reason, wait));
        tokio::time::sleep(wait).await;
        retries += 1;
    }
}

async fn attempt<B: ReplyBuilder>(
    provider: &Provider,
    post: &Post,
    events: Events<'_>,
) -> Result<Reply, FailedAttempt> {
    let mut request = provider.client.post(post.url.clone()).header(CONTENT_TYPE, "application/json");
    for (name, value) in &post.headers {
        request = request.header(*name, value);
    }
    let response = request.body(post.body.to_string()).send().await.map_err(|error| unreachable(provider, &error))?;
    if !response.status().is_success() {
        return Err(refused(provider, post, response).await);
    }
    let content_type = body::content_type(&response).to_owned();
    match body::read::<B>(provider, response, events).await {
        Ok(Some(reply)) => Ok(reply),
        Ok(None) => Err(FailedAttempt::for_good(Error::Setup(format!(
            "{} sent {content_type}, not a stream of events; check --base-url and the provider's name",
            provider.origin()
        )))),
        Err(error) => {
            let mut attempt = FailedAttempt::for_good(Error::Broken(error.to_string()));
            if let StreamError::MalformedCall { .. } = error {
                attempt.transient = Some("a malformed call".to_owned());
            }
            Err(attempt)
        }
    }
}

fn unreachable(provider: &Provider, error: &reqwest::Error) -> FailedAttempt {
    let cause = with_causes(error);
    let mut attempt = FailedAttempt::for_good(Error::Unreachable { provider: provider.origin(), cause: cause.clone() });
    if retry::is_transient_error(error) {
        attempt.transient = Some(cause);
    }
    attempt
}

async fn refused(provider: &Provider, post: &Post, mut response: Response) -> FailedAttempt {
    let status = response.status().as_u16();
    let mut bytes = Vec::new();
    while bytes.len() < MAX_ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        bytes.extend_from_slice(&chunk);
    }
    let body = String::from_utf8_lossy(&bytes);
    if let Some(part) = post.optional.iter().find(|part| part.is_refused_by(status, &body)) {
        return FailedAttempt::for_good(Failed::Refuses(*part));
    }
    let requested_wait = retry::requested_wait(response.headers()).or_else(|| retry::retry_delay(&body));
    let transient = if retry::is_transient_response(&response) { Some(format!("HTTP {status}")) } else { None };
    FailedAttempt { failed: refusal::error(provider, status, &body, requested_wait).into(), transient, requested_wait }
}
