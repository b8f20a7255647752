//! The `Host` and `Origin` checks against DNS rebinding.

use std::net::IpAddr;

use hyper::header::{HOST, HeaderMap, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{StatusCode, Uri};
use toolbay_system::is_loopback;

use super::HttpOptions;
use super::refusal::Refusal;

/// `is_public` says that the server listens on an address other than loopback.
pub(super) fn check(headers: &HeaderMap, options: &HttpOptions, is_public: bool) -> Result<(), Refusal> {
    if !is_host_allowed(headers, &options.allowed_hosts, is_public) {
        let message = "This Host is not allowed; add it to `allowed_hosts` under [serve].";
        return Err(Refusal::new(StatusCode::FORBIDDEN, "host", message));
    }
    if !is_origin_allowed(headers, &options.allowed_origins) {
        let message = "This Origin is not allowed; add it to `allowed_origins` under [serve].";
        return Err(Refusal::new(StatusCode::FORBIDDEN, "origin", message));
    }
    Ok(())
}

fn is_host_allowed(headers: &HeaderMap, allowed: &[String], is_public: bool) -> bool {
    let Some(header) = headers.get(HOST) else { return false };
    let Ok(authority) = Authority::try_from(header.as_bytes()) else { return false };
    let host = authority.host();
    if is_loopback(host) {
        return true;
    }
    // DNS rebinding needs a name. A public server may have several IP addresses, so it accepts any.
    if is_public && parse_ip(host).is_some() {
        return true;
    }
    // An entry may be with or without the port.
    allowed.iter().any(|entry| entry.eq_ignore_ascii_case(host) || entry.eq_ignore_ascii_case(authority.as_str()))
}

/// A request without an `Origin` is allowed, as only browsers send one.
fn is_origin_allowed(headers: &HeaderMap, allowed: &[String]) -> bool {
    let Some(header) = headers.get(ORIGIN) else { return true };
    let origin = header.to_str().unwrap_or_default();
    if let Ok(uri) = origin.parse::<Uri>()
        && matches!(uri.scheme_str(), Some("http" | "https"))
        && uri.host().is_some_and(is_loopback)
    {
        return true;
    }
    allowed.iter().any(|entry| entry.trim_end_matches('/').eq_ignore_ascii_case(origin))
}

fn parse_ip(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}
