//! A toolkit's OAuth login at its remote server. `toolbay login` makes it; the host sends its token and renews it.
//!
//! It is kept in the user's data folder, for one root, one toolkit and one URL. The toolkit never sees it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolbay_system::{Access, client_for, replace_file, sha256, with_causes};
use url::{Url, form_urlencoded};

use crate::model::{Error, Root, logins_of_a_root};

const LONGEST_RENEWAL: Duration = Duration::from_secs(20);
const LARGEST_ANSWER: usize = 1 << 20;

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

    /// The token to send, which is another than `refused`. `None` if the user must log in.
    pub(crate) async fn token(&self, refused: Option<&str>) -> io::Result<Option<String>> {
        let stored = self.read()?;
        let Some(token) = stored.access_token else { return Ok(None) };
        if refused != Some(&token) && stored.renew_at.is_none_or(|time| now() < time) {
            return Ok(Some(token));
        }
        // If the call is cancelled meanwhile, the new refresh token must still be saved.
        let renewed = tokio::spawn(self.clone().renew(token.clone())).await?;
        if refused.is_none() && !matches!(renewed, Ok(Some(_))) {
            // It may have some seconds left.
            return Ok(Some(token));
        }
        renewed
    }

    async fn renew(self, old: String) -> io::Result<Option<String>> {
        let login = self.clone();
        let _alone = tokio::task::spawn_blocking(move || login.lock()).await??;
        let mut stored = self.read()?;
        if stored.access_token.as_ref() != Some(&old) {
            // Another process was first.
            return Ok(stored.access_token);
        }
        let (Some(client), Some(refresh_token)) = (&stored.client, &stored.refresh_token) else { return Ok(None) };
        let answer = client.ask_for_tokens(refresh_token).await;
        let answer = answer.map_err(|error| io::Error::other(with_causes(&*error)))?;
        if answer["access_token"].is_string() {
            stored.set_tokens(&answer);
        } else if answer["error"] == "invalid_grant" || answer["error"] == "invalid_client" {
            (stored.access_token, stored.refresh_token) = (None, None);
        } else {
            return Err(io::Error::other("the authorization server gives no new token just now"));
        }
        self.write(&stored)?;
        Ok(stored.access_token)
    }

    /// Keeps what the server asks for, for the next `toolbay login`.
    pub(crate) async fn note_challenge(&self, challenge: String) -> io::Result<()> {
        let (login, challenge) = (self.clone(), Some(challenge));
        if self.read()?.challenge == challenge {
            return Ok(());
        }
        let note = move || {
            let _alone = login.lock()?;
            login.write(&Stored { challenge, ..login.read()? })
        };
        tokio::task::spawn_blocking(note).await?
    }
}

impl LoginClient {
    async fn ask_for_tokens(&self, refresh_token: &str) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        let url = Url::parse(&self.token_endpoint)?;
        let mut request = client_for(&url).timeout(LONGEST_RENEWAL).build()?.post(url);
        let mut fields = vec![("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
        fields.extend(self.resource.as_deref().map(|resource| ("resource", resource)));
        match self.secret.as_deref() {
            Some(secret) if !self.sends_secret_in_body => {
                let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encoded(&self.id), Some(encoded(secret)));
            }
            Some(secret) => fields.extend([("client_id", self.id.as_str()), ("client_secret", secret)]),
            None => fields.push(("client_id", &self.id)),
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").header(ACCEPT, "application/json");
        let mut response = request.body(form).send().await?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await?.filter(|_| body.len() < LARGEST_ANSWER) {
            body.extend(chunk);
        }
        Ok(serde_json::from_slice(&body).unwrap_or_default())
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
