//! Passes on plain HTTP, and CONNECT, to what is granted.

use std::convert::Infallible;
use std::sync::Arc;

use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{CONNECTION, HOST, HeaderMap, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use url::{Host, Position, Url};

use super::exit::{Exit, Failure};

const LARGEST_BUFFER: usize = 128 << 10;

type Body = Either<Incoming, Full<Bytes>>;

fn malformed() -> Failure {
    Failure::Refused("The sandbox's proxy takes an http:// URL, or CONNECT with a host and a port.".to_owned())
}

fn response_for(failure: Failure) -> Response<Body> {
    let (status, text) = match failure {
        Failure::Refused(text) => (StatusCode::FORBIDDEN, text),
        Failure::Unreachable(text) => (StatusCode::BAD_GATEWAY, text),
    };
    let mut response = Response::new(Either::Right(Full::from(format!("{text}\n"))));
    *response.status_mut() = status;
    // Most programs show nothing of a refused CONNECT but its first line.
    if let Ok(reason) = ReasonPhrase::try_from(text) {
        response.extensions_mut().insert(reason);
    }
    response
}

/// Serves one connection: as a proxy, or as the server at `origin`. `slot` is held until it ends, as a tunnel too.
pub(super) async fn serve(program: TcpStream, exit: &Exit, origin: Option<String>, slot: OwnedSemaphorePermit) {
    let slot = Arc::new(slot);
    let service = hyper::service::service_fn(|request: Request<Incoming>| async {
        let answer = if request.method() == Method::CONNECT {
            tunnel(request, exit, Arc::clone(&slot)).await
        } else {
            forward(request, exit, origin.as_deref()).await
        };
        Ok::<_, Infallible>(answer.unwrap_or_else(response_for))
    });
    let mut builder = hyper::server::conn::http1::Builder::new();
    builder.timer(TokioTimer::new()).max_buf_size(LARGEST_BUFFER).preserve_header_case(true).half_close(true);
    let _ = builder.serve_connection(TokioIo::new(program), service).with_upgrades().await;
}

async fn tunnel(
    request: Request<Incoming>,
    exit: &Exit,
    slot: Arc<OwnedSemaphorePermit>,
) -> Result<Response<Body>, Failure> {
    let host = request.uri().host().and_then(|host| Host::parse(host).ok()).ok_or_else(malformed)?;
    let port = request.uri().port_u16().ok_or_else(malformed)?;
    if !exit.reach.allows_connection(&host, port) {
        return Err(exit.not_granted(&host, port));
    }
    let mut server = exit.tunnel(&host, port).await?;
    tokio::spawn(async move {
        if let Ok(program) = hyper::upgrade::on(request).await {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(program), &mut server).await;
        }
        drop(slot);
    });
    Ok(Response::new(Either::Right(Full::default())))
}

/// Each request is checked, and gets a connection of its own. A redirect goes back to the program.
async fn forward(mut request: Request<Incoming>, exit: &Exit, origin: Option<&str>) -> Result<Response<Body>, Failure> {
    let origin = if request.uri().scheme().is_none() { origin.unwrap_or_default() } else { "" };
    let url = Url::parse(&format!("{origin}{}", request.uri())).map_err(|_| malformed())?;
    let (Some(host), Some(port), "http") = (url.host(), url.port_or_known_default(), url.scheme()) else {
        return Err(malformed());
    };
    let host = host.to_owned();
    if !exit.reach.allows(&url) {
        return Err(exit.not_granted(&host, port));
    }
    // The server gets the path and the site that were checked.
    let proxy = exit.upstream.proxy_for("http", &host);
    let site = &url[Position::BeforeHost..Position::AfterPort];
    let path = &url[Position::BeforePath..Position::AfterQuery];
    let target = if proxy.is_some() { format!("http://{site}{path}") } else { path.to_owned() };
    *request.uri_mut() = target.parse().map_err(|_| malformed())?;
    let headers = request.headers_mut();
    remove_headers_of_this_hop(headers);
    headers.remove("x-forwarded-host");
    headers.insert(HOST, HeaderValue::from_str(site).map_err(|_| malformed())?);
    if let Some(login) = proxy.as_ref().and_then(|proxy| proxy.basic_auth()) {
        headers.insert(PROXY_AUTHORIZATION, login.clone());
    }

    let server = TokioIo::new(exit.connect(&host, port, proxy.as_ref()).await?);
    let broke_off = |error| exit.unreachable(&host, port, error);
    let mut builder = hyper::client::conn::http1::Builder::new();
    builder.max_buf_size(LARGEST_BUFFER).preserve_header_case(true);
    let (mut sender, connection) = builder.handshake(server).await.map_err(broke_off)?;
    tokio::spawn(connection);
    let mut response = sender.send_request(request).await.map_err(broke_off)?;
    remove_headers_of_this_hop(response.headers_mut());
    Ok(response.map(Either::Left))
}

fn remove_headers_of_this_hop(headers: &mut HeaderMap) {
    headers.remove(CONNECTION);
    for name in ["keep-alive", "proxy-authorization", "proxy-connection", "te", "upgrade"] {
        headers.remove(name);
    }
}
