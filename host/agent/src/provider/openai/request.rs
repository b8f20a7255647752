//! Writes a request for a chat completion.

use serde_json::{Value, json};
use toolbay::Dialect;

use super::reply::RawReply;
use crate::provider::lenient;
use crate::provider::request::{Post, arguments_for_history, result_messages, without_blanks};
use crate::{Message, Provider, Reply, Request};

pub(in crate::provider) fn post(provider: &Provider, request: Request<'_>) -> Post {
    let mut messages = Vec::new();
    if let Some(text) = request.system {
        messages.push(json!({"role": "system", "content": text}));
    }
    for message in request.messages {
        match message {
            Message::User { text } => messages.push(json!({"role": "user", "content": text})),
            Message::Assistant(reply) => messages.push(assistant_message(reply)),
            Message::Tool { results } => messages.extend(result_messages(Dialect::OpenAi, results)),
        }
    }
    // OpenAI's newer models refuse `max_tokens`, and many other servers ignore `max_completion_tokens`.
    let host = provider.base.host_str().unwrap_or_default();
    let is_openai = host.ends_with("openai.com") || host.ends_with("openai.azure.com");
    let max_tokens_field = if is_openai { "max_completion_tokens" } else { "max_tokens" };
    let body = without_blanks(json!({
        "model": provider.model,
        "messages": messages,
        "tools": Dialect::OpenAi.definitions(request.tools),
        "temperature": request.temperature,
        max_tokens_field: request.max_tokens,
        "stream": true,
        "stream_options": {"include_usage": true},
    }));

    let mut headers = Vec::new();
    if let Some(key) = &provider.key {
        headers.push(("authorization", format!("Bearer {key}")));
    }
    Post { path: "/chat/completions".to_owned(), query: None, headers, body }
}

/// An earlier reply, for the history.
fn assistant_message(reply: &Reply) -> Value {
    let raw: RawReply = lenient::parse(&reply.raw["openai"]);
    let mut calls = Vec::new();
    for (index, call) in reply.calls.iter().enumerate() {
        calls.push(without_blanks(json!({
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": arguments_for_history(call).to_string()},
            "extra_content": raw.extra_content.get(index),
        })));
    }
    let mut message = without_blanks(json!({
        "role": "assistant",
        "tool_calls": calls,
        "reasoning_content": raw.reasoning_content,
    }));
    // `content` is always sent, and may be `null` only beside calls.
    let has_only_calls = reply.text.is_empty() && !calls.is_empty();
    message["content"] = if has_only_calls { Value::Null } else { json!(reply.text) };
    message
}
