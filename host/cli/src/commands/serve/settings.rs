//! `[serve]`, as the HTTP server's options.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use toolbay::Host;
use toolbay_mcp::HttpOptions;
use toolbay_system::locks::Mutex;

use super::callers::{Callers, serve_table};
use crate::Usage;

pub fn http_options(host: &Host, no_token: bool) -> Result<HttpOptions> {
    let table = serve_table(host)?;
    let wrong = |key: &str, example: &str| Usage(format!("`{key}` under [serve] takes a value such as \"{example}\""));
    let count = |key: &str| table[key].as_u64().map(|count| count as usize);
    let names =
        |key: &str| table[key].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect();

    let mut options = HttpOptions::default();
    options.allowed_hosts = names("allowed_hosts");
    options.allowed_origins = names("allowed_origins");
    options.max_connections = count("max_connections").unwrap_or(options.max_connections);
    options.max_calls = count("max_calls").unwrap_or(options.max_calls);
    options.max_sessions = count("max_sessions").unwrap_or(options.max_sessions);
    if let Some(bytes) = count("max_body") {
        options.max_body = bytes;
    } else if let Some(text) = table["max_body"].as_str() {
        let size: bytesize::ByteSize = text.parse().map_err(|_| wrong("max_body", "4MiB"))?;
        options.max_body = size.as_u64() as usize;
    }
    if let Some(seconds) = table["drain"].as_u64() {
        options.drain = Duration::from_secs(seconds);
    } else if let Some(text) = table["drain"].as_str() {
        options.drain = humantime::parse_duration(text).map_err(|_| wrong("drain", "30s"))?;
    }
    options.no_token = no_token;
    let callers = Callers::new(host, no_token)?;
    options.allowed_hosts.extend(callers.own_name());
    let callers = Mutex::new(callers);
    Ok(options.access_from(move || callers.lock().refresh()))
}
