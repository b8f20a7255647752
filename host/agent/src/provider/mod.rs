//! The built-in models, each behind a provider's HTTP API.
//!
//! They are written here because the client crates lack an error flag on results, retries, or a
//! way to send signed reasoning back unchanged. Each reply is kept as the provider wrote it.
//!
//! | Module | Holds |
//! |---|---|
//! | `kind` | the providers: their names, addresses and variables |
//! | `openai`, `responses`, `anthropic`, `gemini`, `ollama` | one wire format each: how a request is written, and how a reply is read |
//! | `request`, `reply` | what a wire format gives to `transport`, and helpers to build it |
//! | `lenient` | parsing that tolerates missing, `null` and mistyped fields |
//! | `transport`, `body` | sends a request; reads the events in its response |
//! | `retry` | whether and when a failed request is sent again |
//! | `refusal` | a provider's error response, as a message with advice |

mod anthropic;
mod body;
mod gemini;
mod halves;
mod kind;
mod lenient;
mod lines;
mod ollama;
mod openai;
mod refusal;
mod reply;
mod request;
mod responses;
mod retry;
mod transport;

use std::collections::HashSet;
use std::sync::Arc;

use reqwest::header::HeaderValue;
use reqwest::{Client, Url};
use toolbay_system::locks::Mutex;

use self::kind::Kind;
use self::request::Optional;
use self::transport::{Failed, exchange};
use crate::model::Events;
use crate::{Error, Model, ModelEvent, Reply, Request};

/// A model behind a provider's HTTP API.
#[derive(Clone)]
pub struct Provider {
    kind: Kind,
    model: String,
    /// The API's URL, up to and including its version.
    base: Url,
    key: Option<String>,
    context_size: Option<u64>,
    client: Client,
    /// What this server has refused, and is not sent again.
    refused: Arc<Mutex<HashSet<Optional>>>,
}

impl Provider {
    /// `model` is `PROVIDER:NAME`, where the provider is `openai`, `openai-responses`, `anthropic`, `gemini` or
    /// `ollama`. With a `base_url`, it is any server that speaks that provider's format, and may need no key.
    ///
    /// `openai` speaks the Responses API to OpenAI's own service, and chat completions to any other server.
    pub fn new(model: &str, base_url: Option<&str>, key: Option<String>) -> Result<Self, Error> {
        let (mut kind, model) = kind::parse_model(model)?;
        let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        if let Some(variable) = kind.key_variables().first()
            && key.is_none()
            && base_url.is_none()
        {
            return Err(Error::Setup(format!(
                "{variable} is not set; set it to your key, or name a local server with --base-url"
            )));
        }
        if key.as_ref().is_some_and(|key| !key.is_ascii() || HeaderValue::from_str(key).is_err()) {
            let source = kind.key_variables().first().unwrap_or(&"the key");
            return Err(Error::Setup(format!("{source} holds a character that no key has; copy it again")));
        }
        let base = kind.parse_base_url(base_url.unwrap_or(kind.default_url()), "--base-url")?;
        if kind == Kind::OpenAi && base.as_str() == kind.default_url() {
            kind = Kind::Responses;
        }
        let client = transport::client(&base)?;
        Ok(Self { kind, model: model.to_owned(), base, key, context_size: None, client, refused: Arc::default() })
    }

    /// Like [`new`](Self::new), with the key from `OPENAI_API_KEY`, `ANTHROPIC_API_KEY` or `GEMINI_API_KEY`.
    /// Without a `base_url`, it takes one from `OPENAI_BASE_URL`, `ANTHROPIC_BASE_URL`, `GOOGLE_GEMINI_BASE_URL`
    /// or `OLLAMA_HOST`. The key is for that server or the provider's own, and a `base_url` that names another does not get it.
    pub fn from_env(model: &str, base_url: Option<&str>) -> Result<Self, Error> {
        let (kind, _) = kind::parse_model(model)?;
        let of_the_key = kind.base_url_from_env()?;
        let Some(named) = base_url else { return Self::new(model, of_the_key.as_deref(), kind.key_from_env()) };
        let origin = |url: &str| kind.parse_base_url(url, "--base-url").map(|url| url.origin());
        let is_meant = origin(named)? == origin(of_the_key.as_deref().unwrap_or(kind.default_url()))?;
        Self::new(model, base_url, if is_meant { kind.key_from_env() } else { None })
    }

    /// Sets the size of an Ollama model's context, in tokens. By default it grows with the conversation.
    /// Other providers have no such option.
    #[must_use]
    pub fn context_size(self, tokens: u64) -> Self {
        Self { context_size: Some(tokens), ..self }
    }

    /// The server's scheme, host and port, by which an error names it.
    fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    fn has_refused(&self, part: Optional) -> bool {
        self.refused.lock().contains(&part)
    }

    async fn reply_once(&self, request: Request<'_>, events: Events<'_>) -> Result<Reply, Failed> {
        match self.kind {
            Kind::Ollama if !self.has_refused(Optional::OllamaApi) => {
                exchange::<ollama::PartialReply>(self, ollama::post(self, request), events).await
            }
            Kind::OpenAi | Kind::Ollama => {
                exchange::<openai::PartialReply>(self, openai::post(self, request), events).await
            }
            Kind::Responses => exchange::<responses::PartialReply>(self, responses::post(self, request), events).await,
            Kind::Anthropic => exchange::<anthropic::PartialReply>(self, anthropic::post(self, request), events).await,
            Kind::Gemini => exchange::<gemini::PartialReply>(self, gemini::post(self, request)?, events).await,
        }
    }
}

impl Model for Provider {
    async fn reply(&self, request: Request<'_>, events: &(dyn Fn(ModelEvent<'_>) + Sync)) -> Result<Reply, Error> {
        loop {
            match self.reply_once(request, events).await {
                Ok(reply) => return Ok(reply),
                // No request has a part that is in this set, so the loop ends.
                Err(Failed::Refuses(part)) => drop(self.refused.lock().insert(part)),
                Err(Failed::Error(error)) => return Err(error),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn openai_means_responses_at_its_own_service_only() {
        let kind = |model, url| Provider::new(model, url, Some("key".to_owned())).unwrap().kind;
        assert_eq!(kind("openai:m", None), Kind::Responses);
        assert_eq!(kind("openai:m", Some("https://api.openai.com/v1/")), Kind::Responses);
        assert_eq!(kind("openai:m", Some("http://127.0.0.1:8080/v1")), Kind::OpenAi);
        assert_eq!(kind("openai-responses:m", Some("http://127.0.0.1:8080/v1")), Kind::Responses);
    }
}
