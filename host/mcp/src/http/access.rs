//! Who may call the HTTP server, and what each of them sees.

use std::collections::{BTreeMap, HashSet};

use reqwest::Url;
use serde::Deserialize;
use toolbay_system::is_secure;

use crate::Error;

/// The ways in. With none, anyone who reaches the server may call. It reads from the keys of `[serve]`.
#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
#[non_exhaustive]
pub struct Access {
    /// A token for every tool, whose calls have no user.
    pub token: Option<String>,
    /// By name, which is the user of their calls.
    pub clients: BTreeMap<String, Client>,
    /// An issuer whose access tokens count too.
    pub oauth: Option<OAuth>,
    /// The most calls under way for each client and each user of `oauth`. Default: a quarter of the server's.
    pub max_calls_per_client: Option<usize>,
}

/// A caller with a token of its own.
#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
#[non_exhaustive]
pub struct Client {
    /// Its bearer token.
    pub token: String,
    /// The only tools that it has. A `*` stands for any text.
    pub include: Option<Vec<String>>,
    /// Tools that it does not have.
    pub exclude: Vec<String>,
    /// In place of [`Access::max_calls_per_client`].
    pub max_calls: Option<usize>,
}

/// An authorization server that issues JSON Web Tokens for this server.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
#[non_exhaustive]
pub struct OAuth {
    /// Its URL, exactly as its tokens have it.
    pub issuer: String,
    /// What a token must have as its `aud`. Without `resource`, it is also this server's URL.
    pub audience: String,
    /// This server's URL, as its clients reach it, for an issuer whose audiences are no URLs.
    pub resource: Option<String>,
    /// The claim that names the user. Default: `sub`.
    pub user_claim: Option<String>,
    /// The tools that each scope or role gives. Without any, every valid token has every tool.
    pub scopes: BTreeMap<String, Vec<String>>,
    /// Those that a client without a token is told to ask for. Default: the one that gives the fewest tools.
    pub default_scopes: Option<Vec<String>>,
}

impl OAuth {
    /// This server's URL, as its clients reach it.
    pub fn resource(&self) -> &str {
        self.resource.as_ref().unwrap_or(&self.audience)
    }
}

impl Access {
    /// Fails if a token is empty or has two owners, or if a URL of `oauth` is not one.
    pub fn check(&self) -> Result<(), Error> {
        let mut tokens: HashSet<&str> = self.token.iter().map(String::as_str).collect();
        for (name, client) in &self.clients {
            if client.token.trim().is_empty() || !tokens.insert(client.token.trim()) {
                return Err(Error::Access(format!("the client `{name}` needs a `token` that no other has")));
            }
        }
        let Some(oauth) = &self.oauth else { return Ok(()) };
        let is_url =
            |url: &str| Url::parse(url).is_ok_and(|url| is_secure(&url) && url.query().or(url.fragment()).is_none());
        let rule = "must be an https:// URL with no query; only loopback may do with http://";
        if !is_url(&oauth.issuer) {
            return Err(Error::Access(format!("`issuer` of `oauth` {rule}")));
        }
        if !is_url(oauth.resource()) {
            return Err(Error::Access(match oauth.resource {
                Some(_) => format!("`resource` of `oauth` {rule}"),
                None => format!(
                    "`audience` of `oauth` {rule}. If your issuer's audience is no URL, add this server's as `resource`"
                ),
            }));
        }
        // A scope goes into a header, in quotes.
        let is_invalid =
            |scope: &&String| scope.is_empty() || scope.contains(|c: char| !c.is_ascii_graphic() || "\"\\".contains(c));
        match oauth.scopes.keys().chain(oauth.default_scopes.iter().flatten()).find(is_invalid) {
            Some(scope) => Err(Error::Access(format!("{scope:?} is no scope; one has no spaces or quotes"))),
            None => Ok(()),
        }
    }

    /// Whether it has no way in, and so keeps nobody out.
    pub fn is_open(&self) -> bool {
        self.token.is_none() && self.clients.is_empty() && self.oauth.is_none()
    }
}

impl std::fmt::Debug for Access {
    /// Leaves out the tokens.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Access").field("clients", &self.clients).field("oauth", &self.oauth).finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Client {
    /// Leaves out the token.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").field("include", &self.include).field("exclude", &self.exclude).finish_non_exhaustive()
    }
}
