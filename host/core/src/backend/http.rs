//! The HTTP service. It follows redirects itself, to check each one.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Client, Method, Response, StatusCode};
use toolbay_abi::message::{HttpRequest, HttpResponse};
use url::{Host, Url};

use crate::error::chain;
use crate::limits::HTTP_BODY_BYTES;

const MOST_REDIRECTS: usize = 10;

pub(super) async fn exchange(
    request: HttpRequest,
    body: Vec<u8>,
) -> Result<(HttpResponse, Vec<u8>), String> {
    let limit = Duration::from_millis(request.timeout_ms.unwrap_or(30_000));
    let late =
        |_| format!("the server did not answer within {}", humantime::format_duration(limit));
    tokio::time::timeout(limit, follow(request, body)).await.map_err(late)?
}

async fn follow(
    request: HttpRequest,
    mut body: Vec<u8>,
) -> Result<(HttpResponse, Vec<u8>), String> {
    let parse =
        |text: &str| Url::parse(text).map_err(|error| format!("the URL is invalid: {error}"));
    let (mut url, within) =
        (parse(&request.url)?, request.within.as_deref().map(parse).transpose()?);
    let mut method = match request.method.to_uppercase().as_str() {
        "" => Method::GET,
        name => name.parse().map_err(|_| format!("`{name}` is no HTTP method"))?,
    };
    let mut headers = HeaderMap::new();
    for (name, value) in &request.headers {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, value) = header.ok_or_else(|| {
            format!("the header `{name}` holds a character that HTTP does not allow")
        })?;
        headers.try_append(name, value).map_err(|_| "there are too many headers")?;
    }
    for hop in 0..=MOST_REDIRECTS {
        let origin = url.origin().ascii_serialization();
        if !matches!(url.scheme(), "http" | "https") {
            return Err("the URL must start with http:// or https://".to_owned());
        }
        if within.as_ref().is_some_and(|base| !is_under(&url, base)) {
            return Err(match hop {
                0 => "the path leads outside the base URL; give one under it".to_owned(),
                _ => format!(
                    "the server redirected to {origin}{}, outside the base URL; that was not followed",
                    url.path()
                ),
            });
        }
        let mut sending =
            client(&url)?.request(method.clone(), url.clone()).headers(headers.clone());
        if !body.is_empty() || method == Method::POST {
            sending = sending.body(body.clone());
        }
        let response = sending
            .send()
            .await
            .map_err(|error| format!("cannot reach {origin}: {}", chain(&error.without_url())))?;
        let Some(next) = redirect(&response, &url) else { return read(response).await };
        if next.origin() != url.origin() {
            headers =
                headers.remove(CONTENT_TYPE).map(|kind| (CONTENT_TYPE, kind)).into_iter().collect();
        }
        let status = response.status();
        if (status == StatusCode::SEE_OTHER && method != Method::HEAD)
            || (status.as_u16() < 303 && method == Method::POST)
        {
            (method, body) = (Method::GET, Vec::new());
            headers.remove(CONTENT_TYPE);
        }
        url = next;
    }
    Err(format!("the server redirected more than {MOST_REDIRECTS} times"))
}

fn redirect(response: &Response, from: &Url) -> Option<Url> {
    let location = response
        .headers()
        .get(LOCATION)
        .filter(|_| matches!(response.status().as_u16(), 301..=303 | 307 | 308))?;
    from.join(str::from_utf8(location.as_bytes()).ok()?).ok()
}

fn is_under(url: &Url, base: &Url) -> bool {
    let Some(rest) = url.path().strip_prefix(base.path().trim_end_matches('/')) else {
        return false;
    };
    // Parsing has resolved plain `..`, but some servers also decode `..%2f` or ignore `..;` first.
    let decoded = rest.to_lowercase().replace("%2f", "/").replace("%5c", "/").replace("%2e", ".");
    url.origin() == base.origin()
        && (rest.is_empty() || rest.starts_with('/'))
        && !decoded.split(['/', ';']).any(|part| part == "..")
}

async fn read(mut response: Response) -> Result<(HttpResponse, Vec<u8>), String> {
    let mut head = HttpResponse::default();
    head.status = response.status().as_u16();
    let text = |(name, value): (&HeaderName, &HeaderValue)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    };
    head.headers = response.headers().iter().map(text).collect();
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|error| format!("the response broke off: {}", chain(&error.without_url())))?
    {
        if body.len() + chunk.len() > HTTP_BODY_BYTES {
            return Err(format!(
                "the response is larger than the limit of {} MiB; ask for less",
                HTTP_BODY_BYTES >> 20
            ));
        }
        body.extend_from_slice(&chunk);
    }
    Ok((head, body))
}

/// One client for each need, made on first use: reading the system's certificates takes a while,
/// and a proxy from the environment cannot reach this machine's loopback.
fn client(url: &Url) -> Result<&'static Client, String> {
    static CLIENTS: [[OnceLock<Result<Client, String>>; 2]; 2] =
        [const { [const { OnceLock::new() }; 2] }; 2];
    let is_tls = url.scheme() == "https";
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    };
    let build = || {
        let mut builder = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("toolbay/", env!("CARGO_PKG_VERSION")));
        builder = if is_tls { builder } else { builder.tls_certs_only([]) };
        builder = if is_local { builder.no_proxy() } else { builder };
        builder.build().map_err(|error| format!("cannot set up HTTP: {}", chain(&error)))
    };
    CLIENTS[usize::from(is_tls)][usize::from(is_local)]
        .get_or_init(build)
        .as_ref()
        .map_err(Clone::clone)
}
