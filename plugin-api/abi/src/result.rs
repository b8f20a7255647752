//! What a tool answers, in the shape of MCP's tool result.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::json_text::{first_to_escape, write_string};
use crate::{Content, is_false};

/// A tool's answer.
///
/// ```
/// # use toolbay_abi::{Content, ToolResult};
/// let result = ToolResult::text("A chart of sales.")
///     .with(Content::image(b"\x89PNG", "image/png"))
///     .with_artifact("rows", serde_json::json!([1, 2, 3]));
/// assert_eq!(result.to_text(), "A chart of sales.\n[image/png image, 4 bytes]");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolResult {
    /// What the model sees.
    pub content: Vec<Content>,
    /// The tool failed, and `content` says how.
    #[serde(skip_serializing_if = "is_false")]
    pub is_error: bool,
    /// The answer as JSON, which the tool's output schema describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured_content: Option<Value>,
    /// Values for the app, which the model never sees.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub artifacts: BTreeMap<String, Value>,
    /// MCP's `_meta`, which a host passes on to its client.
    #[serde(
        rename = "_meta",
        deserialize_with = "crate::content::object_or_nothing",
        skip_serializing_if = "Option::is_none"
    )]
    pub meta: Option<Box<Map<String, Value>>>,
}

impl ToolResult {
    /// A key of `meta`, for the answer to a cancelled call whose work goes on elsewhere for all that the tool knows.
    pub const MAY_STILL_RUN: &str = "toolbay/mayStillRun";

    /// A success with one text.
    pub fn text(text: impl Into<String>) -> Self {
        Content::text(text).into()
    }

    /// A failure. Say what the model can do about it.
    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }

    /// A success with structured content, and the same JSON as text.
    pub fn json(value: Value) -> Self {
        let mut result = Self::text(value.to_string());
        result.structured_content = Some(value);
        result
    }

    /// Adds a block of content.
    #[must_use]
    pub fn with(mut self, content: Content) -> Self {
        self.content.push(content);
        self
    }

    /// Adds a value for the app alone.
    #[must_use]
    pub fn with_artifact(mut self, name: impl Into<String>, value: Value) -> Self {
        self.artifacts.insert(name.into(), value);
        self
    }

    /// All blocks as text, one a line. Media appear as a short note.
    pub fn to_text(&self) -> String {
        self.content.iter().map(Content::to_text).collect::<Vec<_>>().join("\n")
    }
}

// The JSON on either side of the text in a result that is one text. Most results are, and serde would
// take a third of a short call's time on them, so they are written and read by hand.
const BEFORE_TEXT: &str = r#"{"content":[{"type":"text","text":"#;
const AFTER_TEXT: &str = "}]}";
/// What follows instead, where the text is JSON and the structured content repeats it.
const BEFORE_SAME_JSON: &str = r#"}],"structuredContent":"#;

/// The JSON of a result whose one text, of about `length` bytes, is written by `write`.
fn write_single_text(
    length: usize,
    write: impl FnOnce(&mut Vec<u8>) -> serde_json::Result<()>,
) -> serde_json::Result<Vec<u8>> {
    let mut json = Vec::with_capacity(length + 64);
    json.extend_from_slice(BEFORE_TEXT.as_bytes());
    write(&mut json)?;
    json.extend_from_slice(AFTER_TEXT.as_bytes());
    Ok(json)
}

/// The text in JSON that has the form which [`write_single_text`] gives it.
#[inline]
fn read_single_text(json: &[u8]) -> Option<String> {
    let quoted = json.strip_prefix(BEFORE_TEXT.as_bytes())?.strip_suffix(AFTER_TEXT.as_bytes())?;
    match quoted {
        [b'"', text @ .., b'"'] if first_to_escape(text).is_none() => String::from_utf8(text.to_vec()).ok(),
        _ => serde_json::from_slice(quoted).ok(),
    }
}

impl ToolResult {
    /// Whether it carries JSON beside its text and media.
    #[doc(hidden)]
    #[inline]
    pub fn has_json(&self) -> bool {
        self.structured_content.is_some()
            || !self.artifacts.is_empty()
            || self.meta.is_some()
            || self.content.iter().any(|content| content.extra().is_some())
    }

    /// The JSON that crosses the ABI.
    #[doc(hidden)]
    pub fn to_wire(&self) -> serde_json::Result<Vec<u8>> {
        match &self.content[..] {
            [Content::Text { text, .. }] if !self.is_error && !self.has_json() => Self::text_to_wire(text),
            _ => serde_json::to_vec(self),
        }
    }

    /// The JSON of `ToolResult::text(text)`, without making that result.
    #[doc(hidden)]
    pub fn text_to_wire(text: &str) -> serde_json::Result<Vec<u8>> {
        write_single_text(text.len() + text.len() / 16, |json| {
            write_string(text, json);
            Ok(())
        })
    }

    /// The JSON of `ToolResult::text(integer.to_string())`, without making that result.
    #[doc(hidden)]
    pub fn integer_to_wire(integer: impl Serialize) -> serde_json::Result<Vec<u8>> {
        write_single_text(0, |json| {
            json.push(b'"');
            serde_json::to_writer(&mut *json, &integer)?;
            json.push(b'"');
            Ok(())
        })
    }

    /// The text, if `json` is what [`text_to_wire`](Self::text_to_wire) writes.
    #[doc(hidden)]
    #[inline]
    pub fn text_from_wire(json: &[u8]) -> Option<String> {
        read_single_text(json)
    }

    /// The JSON of a result that has the valid JSON `text` as its one text, and as its structured content.
    #[doc(hidden)]
    pub fn json_text_to_wire(text: &str) -> Vec<u8> {
        let mut json = Vec::with_capacity(text.len() * 9 / 4 + 64);
        json.extend_from_slice(BEFORE_TEXT.as_bytes());
        write_string(text, &mut json);
        for part in [BEFORE_SAME_JSON, text, "}"] {
            json.extend_from_slice(part.as_bytes());
        }
        json
    }

    /// The text, if `json` has the form that [`json_text_to_wire`](Self::json_text_to_wire) writes. It need not be
    /// valid JSON.
    #[doc(hidden)]
    pub fn json_text_from_wire(json: &[u8]) -> Option<String> {
        let from_text = json.strip_prefix(BEFORE_TEXT.as_bytes())?;
        let mut values = serde_json::Deserializer::from_slice(from_text).into_iter::<String>();
        let text = values.next()?.ok()?;
        let repeated =
            from_text[values.byte_offset()..].strip_prefix(BEFORE_SAME_JSON.as_bytes())?.strip_suffix(b"}")?;
        (repeated == text.as_bytes()).then_some(text)
    }

    /// Reads the JSON that crosses the ABI. A C tool may pass on any bytes, so what is not UTF-8 becomes U+FFFD.
    #[doc(hidden)]
    #[inline]
    pub fn from_wire(json: &[u8]) -> serde_json::Result<Self> {
        match read_single_text(json) {
            Some(text) => Ok(Self::text(text)),
            None => match std::str::from_utf8(json) {
                // This check is several times as quick as the lossy one.
                Ok(text) => serde_json::from_str(text),
                Err(_) => serde_json::from_str(&String::from_utf8_lossy(json)),
            },
        }
    }
}

impl From<Content> for ToolResult {
    fn from(content: Content) -> Self {
        Self { content: vec![content], ..Self::default() }
    }
}
