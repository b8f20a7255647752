//! One request to a provider: retries, the event stream, and errors that say what to do.
//!
//! Only a request whose reply has not begun is sent again. Tools run after a whole reply, so no
//! retry can run one twice.

use std::time::{Duration, SystemTime};

use futures_util::StreamExt;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, Response, Url};
use serde_json::Value;
use sse_stream::SseStream;

use super::{Gather, Post, Provider};
use crate::model::Events;
use crate::{Error, ModelEvent, Reply};

const RETRIES: u32 = 2;
/// Told to wait longer than this, it gives up and says so.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const LARGEST_REPLY: usize = 256 << 20;

pub(super) fn client(base: &Url) -> Result<Client, Error> {
    // A redirect would carry the key to another host.
    let mut builder = Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("toolbay/", env!("CARGO_PKG_VERSION")));
    builder = builder.connect_timeout(Duration::from_secs(10)).read_timeout(Duration::from_secs(600));
    builder = if base.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
    builder =
        if matches!(base.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) { builder.no_proxy() } else { builder };
    builder.build().map_err(|error| Error::Setup(format!("cannot set up HTTP: {}", root_cause(&error))))
}

pub(super) async fn exchange<G: Gather>(provider: &Provider, post: Post, events: Events<'_>) -> Result<Reply, Error> {
    let response = send(provider, post, events).await?;
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or("nothing").to_owned();
    if !kind.contains("event-stream") {
        return Err(Error::Setup(format!(
            "{} sent {kind}, not a stream of events; check --base-url and the provider's name",
            origin(provider)
        )));
    }
    let (mut stream, mut gathered, mut size) = (SseStream::new(reqwest::Body::from(response)), G::default(), 0);
    while let Some(event) = stream.next().await {
        let data = event.map_err(|error| Error::Broken(root_cause(&error)))?.data.unwrap_or_default();
        size += data.len();
        let event: Value = match data.trim() {
            "" => continue,
            "[DONE]" => break,
            _ if size > LARGEST_REPLY => return Err(Error::Broken("it is too large".to_owned())),
            data => {
                serde_json::from_str(data).map_err(|error| Error::Broken(format!("an event is not JSON: {error}")))?
            }
        };
        if !event["error"].is_null() {
            return Err(Error::Broken(message(provider, &data)));
        }
        gathered.take(&event, events);
    }
    gathered.finish().map_err(Error::Broken)
}

async fn send(provider: &Provider, post: Post, events: Events<'_>) -> Result<Response, Error> {
    let (mut url, body) = (provider.base.clone(), post.body.to_string());
    url.set_path(&format!("{}{}", provider.base.path(), post.path));
    if let Some((name, value)) = post.query {
        url.query_pairs_mut().append_pair(name, value);
    }
    let mut attempt = 0;
    loop {
        let request = provider.client.post(url.clone()).header(CONTENT_TYPE, "application/json").body(body.clone());
        let (error, wait, reason) =
            match post.headers.iter().fold(request, |request, (name, value)| request.header(*name, value)).send().await
            {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => {
                    let (status, told) = (response.status().as_u16(), told_to_wait(response.headers()));
                    let again = match response.headers().get("x-should-retry").map(|value| value.as_bytes()) {
                        Some(b"true") => true,
                        Some(b"false") => false,
                        _ => matches!(status, 408 | 409 | 429 | 500..),
                    };
                    let message = message(provider, &response.text().await.unwrap_or_default());
                    let error = Error::Refused {
                        provider: origin(provider),
                        status,
                        advice: advice(provider, status, &message, told),
                        message,
                    };
                    (error, again.then(|| told.unwrap_or_else(|| back_off(attempt))), format!("HTTP {status}"))
                }
                Err(error) => {
                    let cause = root_cause(&error);
                    // After ten silent minutes, nobody wants twenty more.
                    let wait = (error.is_connect() || !error.is_timeout()).then(|| back_off(attempt));
                    (Error::Unreachable { provider: origin(provider), cause: cause.clone() }, wait, cause)
                }
            };
        let Some(wait) = wait.filter(|wait| attempt < RETRIES && *wait <= LONGEST_WAIT) else {
            return Err(error);
        };
        events(ModelEvent::Retrying(&reason, wait));
        tokio::time::sleep(wait).await;
        attempt += 1;
    }
}

/// Half a second, doubling, less up to a quarter so that clients spread out.
fn back_off(attempt: u32) -> Duration {
    let jitter = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |now| now.subsec_micros() % 125);
    Duration::from_millis(u64::from(500 - jitter) << attempt)
}

fn told_to_wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds =
        |name, scale: f64| Duration::try_from_secs_f64(header(name)?.trim().parse::<f64>().ok()? / scale).ok();
    let until = || {
        Some(
            httpdate::parse_http_date(header("retry-after")?)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    seconds("retry-after-ms", 1000.0).or_else(|| seconds("retry-after", 1.0)).or_else(until)
}

fn advice(provider: &Provider, status: u16, message: &str, told: Option<Duration>) -> String {
    let (variable, lower) = (provider.kind.defaults().1.unwrap_or("the server's key"), message.to_lowercase());
    match (status, told) {
        // Gemini answers a bad key with 400.
        _ if matches!(status, 401 | 403) || (status == 400 && lower.contains("api key")) => match provider.key {
            Some(_) => {
                format!("check that {variable} holds a valid key with access to this model")
            }
            None => format!("it needs a key: set {variable}"),
        },
        (404, _) => format!("check the model's name, `{}`, and --base-url", provider.model),
        (300..400, _) => "give the final address as --base-url".to_owned(),
        (429, Some(wait)) => {
            format!("you are rate limited: try again in {} s", wait.as_secs().max(1))
        }
        (429, None) => "you are rate limited or out of quota: wait, or check your plan".to_owned(),
        (500.., _) => "the trouble is on its side: try again later".to_owned(),
        _ if lower.contains("context") || lower.contains("too long") => {
            "start a new conversation, or offer fewer tools".to_owned()
        }
        _ => "check the model's name and the options that it supports".to_owned(),
    }
}

/// The provider's own words in an error's body, without the key, which some quote.
fn message(provider: &Provider, body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let found = ["/error/message", "/0/error/message", "/error", "/message", "/detail"]
        .iter()
        .find_map(|place| json.pointer(place)?.as_str());
    let text = provider.key.iter().fold(found.unwrap_or(body).to_owned(), |text, key| text.replace(key, "[key]"));
    text.split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches('.').chars().take(500).collect()
}

fn origin(provider: &Provider) -> String {
    provider.base.origin().ascii_serialization()
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
