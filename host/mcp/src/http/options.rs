//! The settings of the HTTP server.

use std::sync::Arc;
use std::time::Duration;

use super::Access;
use crate::Error;

/// Who may reach the HTTP server, and how much it takes.
#[derive(Clone)]
#[non_exhaustive]
pub struct HttpOptions {
    /// The bearer token that clients must send. A server needs this, or another way in, or `no_token`.
    pub token: Option<String>,
    /// On loopback, lets every user of this machine in while nothing names who may call.
    pub no_token: bool,
    /// Names that the `Host` header may give, beside `localhost` and the server's addresses.
    pub allowed_hosts: Vec<String>,
    /// Web origins that may call, such as `https://app.example.com`, beside those on loopback.
    pub allowed_origins: Vec<String>,
    /// The most bytes in a request's body. Default: 4 MiB.
    pub max_body: usize,
    /// The most open connections. Default: 512.
    pub max_connections: usize,
    /// The most calls under way. Default: 256.
    pub max_calls: usize,
    /// The most sessions of clients on a handshake revision. Default: 1024.
    pub max_sessions: usize,
    /// How long running calls may take once the server stops. Default: 60 s.
    pub drain: Duration,
    current_access: Option<Arc<AccessSource>>,
}

type AccessSource = dyn Fn() -> Access + Send + Sync;

impl Default for HttpOptions {
    fn default() -> Self {
        Self {
            token: None,
            no_token: false,
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            max_body: 4 << 20,
            max_connections: 512,
            max_calls: 256,
            max_sessions: 1024,
            drain: Duration::from_secs(60),
            current_access: None,
        }
    }
}

impl HttpOptions {
    /// Fails if anyone could call at `address`, and that is not meant.
    pub fn check(&self, address: std::net::SocketAddr) -> Result<(), Error> {
        let is_loopback = address.ip().to_canonical().is_loopback();
        let access = self.access();
        if access.is_open() && !(is_loopback && self.no_token) {
            return Err(Error::TokenRequired(address));
        }
        access.check()
    }

    /// Asks `source` who may call, four times a second. A token that it no longer has stops working, in open streams
    /// too. Once it has named any way in, the server never lets in a caller without a token.
    #[must_use]
    pub fn access_from(self, source: impl Fn() -> Access + Send + Sync + 'static) -> Self {
        Self { current_access: Some(Arc::new(source)), ..self }
    }

    pub(super) fn access(&self) -> Access {
        let mut access = self.current_access.as_ref().map(|source| source()).unwrap_or_default();
        // An empty token counts as none.
        access.token = [access.token, self.token.clone()].into_iter().flatten().find(|it| !it.is_empty());
        access
    }

    pub(super) fn can_change(&self) -> bool {
        self.current_access.is_some()
    }
}

impl std::fmt::Debug for HttpOptions {
    /// Leaves out the token.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HttpOptions").field("allowed_hosts", &self.allowed_hosts).finish_non_exhaustive()
    }
}
