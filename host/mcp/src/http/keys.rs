//! An issuer's public keys, which it changes from time to time.
//!
//! A new key of the issuer counts at once. One that it has dropped counts for about five minutes, and all count for an
//! hour while it cannot be reached.

use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::Jwk;
use reqwest::Url;
use serde_json::Value;
use tokio::time::Instant;
use toolbay_system::is_secure;
use toolbay_system::locks::Mutex;

/// A key that the issuer has dropped counts for this long.
const FRESH: Duration = Duration::from_secs(300);
/// And for this long while the issuer cannot be reached.
const USABLE: Duration = Duration::from_secs(3600);
/// Anyone can send a token that names an unknown key, and must not make this server flood the issuer.
const BETWEEN_FETCHES: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_DOCUMENT: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Keys(Arc<Shared>);

struct Shared {
    issuer: String,
    known: Mutex<Option<(Instant, Vec<Key>)>>,
    /// Held during a fetch. It says when the last one began, and how it went.
    last_fetch: tokio::sync::Mutex<Option<(Instant, Result<(), String>)>>,
}

struct Key {
    id: Option<String>,
    key: Arc<DecodingKey>,
}

impl Keys {
    pub(super) fn new(issuer: String) -> Self {
        Self(Arc::new(Shared { issuer, known: Mutex::default(), last_fetch: tokio::sync::Mutex::default() }))
    }

    /// The keys with this id, or all for a token that names none.
    pub(super) async fn named(&self, id: Option<&str>) -> Result<Vec<Arc<DecodingKey>>, String> {
        let (age, found) = self.known(id);
        if found.is_empty() || age > USABLE {
            self.fetch().await?;
            return Ok(self.known(id).1);
        }
        if age > FRESH && self.0.last_fetch.try_lock().is_ok() {
            let keys = self.clone();
            tokio::spawn(async move { keys.fetch().await });
        }
        Ok(found)
    }

    fn known(&self, id: Option<&str>) -> (Duration, Vec<Arc<DecodingKey>>) {
        let known = self.0.known.lock();
        let Some((fetched, keys)) = &*known else { return (Duration::MAX, Vec::new()) };
        let named = keys.iter().filter(|key| id.is_none() || key.id.as_deref() == id);
        (fetched.elapsed(), named.map(|key| Arc::clone(&key.key)).collect())
    }

    /// All who wait for their turn share the next fetch.
    async fn fetch(&self) -> Result<(), String> {
        let asked = Instant::now();
        let mut last = self.0.last_fetch.lock().await;
        if let Some((began, outcome)) = &*last {
            if *began >= asked {
                return outcome.clone();
            }
            tokio::time::sleep_until(*began + BETWEEN_FETCHES).await;
        }
        let began = Instant::now();
        // It counts even if this future is dropped.
        *last = Some((began, Err("the request that asked for them has ended".to_owned())));
        let outcome = download(&self.0.issuer).await.map(|keys| *self.0.known.lock() = Some((began, keys)));
        *last = Some((began, outcome.clone()));
        outcome
    }
}

async fn download(issuer: &str) -> Result<Vec<Key>, String> {
    let set = get(discover(issuer).await?).await?;
    let for_signing = set["keys"].as_array().into_iter().flatten().filter(|key| key["use"] != "enc");
    // A key of a kind that is not known must not cost the others.
    let keys = for_signing.filter_map(|key| serde_json::from_value::<Jwk>(key.clone()).ok());
    Ok(keys
        .filter_map(|jwk| Some(Key { key: DecodingKey::from_jwk(&jwk).ok()?.into(), id: jwk.common.key_id }))
        .collect())
}

/// Where its keys are, by the first document that says so: of RFC 8414 or of OpenID Connect, in the order that MCP gives.
async fn discover(issuer: &str) -> Result<Url, String> {
    let mut url = Url::parse(issuer).map_err(|error| error.to_string())?;
    let own = url.path().trim_end_matches('/').to_owned();
    let mut failure = String::new();
    let mut unfit = None;
    for path in [
        format!("/.well-known/oauth-authorization-server{own}"),
        format!("/.well-known/openid-configuration{own}"),
        format!("{own}/.well-known/openid-configuration"),
    ] {
        url.set_path(&path);
        match get(url.clone()).await {
            Ok(metadata) if metadata["issuer"] != issuer => {
                unfit = Some(format!("its metadata names it {}; write `issuer` so", metadata["issuer"]));
            }
            Ok(metadata) => {
                match metadata["jwks_uri"].as_str().and_then(|url| Url::parse(url).ok()).filter(is_secure) {
                    Some(keys) => return Ok(keys),
                    None => unfit = Some("its metadata has no https:// `jwks_uri`".to_owned()),
                }
            }
            Err(why) => failure = why,
        }
    }
    Err(unfit.unwrap_or(failure))
}

async fn get(url: Url) -> Result<Value, String> {
    let failed = |error: reqwest::Error| error.to_string();
    let mut client = toolbay_system::client_for(&url).timeout(TIMEOUT);
    if url.scheme() == "https" {
        client = client.https_only(true).redirect(reqwest::redirect::Policy::default());
    }
    let response = client.build().map_err(failed)?.get(url.clone()).send().await.map_err(failed)?;
    let mut response = response.error_for_status().map_err(failed)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend(chunk);
        if body.len() > LARGEST_DOCUMENT {
            return Err(format!("{url} has more than 1 MiB"));
        }
    }
    serde_json::from_slice(&body).map_err(|error| format!("{url} is not JSON: {error}"))
}
