//! Finds the object in what was sent.

use serde_json::{Map, Value, json};

use super::faults::kind_of;
use crate::limits::{ARGUMENT_BYTES, ARGUMENT_DEPTH};

pub(crate) fn value_in(text: String, repair: bool, text_input: bool) -> Result<Value, String> {
    match parse(&text, repair) {
        Err(_) if text_input && !looks_like_object(&text) => Ok(Value::String(text)),
        parsed => parsed,
    }
}

pub(crate) fn object_in(value: Value, repair: bool, text_input: bool) -> Result<Value, String> {
    let value = match value {
        Value::String(text) if text_input => json!({ "input": text }),
        Value::String(text) if repair => match parse(&text, true) {
            Err(_) if !looks_like_object(&text) => Value::String(text),
            decoded => decoded?,
        },
        other => other,
    };
    match value {
        Value::Null => Ok(Map::new().into()),
        Value::Object(_) => Ok(value),
        other => Err(format!(
            "the arguments must be a JSON object, such as {{\"name\": \"value\"}}, not {}",
            kind_of(&other)
        )),
    }
}

fn parse(text: &str, repair: bool) -> Result<Value, String> {
    if text.len() > ARGUMENT_BYTES {
        return Err(too_large());
    }
    let text = if repair { unfenced(text) } else { text.trim() };
    if text.is_empty() {
        return Ok(Value::Null);
    }
    // Closing the brackets of a cut-off call would run the tool on half of what was meant.
    serde_json::from_str(text).map_err(|error| match error.to_string() {
        _ if error.is_eof() => "the JSON is cut off before its end, so the tool did not run; send all of it".to_owned(),
        reason if reason.starts_with("recursion limit") => too_deep(),
        reason => format!("the arguments are not valid JSON: {reason}"),
    })
}

fn unfenced(text: &str) -> &str {
    let text = text.trim_start_matches('\u{feff}').trim();
    let Some(fenced) = text.strip_prefix("```") else { return text };
    let inner = fenced.trim_matches('`');
    // A word after the fence names a language, unless it is all that there is.
    Some(inner.trim_start_matches(|c: char| c.is_ascii_alphanumeric()).trim())
        .filter(|rest| !rest.is_empty())
        .unwrap_or(inner)
}

fn looks_like_object(text: &str) -> bool {
    unfenced(text).starts_with('{')
}

pub(super) fn too_large() -> String {
    format!("the arguments are larger than the limit of {} MiB; send less", ARGUMENT_BYTES >> 20)
}

pub(super) fn too_deep() -> String {
    format!("the arguments nest deeper than the limit of {ARGUMENT_DEPTH} levels")
}
