//! HTTP clients, and the addresses that need no TLS.

use std::net::IpAddr;

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Url};

/// A client for `url`. It follows no redirect, which could carry a key to another host.
pub fn client_for(url: &Url) -> ClientBuilder {
    let mut builder =
        Client::builder().redirect(Policy::none()).user_agent(concat!("toolbay/", env!("CARGO_PKG_VERSION")));
    if url.scheme() == "http" {
        // Reading the system's certificates takes a while, and fails where it has none.
        builder = builder.tls_certs_only([]);
    }
    if url.host_str().is_some_and(is_loopback) {
        // A proxy from the environment cannot reach this machine's loopback.
        builder = builder.no_proxy();
    }
    builder
}

/// Whether the host of a URL is this machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

/// Whether nobody on the network can read or change what it gives.
pub fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && url.host_str().is_some_and(is_loopback))
}
