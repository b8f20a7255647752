//! The machine's own proxy.

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// What the usual variables say. A proxy's address may hold a password, so no confined process is given this.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Upstream {
    http: String,
    https: String,
    all: String,
    no: String,
}

impl Upstream {
    /// From this process's environment.
    pub fn from_env() -> Self {
        let read = |name: &str| std::env::var(name.to_uppercase()).or_else(|_| std::env::var(name)).unwrap_or_default();
        Self { http: read("http_proxy"), https: read("https_proxy"), all: read("all_proxy"), no: read("no_proxy") }
    }

    /// Whether a request for `url` goes through a proxy.
    pub fn is_used_for(&self, url: &Url) -> bool {
        url.host().is_some_and(|host| self.proxy_for(url.scheme(), &host.to_owned()).is_some())
    }

    pub(crate) fn proxy_for(&self, scheme: &str, host: &Host) -> Option<Intercept> {
        // A proxy cannot reach this machine's loopback.
        if super::reach::is_loopback(host) {
            return None;
        }
        let matcher = Matcher::builder().http(&self.http).https(&self.https).all(&self.all).no(&self.no).build();
        matcher.intercept(&format!("{scheme}://{host}").parse().ok()?)
    }
}

impl std::fmt::Debug for Upstream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Upstream").finish_non_exhaustive()
    }
}
