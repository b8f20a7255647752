//! The built-in models: `openai`, `anthropic` and `gemini` are each one wire format over `transport`.
//!
//! They are written here because the client crates lack an error flag on results, retries, or a
//! way to send signed reasoning back unchanged. Each reply is kept as the provider wrote it.

mod anthropic;
mod gemini;
mod openai;
mod transport;

use reqwest::header::HeaderValue;
use reqwest::{Client, Url};
use serde_json::{Value, json};
use toolbay::{CallResult, Dialect};

use crate::model::Events;
use crate::{Error, Model, ModelEvent, Reply, Request, ToolAnswer, ToolCall};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    OpenAi,
    Ollama,
    Anthropic,
    Gemini,
}

impl Kind {
    /// Its default address, and the variable that holds its key.
    fn defaults(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::OpenAi => ("https://api.openai.com/v1", Some("OPENAI_API_KEY")),
            Self::Ollama => ("http://localhost:11434/v1", None),
            Self::Anthropic => ("https://api.anthropic.com/v1", Some("ANTHROPIC_API_KEY")),
            Self::Gemini => ("https://generativelanguage.googleapis.com/v1beta", Some("GEMINI_API_KEY")),
        }
    }
}

/// A model behind a provider's HTTP API.
#[derive(Clone)]
pub struct Provider {
    kind: Kind,
    model: String,
    /// Up to and with the API's version.
    base: Url,
    key: Option<String>,
    client: Client,
}

impl Provider {
    /// `model` is `PROVIDER:NAME`, where the provider is `openai`, `anthropic`, `gemini` or `ollama`.
    /// With a `base_url`, it is any server that speaks that provider's format, and may need no key.
    pub fn new(model: &str, base_url: Option<&str>, key: Option<String>) -> Result<Self, Error> {
        let (kind, model) = parse(model)?;
        let (default, variable) = kind.defaults();
        let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        if let (Some(variable), None, None) = (variable, &key, base_url) {
            return Err(Error::Setup(format!(
                "{variable} is not set; set it to your key, or name a local server with --base-url"
            )));
        }
        if key.as_ref().is_some_and(|key| !key.is_ascii() || HeaderValue::from_str(key).is_err()) {
            return Err(Error::Setup(format!(
                "{} holds a character that no key has; copy it again",
                variable.unwrap_or("the key")
            )));
        }
        let base = Url::parse(base_url.unwrap_or(default)).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut base =
            base.ok_or_else(|| Error::Setup("--base-url takes a URL, such as http://localhost:8080/v1".to_owned()))?;
        let (path, version) =
            (base.path().trim_end_matches('/').to_owned(), default.rsplit('/').next().unwrap_or_default());
        // By custom, an OpenAI base URL has its version, and the others' do not.
        let is_whole = match kind {
            Kind::OpenAi | Kind::Ollama => !path.is_empty(),
            Kind::Anthropic | Kind::Gemini => path.rsplit('/').next().is_some_and(|last| last.starts_with("v1")),
        };
        base.set_path(&if is_whole { path } else { format!("{path}/{version}") });
        Ok(Self { kind, model: model.to_owned(), client: transport::client(&base)?, base, key })
    }

    /// The same, with the key from `OPENAI_API_KEY`, `ANTHROPIC_API_KEY` or `GEMINI_API_KEY`.
    pub fn from_env(model: &str, base_url: Option<&str>) -> Result<Self, Error> {
        Self::new(model, base_url, parse(model)?.0.defaults().1.and_then(|variable| std::env::var(variable).ok()))
    }
}

fn parse(model: &str) -> Result<(Kind, &str), Error> {
    match model.split_once(':').filter(|(_, name)| !name.is_empty()) {
        Some(("openai", name)) => Ok((Kind::OpenAi, name)),
        Some(("ollama", name)) => Ok((Kind::Ollama, name)),
        Some(("anthropic", name)) => Ok((Kind::Anthropic, name)),
        Some(("gemini", name)) => Ok((Kind::Gemini, name.trim_start_matches("models/"))),
        _ => Err(Error::Setup(format!(
            "`{model}` is not PROVIDER:NAME; the providers are openai, anthropic, gemini and ollama"
        ))),
    }
}

impl Model for Provider {
    async fn reply(&self, request: Request<'_>, events: &(dyn Fn(ModelEvent<'_>) + Sync)) -> Result<Reply, Error> {
        match self.kind {
            Kind::OpenAi | Kind::Ollama => {
                transport::exchange::<openai::Stream>(self, openai::post(self, request), events).await
            }
            Kind::Anthropic => {
                transport::exchange::<anthropic::Stream>(self, anthropic::post(self, request), events).await
            }
            Kind::Gemini => transport::exchange::<gemini::Stream>(self, gemini::post(self, request)?, events).await,
        }
    }
}

impl std::fmt::Debug for Provider {
    /// Leaves out the key.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Provider").field("kind", &self.kind).field("model", &self.model).finish_non_exhaustive()
    }
}

/// A request, in one provider's format.
struct Post {
    path: String,
    query: Option<(&'static str, &'static str)>,
    headers: Vec<(&'static str, String)>,
    body: Value,
}

/// Gathers the events of a stream into a reply.
trait Gather: Default {
    fn take(&mut self, event: &Value, events: Events<'_>);

    /// The error says what is missing.
    fn finish(self) -> Result<Reply, String>;
}

fn result_messages(dialect: Dialect, answers: &[ToolAnswer]) -> Vec<Value> {
    let restore = |answer: &ToolAnswer| CallResult::new(&answer.name, Some(answer.id.clone()), answer.result.clone());
    dialect.messages(&answers.iter().map(restore).collect::<Vec<_>>())
}

/// A call whose arguments came as text. Some servers give no id.
fn call_from_text(id: &Value, name: &Value, arguments: &str) -> ToolCall {
    let id = id.as_str().filter(|id| !id.is_empty()).map_or_else(made_up_id, str::to_owned);
    let object = if arguments.trim().is_empty() {
        Some(json!({}))
    } else {
        serde_json::from_str(arguments).ok().filter(Value::is_object)
    };
    ToolCall::new(id, name.as_str().unwrap_or_default(), object.unwrap_or_else(|| arguments.into()))
}

const MADE_UP: &str = "toolbay_";

fn made_up_id() -> String {
    format!("{MADE_UP}{:016x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()))
}

/// Servers refuse a history with arguments that are no object. The call's result says what was wrong.
fn echoed_arguments(call: &ToolCall) -> Value {
    if call.arguments.is_object() { call.arguments.clone() } else { json!({}) }
}

/// Adds a streamed piece to a text field.
fn append(field: &mut Value, piece: &Value) {
    match (field, piece.as_str()) {
        (Value::String(text), Some(piece)) => text.push_str(piece),
        (field, Some(piece)) => *field = piece.into(),
        (_, None) => {}
    }
}

/// `object` without its `null` and empty members, which providers refuse.
fn without_blanks(mut object: Value) -> Value {
    if let Value::Object(members) = &mut object {
        members.retain(|_, value| !value.is_null() && *value != json!([]) && *value != json!({}));
    }
    object
}
