//! The built-in models, each behind a provider's HTTP API.
//!
//! They are written here because the client crates lack an error flag on results, retries, or a
//! way to send signed reasoning back unchanged. Each reply is kept as the provider wrote it.
//!
//! | Module | Holds |
//! |---|---|
//! | `openai`, `anthropic`, `gemini` | one wire format each: how a request is written, and how a reply is read |
//! | `request`, `reply` | what a wire format gives to `transport`, and helpers to build it |
//! | `lenient` | parsing that tolerates missing, `null` and mistyped fields |
//! | `transport` | sends a request, and reads the stream of events |
//! | `retry` | whether and when a failed request is sent again |
//! | `refusal` | a provider's error response, as a message with advice |

mod anthropic;
mod gemini;
mod lenient;
mod openai;
mod refusal;
mod reply;
mod request;
mod retry;
mod transport;

use reqwest::header::HeaderValue;
use reqwest::{Client, Url};

use crate::{Error, Model, ModelEvent, Reply, Request};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    OpenAi,
    Ollama,
    Anthropic,
    Gemini,
}

impl Kind {
    fn default_url(self) -> &'static str {
        match self {
            Self::OpenAi => "https://api.openai.com/v1",
            Self::Ollama => "http://localhost:11434/v1",
            Self::Anthropic => "https://api.anthropic.com/v1",
            Self::Gemini => "https://generativelanguage.googleapis.com/v1beta",
        }
    }

    /// The last segment of the default URL.
    fn api_version(self) -> &'static str {
        self.default_url().rsplit('/').next().unwrap_or_default()
    }

    /// The environment variable that holds its key, if it needs one.
    fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::OpenAi => Some("OPENAI_API_KEY"),
            Self::Ollama => None,
            Self::Anthropic => Some("ANTHROPIC_API_KEY"),
            Self::Gemini => Some("GEMINI_API_KEY"),
        }
    }
}

/// A model behind a provider's HTTP API.
#[derive(Clone)]
pub struct Provider {
    kind: Kind,
    model: String,
    /// The API's URL, up to and including its version.
    base: Url,
    key: Option<String>,
    client: Client,
}

impl Provider {
    /// `model` is `PROVIDER:NAME`, where the provider is `openai`, `anthropic`, `gemini` or `ollama`.
    /// With a `base_url`, it is any server that speaks that provider's format, and may need no key.
    pub fn new(model: &str, base_url: Option<&str>, key: Option<String>) -> Result<Self, Error> {
        let (kind, model) = parse_model(model)?;
        let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        if let Some(variable) = kind.key_variable()
            && key.is_none()
            && base_url.is_none()
        {
            return Err(Error::Setup(format!(
                "{variable} is not set; set it to your key, or name a local server with --base-url"
            )));
        }
        if key.as_ref().is_some_and(|key| !key.is_ascii() || HeaderValue::from_str(key).is_err()) {
            let source = kind.key_variable().unwrap_or("the key");
            return Err(Error::Setup(format!("{source} holds a character that no key has; copy it again")));
        }
        let base = parse_base_url(kind, base_url.unwrap_or(kind.default_url()))?;
        let client = transport::client(&base)?;
        Ok(Self { kind, model: model.to_owned(), base, key, client })
    }

    /// Like [`new`](Self::new), with the key from `OPENAI_API_KEY`, `ANTHROPIC_API_KEY` or `GEMINI_API_KEY`.
    pub fn from_env(model: &str, base_url: Option<&str>) -> Result<Self, Error> {
        let (kind, _) = parse_model(model)?;
        let key = kind.key_variable().and_then(|variable| std::env::var(variable).ok());
        Self::new(model, base_url, key)
    }

    /// The server's scheme, host and port, by which an error names it.
    fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }
}

/// Splits `PROVIDER:NAME`.
fn parse_model(model: &str) -> Result<(Kind, &str), Error> {
    let invalid = || {
        Error::Setup(format!("`{model}` is not PROVIDER:NAME; the providers are openai, anthropic, gemini and ollama"))
    };
    match model.split_once(':') {
        Some((_, "")) => Err(invalid()),
        Some(("openai", name)) => Ok((Kind::OpenAi, name)),
        Some(("ollama", name)) => Ok((Kind::Ollama, name)),
        Some(("anthropic", name)) => Ok((Kind::Anthropic, name)),
        Some(("gemini", name)) => Ok((Kind::Gemini, name.trim_start_matches("models/"))),
        _ => Err(invalid()),
    }
}

/// Parses `url`, and adds the API's version to it if that is missing.
fn parse_base_url(kind: Kind, url: &str) -> Result<Url, Error> {
    let mut base = match Url::parse(url) {
        Ok(base) if matches!(base.scheme(), "http" | "https") => base,
        _ => return Err(Error::Setup("--base-url takes a URL, such as http://localhost:8080/v1".to_owned())),
    };
    let mut path = base.path().trim_end_matches('/').to_owned();
    // By convention, an OpenAI base URL includes the version, and the others' do not.
    let has_version = match kind {
        Kind::OpenAi | Kind::Ollama => !path.is_empty(),
        Kind::Anthropic | Kind::Gemini => path.rsplit('/').next().is_some_and(|last| last.starts_with("v1")),
    };
    if !has_version {
        path = format!("{path}/{}", kind.api_version());
    }
    base.set_path(&path);
    Ok(base)
}

impl Model for Provider {
    async fn reply(&self, request: Request<'_>, events: &(dyn Fn(ModelEvent<'_>) + Sync)) -> Result<Reply, Error> {
        match self.kind {
            Kind::OpenAi | Kind::Ollama => {
                let post = openai::post(self, request);
                transport::exchange::<openai::PartialReply>(self, post, events).await
            }
            Kind::Anthropic => {
                let post = anthropic::post(self, request);
                transport::exchange::<anthropic::PartialReply>(self, post, events).await
            }
            Kind::Gemini => {
                let post = gemini::post(self, request)?;
                transport::exchange::<gemini::PartialReply>(self, post, events).await
            }
        }
    }
}

impl std::fmt::Debug for Provider {
    /// Leaves out the key.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Provider").field("kind", &self.kind).field("model", &self.model).finish_non_exhaustive()
    }
}
