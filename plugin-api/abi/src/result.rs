//! What a tool answers, in the shape of MCP's tool result.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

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

    /// Reads the JSON that crosses the ABI. A C tool may pass on any bytes, so what is not UTF-8 becomes U+FFFD.
    #[doc(hidden)]
    pub fn from_wire(json: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_str(&String::from_utf8_lossy(json))
    }
}

impl From<Content> for ToolResult {
    fn from(content: Content) -> Self {
        Self { content: vec![content], ..Self::default() }
    }
}
