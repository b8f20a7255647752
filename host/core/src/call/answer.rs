//! Reads a tool's answer as a result.

use toolbay_abi::{Answer, ToolResult};
use toolbay_schema::json;

use crate::model::CallResult;
use crate::model::limits::RESULT_BYTES;

/// What becomes of structured content that repeats the result's one text.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SameJson {
    Parse,
    /// Nothing looks at it before a server writes it out. Parsing it and writing it again would take longer than
    /// most tools take to make it.
    LeaveAsText,
}

#[inline]
pub(super) fn read(answer: Answer<'_>, same_json: SameJson) -> CallResult {
    if answer.json.len() > RESULT_BYTES {
        let text = format!("The tool's result is larger than the limit of {} MiB; ask for less.", RESULT_BYTES >> 20);
        return ToolResult::error(text).into();
    }
    let json = match answer.result() {
        Ok(json) => json,
        Err(text) => return ToolResult::error(text).into(),
    };
    if let Some(text) = ToolResult::text_from_wire(json) {
        return CallResult::text(text);
    }
    if same_json == SameJson::LeaveAsText
        && let Some(text) = ToolResult::json_text_from_wire(json)
        && can_pass_as_it_is(&text)
    {
        return CallResult::json_text(text);
    }
    match ToolResult::from_wire(json) {
        Ok(result) if !result.has_json() || !may_have_a_long_integer(json) => result.into(),
        parsed => read_again(json, parsed),
    }
}

/// Whether it is an object on one line, which parsing would neither refuse nor repair.
fn can_pass_as_it_is(text: &str) -> bool {
    text.starts_with('{')
        && !text.contains('\n')
        && !text.contains('\r')
        && !may_have_a_long_integer(text.as_bytes())
        && json::would_parse(text)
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
