//! Whether and when a failed request is sent again.
//!
//! A request is retried twice on 408, 409, 429, 5xx or a failed connection. It waits as long as `Retry-After` or
//! Gemini's `retryDelay` says, and gives up if that is over two minutes; else about half a second, and then a second.

use std::time::{Duration, SystemTime};

use reqwest::Response;
use reqwest::header::HeaderMap;
use serde_json::Value;

pub(super) const MAX_RETRIES: u32 = 2;
/// If the server asks for a longer wait than this, the request fails instead.
pub(super) const MAX_WAIT: Duration = Duration::from_secs(120);

/// Whether a request that got this error response may succeed if it is sent again.
pub(super) fn is_transient_response(response: &Response) -> bool {
    match response.headers().get("x-should-retry").map(|value| value.as_bytes()) {
        Some(b"true") => true,
        Some(b"false") => false,
        _ => matches!(response.status().as_u16(), 408 | 409 | 429 | 500..),
    }
}

/// Whether a request that got no response is worth sending again. One that ran into the read timeout
/// is not: it has taken ten minutes, and so might each retry.
pub(super) fn is_transient_error(error: &reqwest::Error) -> bool {
    error.is_connect() || !error.is_timeout()
}

/// Half a second, doubled for each earlier retry. Up to a quarter is taken off, so that clients spread out.
pub(super) fn backoff(retries: u32) -> Duration {
    let jitter = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |now| now.subsec_micros() % 125);
    Duration::from_millis(u64::from(500 - jitter) << retries)
}

/// The wait that the server asks for: in milliseconds, in seconds, or until a date.
pub(super) fn requested_wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    if let Some(text) = header("retry-after-ms")
        && let Some(wait) = parse_duration(text, 1000.0)
    {
        return Some(wait);
    }
    let text = header("retry-after")?;
    if let Some(wait) = parse_duration(text, 1.0) {
        return Some(wait);
    }
    let date = httpdate::parse_http_date(text).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}

/// Gemini asks for a wait in the details of its error, as `"retryDelay": "1.5s"`. It may wrap the error in a list.
pub(super) fn retry_delay(body: &str) -> Option<Duration> {
    let body: Value = serde_json::from_str(body).ok()?;
    let details = body.pointer("/error/details").or(body.pointer("/0/error/details"))?.as_array()?;
    let delay = details.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    parse_duration(delay.strip_suffix('s')?, 1.0)
}

fn parse_duration(text: &str, units_per_second: f64) -> Option<Duration> {
    let units: f64 = text.trim().parse().ok()?;
    Duration::try_from_secs_f64(units / units_per_second).ok()
}
