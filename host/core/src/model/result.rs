//! How a call ended.

use std::num::NonZeroUsize;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde_json::{Value, json};
use toolbay_abi::{Content, ToolResult};
use toolbay_root::Error;

use super::Options;

/// A [`ToolResult`], and what the host knows of the call. Whatever went wrong, `is_error` is set
/// and the text is written for a model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallResult {
    /// Boxed, so that a `Result` with it as the error stays small.
    pub(crate) parts: Box<ResultParts>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ResultParts {
    result: ToolResult,
    failure: Option<Failure>,
    pending: Option<Box<Pending>>,
    pub(crate) tool: Option<Arc<str>>,
    pub(crate) id: Option<String>,
    pub(crate) return_direct: bool,
    pub(crate) has_output_schema: bool,
    pub(crate) is_cached: bool,
    pub(crate) is_cut: bool,
    /// The bytes of files that an MCP client is sent. An app gets them all, as it need not show them to a model.
    pub(crate) max_blob: Option<NonZeroUsize>,
}

/// Why a call gave an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Failure {
    /// No tool has that name.
    UnknownTool,
    /// The arguments are wrong, and the tool did not run.
    InvalidArguments,
    /// A hook or a person said no, and the tool did not run.
    Refused,
    /// The tool did not run, as the call waits for something: see [`CallResult::pending`].
    Pending,
    /// The deadline passed.
    Timeout,
    /// The caller gave up, or the host was shut down during the call.
    Cancelled,
    /// The toolkit's worker ended during the call, which may have had part of its effect.
    Crashed,
    /// The tool failed, or its toolkit could not start it.
    Tool,
    /// The host has been shut down, or was inherited through `fork`, and the tool did not run.
    Unavailable,
}

impl Failure {
    /// Its name in logs, metrics and the audit file.
    pub fn name(self) -> &'static str {
        match self {
            Self::UnknownTool => "unknown_tool",
            Self::InvalidArguments => "invalid_arguments",
            Self::Refused => "refused",
            Self::Pending => "pending",
            Self::Timeout => "timeout",
            Self::Cancelled => "cancelled",
            Self::Crashed => "crashed",
            Self::Tool => "tool_error",
            Self::Unavailable => "unavailable",
        }
    }
}

/// What a call waits for. Each holds the arguments as repaired and validated.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Pending {
    /// A person's consent. Ask, and run the call again with [`Call::confirmed`](crate::Call::confirmed).
    #[non_exhaustive]
    Confirmation {
        /// What the tool would be given.
        arguments: Value,
    },
    /// Arguments from the user. Ask, and run it again with [`Call::user_input`](crate::Call::user_input).
    #[non_exhaustive]
    Input {
        /// What the model gave.
        arguments: Value,
        /// The schema of an object that holds the user's fields.
        schema: Value,
    },
    /// The app runs this tool itself. Hand its result to [`CallResult::completed`].
    #[non_exhaustive]
    External {
        /// What to run it with.
        arguments: Value,
    },
}

impl CallResult {
    /// A result that was stored, for [`Dialect::messages`](crate::Dialect::messages).
    pub fn new(tool: impl Into<String>, id: Option<String>, result: ToolResult) -> Self {
        ResultParts { result, tool: Some(tool.into().into()), id, ..ResultParts::default() }.into()
    }

    /// What a hook returns to stop a call.
    pub fn refused(reason: impl Into<String>) -> Self {
        Self::failed(Failure::Refused, reason)
    }

    pub(crate) fn failed(failure: Failure, text: impl Into<String>) -> Self {
        ResultParts { result: ToolResult::error(text), failure: Some(failure), ..ResultParts::default() }.into()
    }

    pub(crate) fn unavailable(cause: &Error) -> Self {
        Self::failed(Failure::Unavailable, format!("The tool did not run: {cause}."))
    }

    pub(crate) fn cached(result: ToolResult) -> Self {
        ResultParts { result, is_cached: true, ..ResultParts::default() }.into()
    }

    /// Says which call it answers.
    #[inline]
    pub(crate) fn set_call(&mut self, tool: Arc<str>, options: &Options) {
        self.parts.tool = Some(tool);
        self.parts.id = options.context.call_id.clone();
    }

    pub(crate) fn waiting(pending: Pending, text: String) -> Self {
        ResultParts { pending: Some(Box::new(pending)), ..*Self::failed(Failure::Pending, text).parts }.into()
    }

