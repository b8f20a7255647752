//! `serve`: offers the tools over MCP, on standard input and output or over HTTP.

pub(super) mod callers;
mod settings;

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::runtime::Builder;
use toolbay::Host;
use toolbay_mcp::Server;

use crate::cli::ServeArgs;
use crate::streams::Streams;
use crate::{Usage, signals};

pub fn run(host: &Host, args: &ServeArgs, streams: Streams) -> Result<()> {
    let server = Server::new(host.clone()).search(args.search);
    let stop = signals::stop_token()?;
    // One client's messages are quickest on one thread. Tools that can wait run on others.
    let mut builder = if args.http.is_some() { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    let runtime = builder.enable_all().build()?;
    let served = runtime.block_on(async {
        let Some(address) = &args.http else {
            let (input, output) = streams.into_async();
            return Ok(server.serve_stream(input, output, stop).await?);
        };
        let address = parse_address(address)?;
        let options = settings::http_options(host, args.no_token)?;
        options.check(address).map_err(|error| Usage(error.to_string()))?;
        let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        tracing::info!("listening on http://{}/mcp", listener.local_addr()?);
        Ok(server.serve_http(listener, options, stop).await?)
    });
    // A read from a terminal cannot be interrupted, so the runtime's threads are not waited for.
    runtime.shutdown_timeout(Duration::from_millis(100));
    served
}

/// A port alone means loopback. Of a name's addresses, one in IPv4 is preferred.
fn parse_address(text: &str) -> Result<SocketAddr, Usage> {
    if let Ok(port) = text.trim_start_matches(':').parse() {
        return Ok(([127, 0, 0, 1], port).into());
    }
    let found = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| Usage(format!("--http takes PORT or HOST:PORT, such as 8080 or 127.0.0.1:8080, not `{text}`")))
}
