//! A toolkit's OAuth login at its remote server. `toolbay login` makes it; the host sends its token and renews it.
//!
//! It is kept in the user's data folder, for one root, one toolkit and one URL. The toolkit never sees it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolbay_system::{Access, replace_file, sha256};
use url::Url;

use crate::{Error, Root, logins_of_a_root};

/// Where a login is kept, whether there is one or not.
#[derive(Clone)]
pub struct Login {
    file: PathBuf,
    /// The server that it is for.
    pub url: Url,
}

/// What is kept.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Stored {
    /// The `WWW-Authenticate` of the server's last refusal, which may ask for more scopes.
    pub challenge: Option<String>,
    /// Set once the user has logged in.
    pub client: Option<LoginClient>,
    /// `None` again once the server has ended the login.
    pub access_token: Option<String>,
    /// Many servers take each only once.
    pub refresh_token: Option<String>,
    /// When the user logged in. A toolkit that has failed is tried again when this changes.
    pub made_at: Option<SystemTime>,
    /// In seconds since 1970.
    pub renew_at: Option<u64>,
}

/// How Toolbay is known to the authorization server.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct LoginClient {
    /// Its `client_id`.
    pub id: String,
    /// Its `client_secret`.
    pub secret: Option<String>,
    /// Whether the server wants that in a request's body, and not as basic authentication.
    pub sends_secret_in_body: bool,
    /// The port of the redirect address, if the user registered the client themselves.
    pub given_port: Option<u16>,
    /// Where tokens are renewed.
    pub token_endpoint: String,
    /// What the tokens are for.
    pub resource: Option<String>,
    /// All that were asked for.
    pub scopes: Vec<String>,
}

impl Stored {
    /// Whether it is time to renew the token.
    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= now())
    }

    /// Takes in a token endpoint's answer.
    pub fn set_tokens(&mut self, answer: &Value) {
        self.access_token = answer["access_token"].as_str().map(str::to_owned);
        self.refresh_token = answer["refresh_token"].as_str().map(str::to_owned).or(self.refresh_token.take());
        // A little early, so that none runs out on its way.
        self.renew_at = answer["expires_in"].as_u64().map(|life| now().saturating_add(life - (life / 2).min(30)));
    }
}

impl Login {
    /// Of `toolkit` at the server `url`.
    pub fn of(root: &Root, toolkit: &str, url: Url) -> Result<Self, Error> {
        let file = Self::folder(root, toolkit)?.join(sha256(url.as_str().as_bytes()));
        Ok(Self { file, url })
    }

    /// Holds the toolkit's logins at each URL that it has had.
    pub fn folder(root: &Root, toolkit: &str) -> Result<PathBuf, Error> {
        Ok(logins_of_a_root(root.path())?.join(sha256(toolkit.as_bytes())))
    }

    /// Empty if nothing is kept.
    pub fn read(&self) -> io::Result<Stored> {
        match fs::read(&self.file) {
            Ok(bytes) => Ok(serde_json::from_slice(&bytes)?),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Stored::default()),
            Err(error) => Err(error),
        }
    }

    /// Call it while [`lock`](Self::lock) is held.
    pub fn write(&self, stored: &Stored) -> io::Result<()> {
        replace_file(&self.file, &serde_json::to_vec(stored)?, Access::Private)
    }

    /// Waits until no other process changes it, and keeps them out until the file is dropped.
    pub fn lock(&self) -> io::Result<File> {
        fs::create_dir_all(self.file.parent().unwrap_or(&self.file))?;
        let file = File::create(self.file.with_extension("lock"))?;
        file.lock()?;
        Ok(file)
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