    /// The same call with the app's own result in place of this one.
    #[must_use]
    pub fn completed(self, result: ToolResult) -> Self {
        ResultParts { result, failure: None, pending: None, is_cached: false, is_cut: false, ..*self.parts }.into()
    }

    /// The name that was called.
    pub fn tool(&self) -> &str {
        self.parts.tool.as_deref().unwrap_or_default()
    }

    /// The id that the call was given.
    pub fn id(&self) -> Option<&str> {
        self.parts.id.as_deref()
    }

    /// Why it is an error; `None` for a success.
    pub fn failure(&self) -> Option<Failure> {
        self.parts.result.is_error.then(|| self.parts.failure.unwrap_or(Failure::Tool))
    }

    /// What the call waits for.
    pub fn pending(&self) -> Option<&Pending> {
        self.parts.pending.as_deref()
    }

    /// Whether this is a success that should end an agent's run.
    pub fn return_direct(&self) -> bool {
        self.parts.return_direct && !self.parts.result.is_error
    }

    /// Whether it came from the cache.
    pub fn is_cached(&self) -> bool {
        self.parts.is_cached
    }

    /// Whether the output cap cut its text. Structured content and artifacts are never cut.
    pub fn is_cut(&self) -> bool {
        self.parts.is_cut
    }

    /// The tool's part alone.
    pub fn into_result(self) -> ToolResult {
        self.parts.result
    }

    /// The result as an MCP client should get it, without artifacts.
    ///
    /// Clients show structured content to the model, so it is left out where the text was cut. They
    /// also refuse a success that lacks what its output schema promises, which so becomes an error.
    pub fn into_mcp(mut self) -> ToolResult {
        self.parts.result.artifacts.clear();
        if let Some(limit) = self.parts.max_blob {
            leave_out_files(&mut self.parts.result, limit.get());
        }
        if !self.parts.is_cut {
            return self.parts.result;
        }
        let had_structured_content = self.parts.result.structured_content.take().is_some();
        if had_structured_content && self.parts.has_output_schema && !self.parts.result.is_error {
            let text = "The tool ran, but its result is larger than `max_output` allows; ask for less.";
            self.parts.result.is_error = true;
            self.parts.result.content.push(Content::text(text));
        }
        self.parts.result
    }

    /// [`into_mcp`](Self::into_mcp), as JSON.
    pub fn to_mcp(&self) -> Value {
        let result = self.clone().into_mcp();
        let mut json = json!(result);
        json["isError"] = result.is_error.into();
        json
    }

    pub(crate) fn outcome(&self) -> &'static str {
        self.failure().map_or("ok", Failure::name)
    }
}

/// Puts a note in place of each binary resource that takes their total past `limit` bytes.
fn leave_out_files(result: &mut ToolResult, limit: usize) {
    let mut room = limit;
    for content in &mut result.content {
        let Content::Resource { resource, .. } = content else { continue };
        let size = resource.blob.as_ref().map_or(0, |base64| base64.trim_end_matches('=').len() * 3 / 4);
        if size <= room {
            room -= size;
            continue;
        }
        let kind = resource.mime_type.as_deref().unwrap_or("binary data");
        let name = toolbay_schema::suggest::shorten(&format!("{} ({kind})", resource.uri), 300);
        *content = Content::text(format!("[{name} was left out: it has {size} bytes, and `max_output` is {limit}.]"));
    }
}

impl From<ToolResult> for CallResult {
    fn from(result: ToolResult) -> Self {
        ResultParts { result, ..ResultParts::default() }.into()
    }
}

impl From<ResultParts> for CallResult {
    fn from(parts: ResultParts) -> Self {
        Self { parts: Box::new(parts) }
    }
}

impl Deref for CallResult {
    type Target = ToolResult;

    fn deref(&self) -> &ToolResult {
        &self.parts.result
    }
}

impl DerefMut for CallResult {
    fn deref_mut(&mut self) -> &mut ToolResult {
        &mut self.parts.result
    }
}

/// The texts of a result, which the cap cuts and from which secrets are removed.
pub(crate) fn texts(result: &mut ToolResult) -> impl Iterator<Item = &mut String> {
    result.content.iter_mut().filter_map(|content| match content {
        Content::Text { text, .. } => Some(text),
        Content::Resource { resource, .. } => resource.text.as_mut(),
        _ => None,
    })
}
