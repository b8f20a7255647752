//! Sends one request to a provider, and reads the stream of events that answers it.
//!
//! Only a request whose reply has not begun is sent again. Tools run after a whole reply, so no
//! retry can run one twice.

use std::time::Duration;

use futures_util::StreamExt;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder, Response, Url};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use sse_stream::SseStream;

use super::reply::{ReplyBuilder, StreamError};
use super::request::Post;
use super::{Provider, lenient, refusal, retry};
use crate::model::Events;
use crate::{Error, ModelEvent, Reply};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_REPLY_BYTES: usize = 256 << 20;

pub(super) fn client(base: &Url) -> Result<Client, Error> {
    let mut builder = Client::builder()
        // A redirect would carry the key to another host.
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("toolbay/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT);
    if base.scheme() == "http" {
        // Plain HTTP does not need the system's certificates.
        builder = builder.tls_certs_only([]);
    }
    if matches!(base.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| Error::Setup(format!("cannot set up HTTP: {}", root_cause(&error))))
}

/// Sends `post`, and builds the reply with `B`.
pub(super) async fn exchange<B: ReplyBuilder>(
    provider: &Provider,
    post: Post,
    events: Events<'_>,
) -> Result<Reply, Error> {
    let response = send_with_retries(provider, post, events).await?;
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or("nothing");
    if !content_type.contains("event-stream") {
        return Err(Error::Setup(format!(
            "{} sent {content_type}, not a stream of events; check --base-url and the provider's name",
            provider.origin()
        )));
    }
    read_stream::<B>(provider, response, events).await.map_err(|error| Error::Broken(error.to_string()))
}

/// In every wire format, an event with an `error` member reports a failure.
#[derive(Default, Deserialize)]
struct ErrorEvent {
    error: Option<IgnoredAny>,
}

async fn read_stream<B: ReplyBuilder>(
    provider: &Provider,
    response: Response,
    events: Events<'_>,
) -> Result<Reply, StreamError> {
    let mut stream = SseStream::new(reqwest::Body::from(response));
    let mut builder = B::default();
    let mut size = 0;
    while let Some(event) = stream.next().await {
        let event = event.map_err(|error| StreamError::Read { cause: root_cause(&error) })?;
        let data = event.data.unwrap_or_default();
        size += data.len();
        match data.trim() {
            "" => continue,
            "[DONE]" => break,
            _ => {}
        }
        if size > MAX_REPLY_BYTES {
            return Err(StreamError::TooLarge);
        }
        let json: Value = serde_json::from_str(data.trim()).map_err(StreamError::NotJson)?;
        if lenient::parse::<ErrorEvent>(&json).error.is_some() {
            return Err(StreamError::Reported { message: refusal::message(provider, &data) });
        }
        builder.add(lenient::parse(&json), events);
    }
    builder.finish()
}

/// One attempt at a request, which failed.
struct FailedAttempt {
    /// What the caller gets if there is no retry.
    error: Error,
    /// The short form, for [`ModelEvent::Retrying`].
    reason: String,
    is_transient: bool,
    requested_wait: Option<Duration>,
}

async fn send_with_retries(provider: &Provider, post: Post, events: Events<'_>) -> Result<Response, Error> {
    let mut url = provider.base.clone();
    url.set_path(&format!("{}{}", provider.base.path(), post.path));
    if let Some((name, value)) = post.query {
        url.query_pairs_mut().append_pair(name, value);
    }
    let body = post.body.to_string();
    let mut retries = 0;
    loop {
        let mut request = provider.client.post(url.clone()).header(CONTENT_TYPE, "application/json").body(body.clone());
        for (name, value) in &post.headers {
            request = request.header(*name, value);
        }
        let failed = match send_once(provider, request).await {
            Ok(response) => return Ok(response),
            Err(failed) => failed,
        };
        let wait = failed.requested_wait.unwrap_or_else(|| retry::backoff(retries));
        if !failed.is_transient || retries >= retry::MAX_RETRIES || wait > retry::MAX_WAIT {
            return Err(failed.error);
        }
        events(ModelEvent::Retrying(&failed.reason, wait));
        tokio::time::sleep(wait).await;
        retries += 1;
    }
}

async fn send_once(provider: &Provider, request: RequestBuilder) -> Result<Response, FailedAttempt> {
    match request.send().await {
        Ok(response) if response.status().is_success() => Ok(response),
        Ok(response) => {
            let status = response.status().as_u16();
            let is_transient = retry::is_transient_response(&response);
            let requested_wait = retry::requested_wait(response.headers());
            let body = response.text().await.unwrap_or_default();
            let error = refusal::error(provider, status, &body, requested_wait);
            Err(FailedAttempt { error, reason: format!("HTTP {status}"), is_transient, requested_wait })
        }
        Err(error) => {
            let cause = root_cause(&error);
            Err(FailedAttempt {
                error: Error::Unreachable { provider: provider.origin(), cause: cause.clone() },
                reason: cause,
                is_transient: retry::is_transient_error(&error),
                requested_wait: None,
            })
        }
    }
}

fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
