//! A provider's tool calls as [`Call`]s, and [`CallResult`]s as its messages.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolbay_abi::Content;

use super::{Arguments, Call, CallResult, Dialect};

/// Some providers refuse an empty text.
const NO_OUTPUT: &str = "(no output)";
/// Anthropic's limit, in base64. For a larger picture, the model gets a note of its type and size.
const MAX_IMAGE_BYTES: usize = 5 << 20;
/// Enough of a picture, in base64, to tell its type.
const IMAGE_HEAD: usize = 64;

impl Dialect {
    /// The tool calls in a model's reply, in order. It takes the whole response, the message in
    /// it, a list of its blocks, or one call.
    pub fn calls(self, reply: &Value) -> Vec<Call> {
        if let Value::Array(items) = reply {
            return items.iter().flat_map(|item| self.calls(item)).collect();
        }
        match self.paths_to_calls().iter().find_map(|path| reply.pointer(path)) {
            Some(inner) => self.calls(inner),
            None => Vec::from_iter(self.one_call(reply)),
        }
    }

    /// The JSON pointers that lead from a response, or from a message, towards its calls.
    fn paths_to_calls(self) -> &'static [&'static str] {
        match self {
            Self::Mcp => &["/params"],
            Self::Anthropic => &["/content"],
            Self::OpenAi | Self::OpenAiStrict => &["/choices/0/message", "/tool_calls"],
            Self::OpenAiResponses => &["/output"],
            Self::Gemini => &["/candidates/0/content", "/parts"],
        }
    }

    /// `None` if `block` is something else, such as text.
    fn one_call(self, block: &Value) -> Option<Call> {
        let call = match self {
            Self::Mcp => new_call(&block["name"], block["arguments"].clone().into(), &Value::Null),
            Self::Anthropic if block["type"] == "tool_use" => {
                new_call(&block["name"], block["input"].clone().into(), &block["id"])
            }
            Self::OpenAi | Self::OpenAiStrict => {
                let function = &block["function"];
                new_call(&function["name"], text_or_value(&function["arguments"]), &block["id"])
            }
            Self::OpenAiResponses if block["type"] == "function_call" => {
                new_call(&block["name"], text_or_value(&block["arguments"]), &block["call_id"])
            }
            Self::Gemini => {
                let function = block.get("functionCall").or(block.get("function_call"))?;
                new_call(&function["name"], function["args"].clone().into(), &function["id"])
            }
            Self::Anthropic | Self::OpenAiResponses => None,
        };
        Some(call?.dialect(self))
    }

    /// What to append to the conversation after the reply that made the calls. For MCP, each result.
    ///
    /// An error is `is_error` for Anthropic, `response.error` for Gemini, and for OpenAI text that starts "Error:". An image
    /// that is not PNG, JPEG, GIF or WebP, or has over 5 MiB of base64, is a note. An empty result is "(no output)".
    pub fn messages(self, results: &[CallResult]) -> Vec<Value> {
        let each = results.iter().map(|result| match self {
            Self::Mcp => result.to_mcp(),
            Self::Anthropic => anthropic(result),
            Self::OpenAi | Self::OpenAiStrict => {
                json!({"role": "tool", "tool_call_id": result.id(), "content": flagged_text(result)})
            }
            Self::OpenAiResponses => {
                json!({"type": "function_call_output", "call_id": result.id(), "output": responses(result)})
            }
            Self::Gemini => gemini(result),
        });
        let each: Vec<_> = each.collect();
        match self {
            _ if each.is_empty() => each,
            Self::Anthropic => vec![json!({"role": "user", "content": each})],
            Self::Gemini => vec![json!({"role": "user", "parts": each})],
            _ => each,
        }
    }
}

fn new_call(name: &Value, arguments: Arguments, id: &Value) -> Option<Call> {
    let call = Call::new(name.as_str()?, arguments);
    Some(match id.as_str() {
        Some(id) => call.id(id),
        None => call,
    })
}

/// OpenAI sends arguments as text, and some compatible servers as an object.
fn text_or_value(arguments: &Value) -> Arguments {
    match arguments {
        Value::String(text) => text.as_str().into(),
        value => value.clone().into(),
    }
}

fn text(result: &CallResult) -> String {
    let text = result.to_text();
    if text.trim().is_empty() { NO_OUTPUT.to_owned() } else { text }
}

/// OpenAI has no flag for an error, so the text must say it.
fn flagged_text(result: &CallResult) -> String {
    if result.is_error { format!("Error: {}", text(result)) } else { text(result) }
}

/// The media type and data of a picture that providers take.
fn image(content: &Content) -> Option<(&str, &str)> {
    let Content::Image { data, mime_type, .. } = content else { return None };
    // A provider refuses a picture whose type is wrong, and with it every later request of that conversation.
    let kind = image_type(data).unwrap_or(mime_type);
    let is_taken = matches!(kind, "image/png" | "image/jpeg" | "image/gif" | "image/webp");
    if is_taken && !data.is_empty() && data.len() <= MAX_IMAGE_BYTES { Some((kind, data)) } else { None }
}

/// The type that a picture's first bytes show.
fn image_type(base64: &str) -> Option<&'static str> {
    let start = BASE64_STANDARD.decode(base64.get(..base64.len().min(IMAGE_HEAD))?).ok()?;
    infer::get(&start).map(|kind| kind.mime_type())
}

fn anthropic(result: &CallResult) -> Value {
    let mut blocks = Vec::new();
    for content in &result.content {
        if let Some((kind, data)) = image(content) {
            blocks.push(json!({"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}));
            continue;
        }
        let text = content.to_text();
        if !text.trim().is_empty() {
            blocks.push(json!({"type": "text", "text": text}));
        }
    }
    if blocks.is_empty() {
        blocks.push(json!({"type": "text", "text": NO_OUTPUT}));
    }
    json!({"type": "tool_result", "tool_use_id": result.id(), "content": blocks, "is_error": result.is_error})
}

fn responses(result: &CallResult) -> Value {
    let picture = |(kind, data)| json!({"type": "input_image", "image_url": format!("data:{kind};base64,{data}")});
    let mut parts: Vec<_> = result.content.iter().filter_map(image).map(picture).collect();
    if parts.is_empty() {
        return flagged_text(result).into();
    }
    parts.insert(0, json!({"type": "input_text", "text": flagged_text(result)}));
    parts.into()
}

fn gemini(result: &CallResult) -> Value {
    let key = if result.is_error { "error" } else { "output" };
    let mut response = json!({"name": result.tool(), "response": {key: text(result)}});
    if let Some(id) = result.id() {
        response["id"] = id.into();
    }
    json!({ "functionResponse": response })
}
