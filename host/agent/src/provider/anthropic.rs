//! Anthropic's Messages API.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use toolbay::Dialect;

use super::{Gather, Post, Provider, append, call_from_text, echoed_arguments, result_messages, without_blanks};
use crate::model::Events;
use crate::{Message, ModelEvent, Reply, Request, Stop, Usage};

/// The API demands a limit, and thinking counts against it.
const MAX_TOKENS: u64 = 8192;

pub(super) fn post(provider: &Provider, request: Request<'_>) -> Post {
    let mut messages = Vec::new();
    for (index, message) in request.messages.iter().enumerate() {
        match message {
            Message::User { text } => messages.push(json!({"role": "user", "content": text})),
            Message::Assistant(reply) => messages.extend(assistant(reply, index < request.outdated)),
            Message::Tool { results } => messages.extend(result_messages(Dialect::Anthropic, results)),
        }
    }
    let body = json!({
        "model": provider.model, "system": request.system, "messages": messages, "tools": Dialect::Anthropic.definitions(request.tools),
        "temperature": request.temperature, "max_tokens": request.max_tokens.unwrap_or(MAX_TOKENS), "stream": true,
    });
    // The current version of the API refuses a temperature.
    let version = if request.temperature.is_some() { "2023-06-01" } else { "2026-10-21" };
    let headers = provider
        .key
        .iter()
        .map(|key| ("x-api-key", key.clone()))
        .chain([("anthropic-version", version.to_owned())])
        .collect();
    Post { path: "/messages".to_owned(), query: None, headers, body: without_blanks(body) }
}

/// A thinking block is signed for the tools and the system prompt that it saw. Once those change,
/// it is refused, so all from before the change are left out. An empty message is refused too.
fn assistant(reply: &Reply, is_outdated: bool) -> Option<Value> {
    let mut blocks = reply.raw["anthropic"].as_array().cloned().unwrap_or_else(|| {
        let calls = reply
            .calls
            .iter()
            .map(|call| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": echoed_arguments(call)}));
        std::iter::once(json!({"type": "text", "text": reply.text})).chain(calls).collect()
    });
    blocks.retain(|block| match block["type"].as_str() {
        Some("thinking") => !is_outdated && block["signature"].as_str().is_some_and(|signature| !signature.is_empty()),
        Some("redacted_thinking") => !is_outdated,
        Some("text") => block["text"].as_str().is_some_and(|text| !text.trim().is_empty()),
        _ => true,
    });
    (!blocks.is_empty()).then(|| json!({"role": "assistant", "content": blocks}))
}

#[derive(Default)]
pub(super) struct Stream {
    /// By index, each with the text of its input so far.
    blocks: BTreeMap<u64, (Value, Value)>,
    stop: Stop,
    is_whole: bool,
    usage: Usage,
}

impl Gather for Stream {
    fn take(&mut self, event: &Value, events: Events<'_>) {
        let (index, delta) = (event["index"].as_u64().unwrap_or_default(), &event["delta"]);
        match (event["type"].as_str().unwrap_or_default(), self.blocks.get_mut(&index)) {
            ("content_block_start", _) if event["content_block"].is_object() => {
                self.blocks.insert(index, (event["content_block"].clone(), Value::Null));
            }
            ("content_block_delta", Some((block, input))) => {
                for field in ["text", "thinking", "signature"].into_iter().filter(|field| delta[field].is_string()) {
                    append(&mut block[field], &delta[field]);
                }
                append(input, &delta["partial_json"]);
                delta["text"].as_str().into_iter().for_each(|piece| events(ModelEvent::Text(piece)));
            }
            ("message_delta", _) => match delta["stop_reason"].as_str() {
                Some("max_tokens" | "model_context_window_exceeded") => self.stop = Stop::Length,
                Some("refusal") => self.stop = Stop::Declined,
                _ => {}
            },
            ("message_stop", _) => self.is_whole = true,
            _ => {}
        }
        let usage = event.get("usage").unwrap_or(&event["message"]["usage"]);
        let read = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]
            .map(|count| usage[count].as_u64().unwrap_or(0));
        self.usage.input = self.usage.input.max(read.into_iter().fold(0, u64::saturating_add));
        self.usage.output = usage["output_tokens"].as_u64().unwrap_or(self.usage.output);
    }

    fn finish(self) -> Result<Reply, String> {
        if !self.is_whole {
            return Err("the stream ended before `message_stop`".to_owned());
        }
        let (mut reply, mut blocks) = (Reply { stop: self.stop, usage: self.usage, ..Reply::default() }, Vec::new());
        for (mut block, input) in self.blocks.into_values() {
            reply.text.push_str(block["text"].as_str().unwrap_or_default());
            if block["type"] == "tool_use" {
                let text = input
                    .as_str()
                    .filter(|text| !text.is_empty())
                    .map_or_else(|| block["input"].to_string(), str::to_owned);
                let call = call_from_text(&block["id"], &block["name"], &text);
                (block["id"], block["input"]) = (call.id.clone().into(), echoed_arguments(&call));
                reply.calls.push(call);
            }
            blocks.push(block);
        }
        Ok(Reply { raw: json!({ "anthropic": blocks }), ..reply })
    }
}
