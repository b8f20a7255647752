//! Who may ask: the `Host` and `Origin` checks against DNS rebinding, and the bearer token.

use std::net::IpAddr;

use hyper::header::{AUTHORIZATION, HOST, HeaderMap, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{StatusCode, Uri};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::HttpOptions;

pub(super) struct Refusal {
    pub(super) status: StatusCode,
    /// The label in the metrics.
    pub(super) reason: &'static str,
    pub(super) message: String,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, reason: &'static str, message: impl Into<String>) -> Self {
        Self { status, reason, message: message.into() }
    }
}

pub(super) fn check(headers: &HeaderMap, options: &HttpOptions, is_public: bool) -> Result<(), Refusal> {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    // Only a name can be rebound, so any address will do where the server has several.
    let is_ours = host.is_some_and(|host| {
        let is_listed =
            |listed: &String| listed.eq_ignore_ascii_case(host.host()) || listed.eq_ignore_ascii_case(host.as_str());
        is_loopback(host.host())
            || (is_public && address(host.host()).is_some())
            || options.allowed_hosts.iter().any(is_listed)
    });
    if !is_ours {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "host",
            "This Host is not allowed; add it to `allowed_hosts` under [serve].",
        ));
    }
    if let Some(origin) = headers.get(ORIGIN).map(|origin| origin.to_str().unwrap_or_default()) {
        let is_local = origin
            .parse::<Uri>()
            .is_ok_and(|uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some_and(is_loopback));
        if !is_local
            && !options.allowed_origins.iter().any(|listed| listed.trim_end_matches('/').eq_ignore_ascii_case(origin))
        {
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "origin",
                "This Origin is not allowed; add it to `allowed_origins` under [serve].",
            ));
        }
    }
    if let Some(token) = options.token.as_deref().filter(|token| !token.is_empty()) {
        let sent = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let sent = sent.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, sent)| sent.trim());
        // Digests have one length, so the time taken tells nothing of the token's.
        if !bool::from(Sha256::digest(sent).as_slice().ct_eq(Sha256::digest(token).as_slice())) {
            return Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "token",
                "Send the server's token as `Authorization: Bearer TOKEN`.",
            ));
        }
    }
    Ok(())
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address(host).is_some_and(|address| address.is_loopback())
}
