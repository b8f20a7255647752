//! Streamable HTTP: accepts connections up to a cap, and drains them at the end.
//!
//! `routes` answers each request once it has passed the `guard`.

mod guard;
mod routes;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::TaskTracker;
use toolbay::CancellationToken;

use self::routes::Routes;
use crate::Error;
use crate::handler::Shared;

/// Connections past the cap get an explanation. Past this many more, they are just closed.
const BEING_REFUSED: usize = 64;
/// How long a connection may be idle, or take to send a request's head.
const IDLE: Duration = Duration::from_secs(75);
/// Time for a request that is already on its way, once the server stops.
const LAST_REQUESTS: Duration = Duration::from_secs(1);

/// Who may reach the HTTP server, and how much it takes.
#[derive(Clone)]
#[non_exhaustive]
pub struct HttpOptions {
    /// The bearer token that clients must send. Any address but loopback requires one.
    pub token: Option<String>,
    /// Names that the `Host` header may give, beside `localhost` and the server's addresses.
    pub allowed_hosts: Vec<String>,
    /// Web origins that may call, such as `https://app.example.com`, beside those on loopback.
    pub allowed_origins: Vec<String>,
    /// The bytes of a request's body. Default: 4 MiB.
    pub max_body: usize,
    /// Open connections. Default: 512.
    pub max_connections: usize,
    /// Calls under way. Default: 256.
    pub max_calls: usize,
    /// Sessions of clients on a handshake revision. Default: 1024.
    pub max_sessions: usize,
    /// How long running calls may take once the server stops. Default: 60 s.
    pub drain: Duration,
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self {
            token: None,
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            max_body: 4 << 20,
            max_connections: 512,
            max_calls: 256,
            max_sessions: 1024,
            drain: Duration::from_secs(60),
        }
    }
}

impl HttpOptions {
    /// Whether it is safe to listen on `address`.
    pub fn check(&self, address: std::net::SocketAddr) -> Result<(), Error> {
        let is_open = self.token.as_deref().is_none_or(str::is_empty) && !address.ip().to_canonical().is_loopback();
        if is_open { Err(Error::TokenRequired(address)) } else { Ok(()) }
    }
}

impl std::fmt::Debug for HttpOptions {
    /// Leaves out the token.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HttpOptions").field("allowed_hosts", &self.allowed_hosts).finish_non_exhaustive()
    }
}

pub(crate) async fn serve(shared: Arc<Shared>, listener: TcpListener, options: HttpOptions) -> Result<(), Error> {
    let address = listener.local_addr()?;
    options.check(address)?;
    let (connections, end_streams) = (TaskTracker::new(), CancellationToken::new());
    let _even_if_dropped = end_streams.clone().drop_guard();
    let routes = Arc::new(Routes::new(Arc::clone(&shared), options, address, connections.clone(), end_streams.clone()));
    let admit = |stream| match connections.len().checked_sub(routes.options.max_connections) {
        Some(BEING_REFUSED..) => shared.metrics.refuse("connections"),
        over => drop(connections.spawn(connection(Arc::clone(&routes), stream, over.is_some()))),
    };
    while let Some(accepted) = shared.closing.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, _)) => admit(stream),
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }

    // Closing would reset the connections that the system has accepted already, whose clients cannot safely retry.
    let listener = listener.into_std()?;
    let waiting: Vec<_> = std::iter::from_fn(|| listener.accept().ok()).take(4096).collect();
    drop(listener);
    waiting
        .into_iter()
        .filter_map(|(stream, _)| stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream)).ok())
        .for_each(admit);
    connections.close();
    let _ = tokio::time::timeout(LAST_REQUESTS, connections.wait()).await;
    if tokio::time::timeout(routes.options.drain, routes.calls_ended()).await.is_err() {
        tracing::warn!("cancelling the calls that are still running");
    }
    end_streams.cancel();
    let _ = tokio::time::timeout(Duration::from_secs(2), connections.wait()).await;
    Ok(())
}

async fn connection(routes: Arc<Routes>, stream: TcpStream, is_over_the_cap: bool) {
    let _ = stream.set_nodelay(true);
    let service = service_fn(|request| async { Ok::<_, Infallible>(routes.answer(request, is_over_the_cap).await) });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(if is_over_the_cap { LAST_REQUESTS } else { IDLE });
    let mut serving = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    let stopping = async {
        routes.shared.closing.cancelled().await;
        tokio::time::sleep(LAST_REQUESTS).await;
    };
    // An error here is a client's own: it left, or does not speak HTTP.
    tokio::select! {
        _ = &mut serving => {}
        () = stopping => {
            serving.as_mut().graceful_shutdown();
            let _ = serving.await;
        }
    }
}
