//! The HTTP service. It follows redirects itself, to check each one.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Client, ClientBuilder, Method, Response, StatusCode};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use toolbay_abi::message::{HttpRequest, HttpResponse};
use url::{Host, Url};

use super::reach::Reach;
use crate::error::chain;
use crate::limits::HTTP_BODY_BYTES;
use crate::runtime::lock;

const MOST_REDIRECTS: usize = 10;

/// One toolkit's use of HTTP.
pub(super) struct Service {
    toolkit: String,
    /// `None` is everywhere.
    reach: Option<Arc<Reach>>,
    /// For a limited toolkit, by scheme and port, as each client resolves names for its port.
    clients: Mutex<HashMap<(bool, u16), Client>>,
    /// These two bound the memory that a toolkit can make the host use: MiB of waiting requests, and exchanges at once.
    room: Arc<Semaphore>,
    turns: Semaphore,
}

impl Service {
    pub(super) fn new(toolkit: &str, reach: Option<Reach>) -> Self {
        let (room, turns) = (Arc::new(Semaphore::new(1024)), Semaphore::new(64));
        Self { toolkit: toolkit.to_owned(), reach: reach.map(Arc::new), clients: Mutex::default(), room, turns }
    }

    pub(super) fn make_room(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.room).try_acquire_many_owned((1 + (bytes >> 20)).try_into().ok()?).ok()
    }

    pub(super) async fn exchange(
        &self,
        request: HttpRequest,
        body: Vec<u8>,
    ) -> Result<(HttpResponse, Vec<u8>), String> {
        let limit = Duration::from_millis(request.timeout_ms.unwrap_or(30_000));
        let late = |_| format!("the server did not answer within {}", humantime::format_duration(limit));
        tokio::time::timeout(limit, async {
            let _turn = self.turns.acquire().await;
            self.follow(request, body).await
        })
        .await
        .map_err(late)?
    }

    async fn follow(&self, request: HttpRequest, mut body: Vec<u8>) -> Result<(HttpResponse, Vec<u8>), String> {
        let parse = |text: &str| Url::parse(text).map_err(|error| format!("the URL is invalid: {error}"));
        let (mut url, within) = (parse(&request.url)?, request.within.as_deref().map(parse).transpose()?);
        let mut method = match request.method.to_uppercase().as_str() {
            "" => Method::GET,
            name => name.parse().map_err(|_| format!("`{name}` is no HTTP method"))?,
        };
        let mut headers = HeaderMap::new();
        for (name, value) in &request.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) =
                header.ok_or_else(|| format!("the header `{name}` holds a character that HTTP does not allow"))?;
            // On a shared server, these would pick another site than the one that was granted.
            if self.reach.is_some() && (name == "host" || name == "x-forwarded-host") {
                return Err(format!("a sandboxed toolkit cannot set the header `{name}`"));
            }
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
            let mut sending = self.client(&url)?.request(method.clone(), url.clone()).headers(headers.clone());
            if !body.is_empty() || method == Method::POST {
                sending = sending.body(body.clone());
            }
            let response = sending
                .send()
                .await
                .map_err(|error| format!("cannot reach {origin}: {}", chain(&error.without_url())))?;
            let Some(next) = redirect(&response, &url) else { return read(response).await };
            if next.origin() != url.origin() {
                headers = headers.remove(CONTENT_TYPE).map(|kind| (CONTENT_TYPE, kind)).into_iter().collect();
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

    fn client(&self, url: &Url) -> Result<Client, String> {
        let Some(reach) = &self.reach else { return shared_client(url) };
        let port = url.port_or_known_default().unwrap_or_default();
        if !reach.allows(url) {
            let (host, toolkit) = (url.host_str().unwrap_or_default(), &self.toolkit);
            return Err(format!(
                "the sandbox refused a request to {host}:{port}; it needs that in `net` of `allow` under [toolkits.{toolkit}]"
            ));
        }
        let mut clients = lock(&self.clients);
        if clients.len() > 16 {
            clients.clear();
        }
        Ok(match clients.entry((url.scheme() == "https", port)) {
            Entry::Occupied(known) => known.get().clone(),
            // A proxy would resolve the name itself, past the check.
            Entry::Vacant(new) => new
                .insert(build(url, |builder| builder.no_proxy().dns_resolver(Checked(Arc::clone(reach), port)))?)
                .clone(),
        })
    }
}

/// Checks the very addresses that are connected to, so that a name cannot change between check and use.
struct Checked(Arc<Reach>, u16);

impl Resolve for Checked {
    fn resolve(&self, name: Name) -> Resolving {
        let (reach, port) = (Arc::clone(&self.0), self.1);
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), port)).await?;
            let (allowed, refused): (Vec<_>, Vec<_>) =
                found.partition(|address| reach.allows_address(name.as_str(), address.ip(), port));
            match refused.first().filter(|_| allowed.is_empty()) {
                Some(private) => {
                    Err(format!("it is the private address {}, which `net` of `allow` must name too", private.ip())
                        .into())
                }
                None => Ok(Box::new(allowed.into_iter()) as Addrs),
            }
        })
    }
}

fn redirect(response: &Response, from: &Url) -> Option<Url> {
    let location =
        response.headers().get(LOCATION).filter(|_| matches!(response.status().as_u16(), 301..=303 | 307 | 308))?;
    from.join(str::from_utf8(location.as_bytes()).ok()?).ok()
}

pub(super) fn is_under(url: &Url, base: &Url) -> bool {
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
    while let Some(chunk) =
        response.chunk().await.map_err(|error| format!("the response broke off: {}", chain(&error.without_url())))?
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

/// One client for each need, made on first use. A proxy from the environment cannot reach this machine's loopback.
fn shared_client(url: &Url) -> Result<Client, String> {
    static CLIENTS: [[OnceLock<Result<Client, String>>; 2]; 2] = [const { [const { OnceLock::new() }; 2] }; 2];
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    };
    let client = &CLIENTS[usize::from(url.scheme() == "https")][usize::from(is_local)];
    client.get_or_init(|| build(url, |builder| if is_local { builder.no_proxy() } else { builder })).clone()
}

fn build(url: &Url, change: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Result<Client, String> {
    let builder = Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("toolbay/", env!("CARGO_PKG_VERSION")));
    // Reading the system's certificates takes a while.
    let builder = if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) };
    change(builder).build().map_err(|error| format!("cannot set up HTTP: {}", chain(&error)))
}
