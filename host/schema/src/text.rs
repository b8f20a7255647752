//! Finds the object of arguments in what a model sent, which may be fenced or encoded twice.

use serde_json::{Map, Value, json};

use crate::describe::kind_of;
use crate::limits::{ARGUMENT_BYTES, ARGUMENT_DEPTH};

/// `serde_json` stops with a syntax error at the bracket that opens this level.
const PARSER_DEPTH_LIMIT: usize = 128;

/// Why the arguments are refused before the schema is consulted.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error("the arguments are larger than the limit of {} MiB; send less", ARGUMENT_BYTES >> 20)]
    TooLarge,
    #[error("the arguments nest deeper than the limit of {ARGUMENT_DEPTH} levels")]
    TooDeep,
    /// This is never repaired: closing the brackets would run the tool on half of what was meant.
    #[error("the JSON is cut off before its end, so the tool did not run; send all of it")]
    CutOff,
    #[error("the arguments are not valid JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("the arguments must be a JSON object, such as {{\"name\": \"value\"}}, not {found}")]
    NotAnObject { found: &'static str },
}

/// Parses `text`. For a tool with `text_input`, text that is not JSON is taken as one string.
pub(crate) fn value_in(text: String, repair: bool, text_input: bool) -> Result<Value, ReadError> {
    match parse(&text, repair) {
        Err(_) if text_input && !looks_like_object(&text) => Ok(Value::String(text)),
        parsed => parsed,
    }
}

/// The object that `value` is or stands for. `null` stands for an empty one.
pub(crate) fn object_in(value: Value, repair: bool, text_input: bool) -> Result<Value, ReadError> {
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
        other => Err(ReadError::NotAnObject { found: kind_of(&other) }),
    }
}

fn parse(text: &str, repair: bool) -> Result<Value, ReadError> {
    if text.len() > ARGUMENT_BYTES {
        return Err(ReadError::TooLarge);
    }
    let text = if repair { strip_code_fence(text) } else { text.trim() };
    if text.is_empty() {
        return Ok(Value::Null);
    }
    match serde_json::from_str(text) {
        Ok(value) => Ok(value),
        Err(error) if error.is_eof() => Err(ReadError::CutOff),
        Err(error) if depth_at(text, &error) >= PARSER_DEPTH_LIMIT => Err(ReadError::TooDeep),
        Err(error) => Err(ReadError::NotJson(error)),
    }
}

/// How many lists and objects are open where parsing stopped. `serde_json` has no error kind for
/// its depth limit, so this is what tells that error from other syntax errors.
fn depth_at(text: &str, error: &serde_json::Error) -> usize {
    let lines_before = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let offset = lines_before.map(str::len).sum::<usize>() + error.column();

    let mut bytes = text.bytes().take(offset);
    let mut depth: usize = 0;
    let mut is_in_string = false;
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => {
                let _escaped = bytes.next();
            }
            b'[' | b'{' if !is_in_string => depth += 1,
            b']' | b'}' if !is_in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth
}

/// Removes a byte order mark, white space, and a Markdown code fence around `text`.
fn strip_code_fence(text: &str) -> &str {
    let text = text.trim_start_matches('\u{feff}').trim();
    let Some(fenced) = text.strip_prefix("```") else { return text };
    let inner = fenced.trim_matches('`');
    // A word after the fence names a language, unless it is all that there is.
    let after_language = inner.trim_start_matches(|c: char| c.is_ascii_alphanumeric()).trim();
    if after_language.is_empty() { inner } else { after_language }
}

fn looks_like_object(text: &str) -> bool {
    strip_code_fence(text).starts_with('{')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parsers_depth_limit_is_told_from_other_syntax_errors() {
        for level in ["[", "[\n", "{\"é]\\\"\":\r\n", "[[],"] {
            let error = parse(&level.repeat(PARSER_DEPTH_LIMIT), false).unwrap_err();
            assert!(matches!(error, ReadError::TooDeep), "{level}: {error}");
        }
        let brackets = "[".repeat(PARSER_DEPTH_LIMIT - 1);
        for text in [format!("{brackets}x"), format!("[x{brackets}"), format!("[\"{brackets}\" x")] {
            let error = parse(&text, false).unwrap_err();
            assert!(matches!(error, ReadError::NotJson(_)), "{text}: {error}");
        }
    }
}
