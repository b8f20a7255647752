//! HTTP, done by the host: a plugin ships no TLS stack, and needs no sockets.
//!
//! ```
//! # use toolbay_plugin::prelude::*;
//! /// Read the status page.
//! #[tool(read_only, open_world)]
//! fn status(ctx: &Context) -> Result<String> {
//!     Ok(ctx.http("GET", "https://example.com/status").send()?.error_for_status()?.text())
//! }
//! ```

mod paging;
mod result;
mod stream;

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use toolbay_abi::message::{HTTP, HTTP_OPEN, HttpRequest, HttpResponse};

pub use self::stream::Stream;
use crate::host::{Host, Received};

/// What is percent-encoded in a query: all but the unreserved characters of RFC 3986.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A request, from [`Context::http`](crate::Context::http). It is dropped if its call is cancelled.
#[must_use]
pub struct Request {
    host: Host,
    head: HttpRequest,
    body: Vec<u8>,
}

impl Request {
    pub(crate) fn new(host: Host, call: Option<u64>, method: &str, url: String) -> Self {
        let mut head = HttpRequest::default();
        head.method = method.to_owned();
        head.url = url;
        head.call = call;
        Self { host, head, body: Vec::new() }
    }

    /// Sets a header. It is not sent on after a redirect to another origin.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.head.headers.retain(|(known, _)| !known.eq_ignore_ascii_case(name));
        self.head.headers.push((name.to_owned(), value.into()));
        self
    }

    /// Adds a parameter to the URL's query, encoded.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        let url = &mut self.head.url;
        // A fragment is never sent, and anything appended to it would not be either.
        if let Some(fragment) = url.find('#') {
            url.truncate(fragment);
        }
        url.push(if url.contains('?') { '&' } else { '?' });
        url.extend(utf8_percent_encode(name, ENCODED));
        url.push('=');
        url.extend(utf8_percent_encode(value, ENCODED));
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    /// Sets a JSON body, and its content type.
    pub fn json(self, body: &Value) -> Self {
        self.header("content-type", "application/json").body(body.to_string())
    }

    /// Limits the whole exchange, or for [`open`](Self::open) the wait for the headers. The default is 30 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.head.timeout_ms = Some(timeout.as_millis().try_into().unwrap_or(u64::MAX));
        self
    }

    /// Makes it an error for the URL, or a redirect, to lead anywhere but under `base_url`.
    pub fn within(mut self, base_url: impl Into<String>) -> Self {
        self.head.within = Some(base_url.into());
        self
    }

    /// Outside the sandbox, keeps it and its redirects to `hosts`, as `net` does inside. Use it for a URL that a
    /// model chose: `["*"]` is any public address.
    pub fn hosts(mut self, hosts: &[String]) -> Self {
        self.head.hosts = Some(hosts.to_vec());
        self
    }

    /// Sends it and blocks. A response with any status is a success.
    pub fn send(self) -> Result<Response> {
        Response::read(self.host.request(HTTP, &self.head, &self.body)?.wait()?)
    }

    /// Sends it without blocking.
    pub async fn send_async(self) -> Result<Response> {
        Response::read(self.host.request(HTTP, &self.head, &self.body)?.await?)
    }

    /// Sends it without its body, and wants no answer. This alone works while the toolkit is dropped, as to end a session.
    pub fn send_at_stop(mut self) {
        self.head.at_stop = true;
        self.host.notify(HTTP, &self.head);
    }

    /// Sends it, and blocks only until the headers are there. The body may be of any length.
    pub fn open(self) -> Result<Stream> {
        Stream::new(self.host, self.host.request(HTTP_OPEN, &self.head, &self.body)?.wait()?)
    }

    /// [`open`](Self::open), without blocking.
    pub async fn open_async(self) -> Result<Stream> {
        Stream::new(self.host, self.host.request(HTTP_OPEN, &self.head, &self.body)?.await?)
    }
}

/// A whole response.
#[derive(Clone, Debug)]
pub struct Response {
    head: HttpResponse,
    body: Vec<u8>,
}

impl Response {
    fn read(received: Received) -> Result<Self> {
        Ok(Self { head: serde_json::from_slice(&received.json)?, body: received.bytes })
    }

    /// The status code.
    pub fn status(&self) -> u16 {
        self.head.status
    }

    /// Where it came from, after any redirects. An older host does not say.
    pub fn url(&self) -> Option<&str> {
        self.head.url.as_deref()
    }

    /// The first header of that name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// Every header, by its name in lower case.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.head.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The body.
    pub fn bytes(&self) -> &[u8] {
        &self.body
    }

    /// The body as text, in the charset that the response names, or else in UTF-8. What is not valid there
    /// becomes U+FFFD.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.as_utf8()).into_owned()
    }

    /// The body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(self.as_utf8()).context("the response is not the JSON that was expected")
    }

    fn as_utf8(&self) -> &[u8] {
        self.head.text.as_ref().map_or(&self.body, String::as_bytes)
    }

    /// Turns a status outside 200 to 299 into an error that holds the status and the body.
    pub fn error_for_status(self) -> Result<Self> {
        ensure!((200..300).contains(&self.status()), "HTTP {}: {}", self.status(), self.text().trim());
        Ok(self)
    }
}
