//! A provider's tool calls as [`Call`]s, and [`CallResult`]s as its messages.

use serde_json::{Value, json};
use toolbay_abi::Content;

use crate::{Arguments, Call, CallResult, Dialect};

/// Some providers refuse an empty text.
const NO_OUTPUT: &str = "(no output)";

impl Dialect {
    /// The tool calls in a model's reply, in order. It takes the whole response, the message in
    /// it, a list of its blocks, or one call.
    pub fn calls(self, reply: &Value) -> Vec<Call> {
        if let Value::Array(items) = reply {
            return items.iter().flat_map(|item| self.calls(item)).collect();
        }
        let (inner, call): (&[&str], _) = match self {
            Self::Mcp => (&["/params"], Some((reply, None, "arguments"))),
            Self::Anthropic => {
                (&["/content"], (reply["type"] == "tool_use").then(|| (reply, reply.get("id"), "input")))
            }
            Self::OpenAi | Self::OpenAiStrict => {
                (&["/choices/0/message", "/tool_calls"], Some((&reply["function"], reply.get("id"), "arguments")))
            }
            Self::OpenAiResponses => {
                (&["/output"], (reply["type"] == "function_call").then(|| (reply, reply.get("call_id"), "arguments")))
            }
            Self::Gemini => {
                let call = reply.get("functionCall").or(reply.get("function_call"));
                (&["/candidates/0/content", "/parts"], call.map(|call| (call, call.get("id"), "args")))
            }
        };
        if let Some(inner) = inner.iter().find_map(|pointer| reply.pointer(pointer)) {
            return self.calls(inner);
        }
        let call = call.and_then(|(call, id, key)| {
            let arguments = match (self, &call[key]) {
                (Self::OpenAi | Self::OpenAiStrict | Self::OpenAiResponses, Value::String(text)) => {
                    Arguments::from(text.as_str())
                }
                (_, value) => value.clone().into(),
            };
            let call = Call::new(call["name"].as_str()?, arguments).dialect(self);
            Some(id.and_then(Value::as_str).into_iter().fold(call, Call::id))
        });
        call.into_iter().collect()
    }

    /// What to append to the conversation after the reply that made the calls. For MCP, each result.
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

fn text(result: &CallResult) -> String {
    Some(result.to_text()).filter(|text| !text.trim().is_empty()).unwrap_or_else(|| NO_OUTPUT.to_owned())
}

/// OpenAI has no flag for an error, so the text must say it.
fn flagged_text(result: &CallResult) -> String {
    if result.is_error { format!("Error: {}", text(result)) } else { text(result) }
}

/// The media type and data of a picture that providers take.
fn image(content: &Content) -> Option<(&str, &str)> {
    let Content::Image { data, mime_type, .. } = content else { return None };
    matches!(mime_type.as_str(), "image/png" | "image/jpeg" | "image/gif" | "image/webp").then_some((mime_type, data))
}

fn anthropic(result: &CallResult) -> Value {
    let block = |content: &Content| match image(content) {
        Some((kind, data)) => {
            Some(json!({"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}))
        }
        None => Some(content.to_text())
            .filter(|text| !text.trim().is_empty())
            .map(|text| json!({"type": "text", "text": text})),
    };
    let mut blocks: Vec<_> = result.content.iter().filter_map(block).collect();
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
