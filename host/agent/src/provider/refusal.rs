//! Turns a provider's error response into a message, and advice on what to do.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::Provider;
use super::lenient::{self, or_default};
use crate::Error;

const MAX_MESSAGE_CHARS: usize = 500;

/// The places where servers put the text of an error, in order of preference.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorBody {
    #[serde(deserialize_with = "or_default")]
    error: Option<ErrorField>,
    #[serde(deserialize_with = "or_default")]
    message: Option<String>,
    #[serde(deserialize_with = "or_default")]
    detail: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ErrorField {
    Object { message: String },
    Text(String),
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
    line.trim_end_matches('.').chars().take(MAX_MESSAGE_CHARS).collect()
}

fn find_message(body: &str) -> Option<String> {
    let json: Value = serde_json::from_str(body).ok()?;
    // Gemini may wrap its error in a list.
    if let Value::Array(items) = &json {
        let first: ErrorBody = lenient::parse(items.first()?);
        return match first.error {
            Some(ErrorField::Object { message }) => Some(message),
            _ => None,
        };
    }
    let body: ErrorBody = lenient::parse(&json);
    match body.error {
        Some(ErrorField::Object { message } | ErrorField::Text(message)) => Some(message),
        None => body.message.or(body.detail),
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
        404 => format!("check the model's name, `{}`, and --base-url", provider.model),
        429 => match requested_wait {
            Some(wait) => format!("you are rate limited: try again in {} s", wait.as_secs().max(1)),
            None => "you are rate limited or out of quota: wait, or check your plan".to_owned(),
        },
        500.. => "the trouble is on its side: try again later".to_owned(),
        _ if mentions_length => "start a new conversation, or offer fewer tools".to_owned(),
        _ => "check the model's name and the options that it supports".to_owned(),
    }
}

fn key_advice(provider: &Provider) -> String {
    let variable = provider.kind.key_variable().unwrap_or("the server's key");
    match provider.key {
        Some(_) => format!("check that {variable} holds a valid key with access to this model"),
        None => format!("it needs a key: set {variable}"),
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
        ] {
            assert_eq!(find_message(body).as_deref(), Some("found"), "{body}");
        }
        for body in ["Bad Gateway", "[]", r#"["text"]"#, r#"{"detail": [{"msg": "a list"}]}"#] {
            assert_eq!(find_message(body), None, "{body}");
        }
    }
}
