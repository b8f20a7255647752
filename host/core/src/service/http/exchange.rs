//! Sends one request. It follows redirects itself, to check each one.

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Method, Response, StatusCode};
use tokio::sync::OwnedSemaphorePermit;
use toolbay_abi::message::{HttpRequest, HttpResponse};
use toolbay_root::log::{LogKind, ToolkitLog};
use toolbay_sandbox::is_under;
use tracing::field::Empty;
use url::Url;

use super::budget::{Budget, SMALL_BODY};
use super::clients::{Clients, server_of};
use super::error::{HttpError, MOST_REDIRECTS};
use crate::model::limits::HTTP_BODY_BYTES;

pub(super) struct Received {
    pub(super) head: HttpResponse,
    pub(super) body: Vec<u8>,
    /// To be held until the toolkit has the body.
    pub(super) room: Option<OwnedSemaphorePermit>,
}

/// The request as it is to be sent next.
struct Outgoing {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Bytes,
}

/// Returns the last response, of which only the head has been read.
pub(super) async fn exchange(
    clients: &Clients,
    log: &ToolkitLog,
    request: HttpRequest,
    body: Vec<u8>,
) -> Result<Response, HttpError> {
    let limited = request.hosts.as_deref().map(|hosts| clients.limited_to(hosts)).transpose()?.flatten();
    let clients = limited.as_deref().unwrap_or(clients);
    let url = Url::parse(&request.url)?;
    let base = request.within.as_deref().map(Url::parse).transpose()?;
    let mut outgoing = Outgoing {
        method: method(&request.method)?,
        url,
        headers: headers(&request.headers, clients)?,
        body: body.into(),
    };
    for redirects in 0..=MOST_REDIRECTS {
        let url = &outgoing.url;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(HttpError::NotHttp);
        }
        if base.as_ref().is_some_and(|base| !is_under(url, base)) {
            if redirects == 0 {
                return Err(HttpError::OutsideBase);
            }
            return Err(HttpError::RedirectOutsideBase(url.origin().ascii_serialization() + url.path()));
        }
        let response = outgoing.send(clients).await.inspect_err(|error| {
            if let HttpError::NotGranted { denial, .. } = error {
                log.add_denial(denial);
            }
        })?;
        log.add(LogKind::Reached, &server_of(url));
        match redirect_target(&response, url) {
            // A browser would go on with a GET, whose success says nothing of the POST. Posting again may do it twice.
            Some(target) if response.status() == StatusCode::FOUND && outgoing.method == Method::POST => {
                return Err(HttpError::PostRedirected(target.origin().ascii_serialization() + target.path()));
            }
            Some(target) => outgoing.redirect(response.status(), target),
            None => return Ok(response),
        }
    }
    Err(HttpError::TooManyRedirects)
}

fn method(name: &str) -> Result<Method, HttpError> {
    if name.is_empty() {
        return Ok(Method::GET);
    }
    let name = name.to_uppercase();
    name.parse().map_err(|_| HttpError::InvalidMethod(name))
}

fn headers(given: &[(String, String)], clients: &Clients) -> Result<HeaderMap, HttpError> {
    let mut headers = HeaderMap::new();
    for (name, value) in given {
        let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            return Err(HttpError::InvalidHeader(name.clone()));
        };
        // On a shared server, these would pick another site than the one that was granted.
        if clients.is_limited() && (name == "host" || name == "x-forwarded-host") {
            return Err(HttpError::ForbiddenHeader(name.to_string()));
        }
        headers.try_append(name, value).map_err(|_| HttpError::TooManyHeaders)?;
    }
    Ok(headers)
}

impl Outgoing {
    async fn send(&self, clients: &Clients) -> Result<Response, HttpError> {
        let client = clients.for_url(&self.url).await?;
        let mut request = client.request(self.method.clone(), self.url.clone()).headers(self.headers.clone());
        if !self.body.is_empty() {
            request = request.body(self.body.clone());
        } else if [Method::POST, Method::PUT, Method::PATCH].contains(&self.method)
            && !self.headers.contains_key(CONTENT_LENGTH)
        {
            request = request.header(CONTENT_LENGTH, 0);
        }
        let origin = || self.url.origin().ascii_serialization();
        // A query or a path may hold a key.
        let span = tracing::trace_span!(
            target: "toolbay::http",
            "http",
            method = self.method.as_str(),
            url = origin(),
            host = self.url.host_str(),
            port = self.url.port_or_known_default(),
            status = Empty,
            outcome = Empty,
        );
        let sent = request.send().await;
        match &sent {
            Ok(response) => span.record("status", response.status().as_u16()),
            Err(_) => span.record("outcome", "unreachable"),
        };
        sent.map_err(|error| HttpError::Unreachable { origin: origin(), cause: error.without_url() })
    }

    fn redirect(&mut self, status: StatusCode, target: Url) {
        // Any other header may hold a key that is meant for this origin alone.
        if target.origin() != self.url.origin() {
            let content_type = self.headers.remove(CONTENT_TYPE);
            self.headers.clear();
            if let Some(content_type) = content_type {
                self.headers.insert(CONTENT_TYPE, content_type);
            }
        }
        if status == StatusCode::SEE_OTHER && self.method != Method::HEAD {
            self.method = Method::GET;
            self.body.clear();
            self.headers.remove(CONTENT_TYPE);
        }
        self.url = target;
    }
}

fn redirect_target(response: &Response, from: &Url) -> Option<Url> {
    if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
        return None;
    }
    let location = response.headers().get(LOCATION)?;
    from.join(str::from_utf8(location.as_bytes()).ok()?).ok()
}

pub(super) fn head_of(response: &Response) -> HttpResponse {
    let mut head = HttpResponse::default();
    head.status = response.status().as_u16();
    head.url = Some(response.url().to_string());
    for (name, value) in response.headers() {
        head.headers.push((name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()));
    }
    head
}

pub(super) async fn read_whole(mut response: Response, budget: &Budget) -> Result<Received, HttpError> {
    let mut head = head_of(&response);
    let mut body = Vec::new();
    let mut room = None;
    while let Some(chunk) = response.chunk().await.map_err(|error| HttpError::BrokeOff(error.without_url()))? {
        if body.len() + chunk.len() > HTTP_BODY_BYTES {
            return Err(HttpError::BodyTooLarge);
        }
        if room.is_none() && body.len() + chunk.len() > SMALL_BODY {
            room = budget.room_for_a_large_body().await;
        }
        body.extend_from_slice(&chunk);
    }
    head.text = decode(response.headers(), &body);
    if head.text.as_ref().is_some_and(|text| text.len() > HTTP_BODY_BYTES) {
        return Err(HttpError::BodyTooLarge);
    }
    Ok(Received { head, body, room })
}

/// The text of a body that is in another charset than plain UTF-8. The tables for that would add 200 kB to a plugin.
fn decode(headers: &HeaderMap, body: &[u8]) -> Option<String> {
    let kind: Option<Mime> = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.parse().ok());
    let label = kind.as_ref().and_then(|kind| kind.get_param(mime::CHARSET));
    let declared = label.and_then(|label| Encoding::for_label_no_replacement(label.as_str().as_bytes()));
    let encoding = declared.unwrap_or(UTF_8);
    if encoding == UTF_8 && Encoding::for_bom(body).is_none() {
        return None;
    }
    let (text, _, _) = encoding.decode(body);
    if text.as_bytes() == body { None } else { Some(text.into_owned()) }
}
