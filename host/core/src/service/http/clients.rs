//! Picks the HTTP client for a URL. Each is made on first use.

use std::collections::HashMap;
use std::sync::Arc;

use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use toolbay_abi::Permissions;
use toolbay_sandbox::{Denial, InvalidNetGrant, Reach, Upstream};
use toolbay_system::locks::Mutex;
use toolbay_system::{client_for, is_loopback};
use url::Url;

use super::error::HttpError;

/// How many clients one sandboxed toolkit may make the host keep.
const MOST_LIMITED_CLIENTS: usize = 16;

pub(super) enum Clients {
    /// With those for the `hosts` that its last such request named.
    Open(Arc<OpenClients>, Mutex<Option<(Vec<String>, Arc<Clients>)>>),
    Limited(LimitedClients),
}

/// For all of a host's toolkits that may go anywhere.
#[derive(Default)]
pub(in crate::service) struct OpenClients {
    made: Mutex<HashMap<OpenKind, Client>>,
}

#[derive(PartialEq, Eq, Hash)]
struct OpenKind {
    is_https: bool,
    is_loopback: bool,
}

/// For one sandboxed toolkit, or for the `hosts` of a request.
pub(super) struct LimitedClients {
    /// Whose grants these are.
    toolkit: Option<String>,
    reach: Arc<Reach>,
    made: Mutex<HashMap<LimitedKind, Client>>,
}

#[derive(PartialEq, Eq, Hash)]
struct LimitedKind {
    is_https: bool,
    /// Which addresses a name may lead to depends on the port.
    port: u16,
    /// The machine's own proxy then resolves the name.
    is_proxied: bool,
}

impl Clients {
    pub(super) fn new(
        toolkit: &str,
        grants: Option<&Permissions>,
        open: &Arc<OpenClients>,
    ) -> Result<Self, InvalidNetGrant> {
        let Some(grants) = grants else { return Ok(Self::Open(Arc::clone(open), Mutex::default())) };
        let reach = Arc::new(Reach::new(&grants.net)?);
        if grants.sockets {
            return Ok(Self::Open(Arc::clone(open), Mutex::default()));
        }
        Ok(Self::Limited(LimitedClients { toolkit: Some(toolkit.to_owned()), reach, made: Mutex::default() }))
    }

    /// The clients for a request that names its `hosts`. `None` in the sandbox, where the grants decide.
    pub(super) fn limited_to(&self, hosts: &[String]) -> Result<Option<Arc<Self>>, InvalidNetGrant> {
        let Self::Open(_, last) = self else { return Ok(None) };
        let mut last = last.lock();
        if last.as_ref().is_none_or(|(known, _)| known != hosts) {
            let clients = LimitedClients { toolkit: None, reach: Arc::new(Reach::new(hosts)?), made: Mutex::default() };
            *last = Some((hosts.to_vec(), Arc::new(Self::Limited(clients))));
        }
        Ok(last.as_ref().map(|(_, clients)| Arc::clone(clients)))
    }

    pub(super) fn is_limited(&self) -> bool {
        matches!(self, Self::Limited(_))
    }

    pub(super) async fn for_url(&self, url: &Url) -> Result<Client, HttpError> {
        match self {
            Self::Open(clients, _) => clients.for_url(url),
            Self::Limited(clients) => clients.for_url(url).await,
        }
    }
}

impl OpenClients {
    fn for_url(&self, url: &Url) -> Result<Client, HttpError> {
        let is_loopback = url.host_str().is_some_and(is_loopback);
        let kind = OpenKind { is_https: url.scheme() == "https", is_loopback };
        let mut made = self.made.lock();
        if let Some(client) = made.get(&kind) {
            return Ok(client.clone());
        }
        let client = client_for(url).build().map_err(HttpError::Client)?;
        made.insert(kind, client.clone());
        Ok(client)
    }
}

/// Its host and port.
pub(super) fn server_of(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
}

impl LimitedClients {
    async fn for_url(&self, url: &Url) -> Result<Client, HttpError> {
        let port = url.port_or_known_default().unwrap_or_default();
        if !self.reach.allows(url) {
            let host = url.host_str().unwrap_or_default().to_owned();
            return Err(match self.toolkit.clone() {
                Some(toolkit) => HttpError::NotGranted {
                    denial: Box::new(Denial::of_connection(server_of(url), server_of(url))),
                    toolkit,
                },
                None => HttpError::NotAmongHosts { host, port },
            });
        }
        let is_proxied = Upstream::from_env().is_used_for(url);
        if let Some(name) = url.domain()
            && is_proxied
        {
            self.reach
                .check_for_a_proxy(name, port)
                .await
                .map_err(|error| HttpError::Private(server_of(url), error))?;
        }
        let kind = LimitedKind { is_https: url.scheme() == "https", port, is_proxied };
        let mut made = self.made.lock();
        if let Some(client) = made.get(&kind) {
            return Ok(client.clone());
        }
        if made.len() >= MOST_LIMITED_CLIENTS {
            made.clear();
        }
        let mut builder = client_for(url);
        if !is_proxied {
            builder = builder.no_proxy().dns_resolver(CheckingResolver { reach: Arc::clone(&self.reach), port });
        }
        let client = builder.build().map_err(HttpError::Client)?;
        made.insert(kind, client.clone());
        Ok(client)
    }
}

/// Checks the very addresses that are connected to, so that a name cannot change between check and use.
#[derive(Clone)]
struct CheckingResolver {
    reach: Arc<Reach>,
    port: u16,
}

impl Resolve for CheckingResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let Self { reach, port } = self.clone();
        Box::pin(async move { Ok(Box::new(reach.resolve(name.as_str(), port).await?.into_iter()) as Addrs) })
    }
}
