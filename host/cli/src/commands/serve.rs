//! `serve`.

use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Builder;
use toolbay::Host;
use toolbay_mcp::{HttpOptions, Server};

use crate::cli::ServeArgs;
use crate::streams::Streams;
use crate::{Usage, signals};

pub fn run(host: &Host, args: &ServeArgs, streams: Streams) -> Result<()> {
    let (server, stop) = (Server::new(host.clone()).search(args.search), signals::stop_token()?);
    // One client's messages are quickest on one thread. Tools that can wait run on others.
    let runtime = if args.http.is_some() { Builder::new_multi_thread() } else { Builder::new_current_thread() }
        .enable_all()
        .build()?;
    let served = runtime.block_on(async {
        let Some(address) = &args.http else {
            let (input, output) = streams.into_async();
            return Ok(server.serve_stream(input, output, stop).await?);
        };
        let (address, options) = (parse_address(address)?, http_options(host)?);
        options.check(address).map_err(|error| Usage(error.to_string()))?;
        let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        tracing::info!("listening on http://{}/mcp", listener.local_addr()?);
        Ok(server.serve_http(listener, options, stop).await?)
    });
    // A read from a terminal cannot be interrupted, so the runtime's threads are not waited for.
    runtime.shutdown_timeout(std::time::Duration::from_millis(100));
    served
}

/// A port alone means loopback.
fn parse_address(text: &str) -> Result<SocketAddr, Usage> {
    if let Ok(port) = text.trim_start_matches(':').parse() {
        return Ok(([127, 0, 0, 1], port).into());
    }
    let found = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| Usage(format!("--http takes PORT or HOST:PORT, such as 8080 or 127.0.0.1:8080, not `{text}`")))
}

fn http_options(host: &Host) -> Result<HttpOptions> {
    let (names, count) =
        (json!({"type": "array", "items": {"type": "string"}}), json!({"type": "integer", "minimum": 1}));
    let keys = json!({
        "token": {"type": "string", "minLength": 1},
        "allowed_hosts": names, "allowed_origins": names,
        "max_connections": count, "max_calls": count, "max_sessions": count,
        "max_body": {"type": ["string", "integer"], "minimum": 1},
        "drain": {"type": ["string", "integer"], "minimum": 0},
    });
    let table =
        host.settings_section("serve", json!({"type": "object", "properties": keys, "additionalProperties": false}))?;
    let wrong = |key: &str, example: &str| Usage(format!("`{key}` under [serve] takes a value such as \"{example}\""));
    let names =
        |key: &str| table[key].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect();

    let mut options = HttpOptions::default();
    let token = table["token"].as_str().map(str::to_owned).or_else(|| std::env::var("TOOLBAY_TOKEN").ok());
    options.token = token.map(|token| token.trim().to_owned());
    (options.allowed_hosts, options.allowed_origins) = (names("allowed_hosts"), names("allowed_origins"));
    let counts = [
        ("max_connections", &mut options.max_connections),
        ("max_calls", &mut options.max_calls),
        ("max_sessions", &mut options.max_sessions),
        ("max_body", &mut options.max_body),
    ];
    for (key, option) in counts {
        *option = table[key].as_u64().map_or(*option, |count| count as usize);
    }
    if let Some(size) = table["max_body"].as_str() {
        options.max_body = size.parse::<bytesize::ByteSize>().map_err(|_| wrong("max_body", "4MiB"))?.0 as usize;
    }
    options.drain = match table["drain"].as_str() {
        Some(time) => humantime::parse_duration(time).map_err(|_| wrong("drain", "30s"))?,
        None => table["drain"].as_u64().map_or(options.drain, std::time::Duration::from_secs),
    };
    Ok(options)
}
