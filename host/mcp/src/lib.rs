//! Serves a Toolbay host's tools over the Model Context Protocol, on rmcp: the handshake revisions
//! and the stateless one, over a byte stream or Streamable HTTP.
//!
//! ```no_run
//! # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
//! use toolbay::{CancellationToken, Host};
//! use toolbay_mcp::{HttpOptions, Server};
//!
//! let host = Host::builder().root(".").watch(true).build()?;
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:8080").await?;
//! Server::new(host).serve_http(listener, HttpOptions::default(), CancellationToken::new()).await?;
//! # Ok(())
//! # }
//! ```
//!
//! | Module | Does |
//! |---|---|
//! | `stream`, `http` | the two transports; `incoming` looks at a message before rmcp does |
//! | `handler` | answers each MCP method |
//! | `calls`, `elicit` | one tool call with its notifications; questions to the user |
//! | `search`, `rank` | the fixed pair of tools, and how it finds the others |
//! | `metrics` | counts for Prometheus |

mod calls;
mod elicit;
mod handler;
mod http;
mod incoming;
mod metrics;
mod rank;
mod search;
mod stream;

use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use toolbay::{CancellationToken, Host};

use self::handler::Shared;
pub use self::http::HttpOptions;

/// An MCP server for one host.
#[derive(Clone, Debug)]
pub struct Server {
    host: Host,
    search: bool,
}

/// Why a server cannot run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Other machines could reach the server, and it has no token.
    #[error(
        "{0} can be reached from other machines, so it needs a bearer token; set TOOLBAY_TOKEN, or listen on 127.0.0.1"
    )]
    TokenRequired(std::net::SocketAddr),
    /// The stream or the socket failed.
    #[error("the connection failed")]
    Io(#[from] std::io::Error),
}

impl Server {
    /// A server that lists every tool of `host`, and tells its clients when they change.
    pub fn new(host: Host) -> Self {
        Self { host, search: false }
    }

    /// Offers the fixed pair `search_tools` and `call_tool` instead. The client then sees no hints,
    /// so the server itself asks before a destructive tool runs.
    #[must_use]
    pub fn search(self, search: bool) -> Self {
        Self { search, ..self }
    }

    /// Serves one client, a message a line, as over stdio. It ends when `input` does or `stop` is
    /// cancelled, once every request that was read has been answered.
    pub async fn serve_stream(
        self,
        input: impl AsyncRead + Send + Unpin,
        output: impl AsyncWrite + Send + Unpin,
        stop: CancellationToken,
    ) -> Result<(), Error> {
        Ok(stream::serve(self.shared(&stop), input, output).await?)
    }

    /// Serves Streamable HTTP at `/mcp`, with `/health` and `/metrics`. When `stop` is cancelled, it
    /// takes no more connections and lets running calls finish.
    pub async fn serve_http(
        self,
        listener: TcpListener,
        options: HttpOptions,
        stop: CancellationToken,
    ) -> Result<(), Error> {
        http::serve(self.shared(&stop), listener, options).await
    }

    fn shared(self, stop: &CancellationToken) -> Arc<Shared> {
        let search = self.search.then(Default::default);
        Arc::new(Shared { host: self.host, search, metrics: Default::default(), closing: stop.child_token() })
    }
}

/// No lock here guards a change of several steps.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
