//! Serves a Toolbay host's tools, resources and prompts over the Model Context Protocol, on rmcp: the handshake revisions
//! and the stateless one, over a byte stream or Streamable HTTP.
//!
//! ```no_run
//! # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
//! use toolbay::{CancellationToken, Host};
//! use toolbay_mcp::{HttpOptions, Server};
//!
//! let host = Host::builder().root(".").watch(true).build()?;
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:8080").await?;
//! let mut options = HttpOptions::default();
//! options.token = Some(std::env::var("TOOLBAY_TOKEN")?);
//! Server::new(host).serve_http(listener, options, CancellationToken::new()).await?;
//! # Ok(())
//! # }
//! ```
//!
//! In a *handshake* revision of the protocol, a client opens a session with `initialize`. In the
//! *stateless* revision, each request stands alone.
//!
//! | Module | Does |
//! |---|---|
//! | `stream`, `http` | the two transports |
//! | `protocol` | reads and writes messages, in the forms of each revision |
//! | `flow` | holds requests back, to bound memory |
//! | `handler` | answers each MCP method |
//! | `state` | holds what all sessions of a client have in common |
//! | `request` | holds what a call needs to know of its client |
//! | `calls`, `reports` | run one tool call; send its progress and logs |
//! | `asking` | asks the user to confirm a call or fill in fields, and passes on a running tool's questions |
//! | `offers` | resources, prompts and completions |
//! | `notices` | tells a client what has changed |
//! | `search` | offers `search_tools` and `call_tool`, and ranks tools for a query |
//! | `metrics` | counts for Prometheus |

mod asking;
mod calls;
mod flow;
mod handler;
mod http;
mod metrics;
mod notices;
mod offers;
mod protocol;
mod reports;
mod request;
mod search;
mod state;
mod stream;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use toolbay::{CancellationToken, Host};

use self::flow::Flow;
pub use self::http::{Access, Client, HttpOptions, OAuth};
use self::state::ServerState;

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
    /// Nothing says who may call.
    #[error(
        "a server on {0} needs a bearer token, such as TOOLBAY_TOKEN; only one on loopback can be told to do without"
    )]
    TokenRequired(std::net::SocketAddr),
    /// The rules on who may call cannot be followed.
    #[error("{0}")]
    Access(String),
    /// The stream or the socket failed.
    #[error("the connection failed")]
    Io(#[from] std::io::Error),
}

impl Server {
    /// A server that lists every tool of `host`, which may be a [`View`](toolbay::View), and tells its clients when
    /// they change.
    pub fn new(host: impl Into<Host>) -> Self {
        Self { host: host.into(), search: false }
    }

    /// Offers the fixed pair `search_tools` and `call_tool` instead. The client then cannot see which
    /// tools are destructive, so the server itself asks before one runs.
    #[must_use]
    pub fn search(self, search: bool) -> Self {
        Self { search, ..self }
    }

    /// Serves one client, one message per line, as over stdio. It ends when `input` does or `stop` is
    /// cancelled, once every request that was read has been answered.
    pub async fn serve_stream(
        self,
        mut input: impl AsyncRead + Send + Unpin,
        mut output: impl AsyncWrite + Send + Unpin,
        stop: CancellationToken,
    ) -> Result<(), Error> {
        self.boxed_stream(&mut input, &mut output, stop).await
    }

    /// Serves Streamable HTTP at `/mcp`, with `/health` and `/metrics`. When `stop` is cancelled, it
    /// takes no more connections and lets running calls finish.
    pub async fn serve_http(
        self,
        listener: TcpListener,
        options: HttpOptions,
        stop: CancellationToken,
    ) -> Result<(), Error> {
        self.boxed_http(listener, options, stop).await
    }
}

/// An `async fn` is compiled in the crate that awaits it. These have the server compiled once, here, whatever the app's
/// level of optimisation.
impl Server {
    #[inline(never)]
    fn boxed_stream<'a>(
        self,
        input: &'a mut (dyn AsyncRead + Send + Unpin),
        output: &'a mut (dyn AsyncWrite + Send + Unpin),
        stop: CancellationToken,
    ) -> BoxFuture<'a, Result<(), Error>> {
        let state = ServerState::new(&self, &stop, Flow::new(stream::MAX_UNWRITTEN_BYTES, stream::MAX_RUNNING), 1);
        Box::pin(async { Ok(stream::serve(Arc::new(state), input, output).await?) })
    }

    #[inline(never)]
    fn boxed_http(
        self,
        listener: TcpListener,
        options: HttpOptions,
        stop: CancellationToken,
    ) -> BoxFuture<'static, Result<(), Error>> {
        Box::pin(http::serve(self, listener, options, stop))
    }
}
