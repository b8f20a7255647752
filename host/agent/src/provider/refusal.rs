//! Turns a provider's error response into a message, and advice on what to do.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use toolbay_schema::suggest::shorten;

use super::lenient::{self, or_default};
use super::{Kind, Provider};
use crate::Error;

const MAX_MESSAGE_CHARS: usize = 500;

/// The places where servers put the text of an error, in order of preference.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorBody {
    /// A text, or another such body.
    error: Value,
    message: Value,
    /// FastAPI's: a text, or a list of faults.
    detail: Value,
    #[serde(deserialize_with = "or_default")]
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    /// A gateway's copy of what the provider behind it answered.
    raw: Value,
}

/// One of FastAPI's faults.
#[derive(Deserialize)]
struct Fault {
    #[serde(default)]
    loc: Vec<Value>,
    msg: String,
}

/// The error for a response whose `status` is not a success.
pub(super) fn error(provider: &Provider, status: u16, body: &str, requested_wait: Option<Duration>) -> Error {
    let message = message(provider, body);
    let advice = advice(provider, status, &message, requested_wait);
    Error::Refused { provider: provider.origin(), status, message, advice }
}

/// The provider's own words in an error's body, on one line. Some providers quote the key, so it is masked.
pub(super) fn message(provider: &Provider, body: &str) -> String {
    let mut text = find_message(body).unwrap_or_else(|| body.to_owned());
    if let Some(key) = &provider.key {
        text = text.replace(key, "[key]");
    }
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    shorten(line.trim_end_matches('.'), MAX_MESSAGE_CHARS)
}

fn find_message(body: &str) -> Option<String> {
    message_in(&serde_json::from_str(body).ok()?)
}

fn message_in(value: &Value) -> Option<String> {
    match value {
        // A gateway may quote another server's error.
        Value::String(text) => find_message(text).or_else(|| Some(text.clone())),
        Value::Array(items) => {
            let messages: Vec<String> = items.iter().filter(|item| item.is_object()).filter_map(message_in).collect();
            if messages.is_empty() { None } else { Some(messages.join("; ")) }
        }
        Value::Object(_) => {
            if let Ok(Fault { loc, msg }) = Fault::deserialize(value) {
                return Some(loc.last().map_or(msg.clone(), |field| format!("{field}: {msg}")));
            }
            let body: ErrorBody = lenient::parse(value);
            let outer = [&body.error, &body.message, &body.detail].into_iter().find_map(message_in);
            match (outer, message_in(&body.metadata.raw)) {
                (Some(outer), Some(inner)) => Some(format!("{outer}: {inner}")),
                (outer, inner) => outer.or(inner),
            }
        }
        _ => None,
    }
}

/// Servers agree on no code for a bad key or an overlong prompt, so those two are guessed from their
/// words. The guess only chooses the advice.
fn advice(provider: &Provider, status: u16, message: &str, requested_wait: Option<Duration>) -> String {
    let message = message.to_lowercase();
    let mentions_key = message.contains("api key");
    let mentions_length = message.contains("context") || message.contains("too long");
    match status {
        300..400 => "give the final address as --base-url".to_owned(),
        // Gemini answers a bad key with 400.
        400 if mentions_key => key_advice(provider),
        401 | 403 => key_advice(provider),
        404 if provider.kind == Kind::Ollama => {
            format!("check the model's name, `{}`, and that `ollama list` shows it", provider.model)
        }
        404 => format!("check the model's name, `{}`, and --base-url", provider.model),
        429 => match requested_wait {
            Some(wait) => format!("you are rate limited: try again in {} s", wait.as_secs().max(1)),
            None => "you are rate limited or out of quota: wait, or check your plan".to_owned(),
        },
        _ if mentions_length && provider.kind == Kind::Ollama => {
            "raise --context-size, start a new conversation, or offer fewer tools".to_owned()
        }
        500.. => "the trouble is on its side: try again later".to_owned(),
        _ if mentions_length => "start a new conversation, or offer fewer tools".to_owned(),
        _ => "check the model's name and the options that it supports".to_owned(),
    }
}

fn key_advice(provider: &Provider) -> String {
    let variable = provider.kind.key_variables().first().unwrap_or(&"the server's key");
    match provider.key {
        Some(_) => format!("check that {variable} holds a valid key with access to this model"),
        None => format!(
            "it needs a key: set {variable}, and for a server that you name yourself pass --api-key-env {variable}"
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_is_found_wherever_a_server_puts_it() {
        for body in [
            r#"{"error": {"message": "found", "code": 400}, "message": "other"}"#,
            r#"[{"error": {"message": "found"}}]"#,
            r#"{"error": "found", "message": "other"}"#,
            r#"{"error": {"code": 400}, "message": "found", "detail": "other"}"#,
            r#"{"error": null, "message": 7, "detail": "found"}"#,
            r#"{"detail": [{"msg": "found"}]}"#,
            r#"{"error": {"message": "{\"error\": {\"message\": \"found\"}}"}}"#,
        ] {
            assert_eq!(find_message(body).as_deref(), Some("found"), "{body}");
        }
        for body in ["Bad Gateway", "[]", r#"["text"]"#, r#"{"detail": [7]}"#] {
            assert_eq!(find_message(body), None, "{body}");
        }
    }
}
