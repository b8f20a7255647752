//! Reads a tool's answer as a result.

use toolbay_abi::{Answer, ToolResult};
use toolbay_schema::json;

use crate::model::CallResult;
use crate::model::limits::RESULT_BYTES;

pub(super) fn read(answer: Answer<'_>) -> CallResult {
    if answer.json.len() > RESULT_BYTES {
        let text = format!("The tool's result is larger than the limit of {} MiB; ask for less.", RESULT_BYTES >> 20);
        return ToolResult::error(text).into();
    }
    let json = match answer.result() {
        Ok(json) => json,
        Err(text) => return ToolResult::error(text).into(),
    };
    match ToolResult::from_wire(json) {
        Ok(result) if !may_have_a_long_integer(json) => result.into(),
        parsed => read_again(json, parsed),
    }
}

/// Tells that without copying the result.
pub(super) fn is_success(answer: Answer<'_>) -> bool {
    #[derive(serde::Deserialize)]
    struct Flag {
        #[serde(default, rename = "isError")]
        is_error: bool,
    }

    answer.result().is_ok_and(|json| serde_json::from_slice(json).is_ok_and(|flag: Flag| !flag.is_error))
}

/// An integer that does not fit in 64 bits has 19 digits or more, and so fills one of these chunks.
fn may_have_a_long_integer(json: &[u8]) -> bool {
    json.chunks_exact(10).any(|chunk| chunk.iter().all(u8::is_ascii_digit))
}

/// JSON in a result may have integers that parsing has rounded, and its text may have half a character.
fn read_again(json: &[u8], mut parsed: serde_json::Result<ToolResult>) -> CallResult {
    let text = String::from_utf8_lossy(json);
    let whole_characters = json::replace_half_characters(&text);
    let exact = json::quote_long_integers(&whole_characters);
    if exact != text {
        parsed = ToolResult::from_wire(exact.as_bytes());
    }
    match parsed {
        Ok(result) => result.into(),
        Err(error) => ToolResult::error(format!("The plugin's answer is not a valid result: {error}")).into(),
    }
}
