//! Reads a streamed chat completion.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::model::Events;
use crate::provider::lenient::{each_or_default, or_default};
use crate::provider::reply::{ReplyBuilder, StreamError, call_from_text};
use crate::{ModelEvent, Reply, Stop, Usage};

/// One event of the stream.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::provider) struct Chunk {
    #[serde(deserialize_with = "each_or_default")]
    choices: Vec<Choice>,
    /// `None` unless both counts are there.
    #[serde(deserialize_with = "or_default")]
    usage: Option<TokenCounts>,
}

#[derive(Deserialize)]
struct TokenCounts {
    prompt_tokens: u64,
    completion_tokens: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    #[serde(deserialize_with = "or_default")]
    delta: Delta,
    #[serde(deserialize_with = "or_default")]
    finish_reason: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    #[serde(deserialize_with = "or_default")]
    content: Option<String>,
    #[serde(deserialize_with = "or_default")]
    refusal: Option<String>,
    #[serde(deserialize_with = "or_default")]
    reasoning_content: Option<String>,
    #[serde(deserialize_with = "each_or_default")]
    tool_calls: Vec<CallDelta>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CallDelta {
    #[serde(deserialize_with = "or_default")]
    index: Option<u64>,
    /// Should be a string, but an id of any type tells calls apart.
    id: Value,
    #[serde(deserialize_with = "or_default")]
    function: FunctionDelta,
    /// Where Gemini's compatible endpoint puts its signature.
    extra_content: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FunctionDelta {
    #[serde(deserialize_with = "or_default")]
    name: String,
    #[serde(deserialize_with = "or_default")]
    arguments: Option<Arguments>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Arguments {
    /// More of their JSON text.
    Piece(String),
    /// Some servers send the object itself.
    Whole(Map<String, Value>),
}

/// What [`Reply::raw`] keeps under `openai`, to be sent back unchanged.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RawReply {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub(super) reasoning_content: Option<String>,
    /// One for each call, or empty if no call has any.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub(super) extra_content: Vec<Value>,
}

#[derive(Default)]
pub(in crate::provider) struct PartialReply {
    text: String,
    reasoning: Option<String>,
    calls: Vec<PartialCall>,
    stop: Option<Stop>,
    has_refusal: bool,
    usage: Usage,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: Value,
    name: String,
    arguments: String,
    extra_content: Value,
}

/// Servers send `null` or `""` for a field that an earlier delta has set.
fn is_set(field: &Value) -> bool {
    !field.is_null() && field != ""
}

impl PartialCall {
    /// Some servers give every call the index 0, or none, so a different id also means a different call.
    fn is_continued_by(&self, delta: &CallDelta) -> bool {
        let ids_differ = is_set(&self.id) && is_set(&delta.id) && self.id != delta.id;
        self.index == delta.index && !ids_differ
    }

    fn add(&mut self, delta: CallDelta) {
        if is_set(&delta.id) {
            self.id = delta.id;
        }
        if is_set(&delta.extra_content) {
            self.extra_content = delta.extra_content;
        }
        if !delta.function.name.is_empty() {
            self.name = delta.function.name;
        }
        match delta.function.arguments {
            Some(Arguments::Piece(piece)) => self.arguments.push_str(&piece),
            Some(Arguments::Whole(object)) => self.arguments = Value::Object(object).to_string(),
            None => {}
        }
    }
}

impl PartialReply {
    fn add_delta(&mut self, delta: Delta, events: Events<'_>) {
        if let Some(content) = delta.content {
            self.text.push_str(&content);
            events(ModelEvent::Text(&content));
        }
        if let Some(refusal) = delta.refusal {
            self.has_refusal |= !refusal.is_empty();
            self.text.push_str(&refusal);
            events(ModelEvent::Text(&refusal));
        }
        if let Some(reasoning) = delta.reasoning_content {
            self.reasoning.get_or_insert_default().push_str(&reasoning);
        }
        for call in delta.tool_calls {
            self.add_call_delta(call);
        }
    }

    fn add_call_delta(&mut self, delta: CallDelta) {
        if let Some(call) = self.calls.iter_mut().rfind(|call| call.is_continued_by(&delta)) {
            call.add(delta);
        } else {
            let mut call = PartialCall { index: delta.index, ..PartialCall::default() };
            call.add(delta);
            self.calls.push(call);
        }
    }

    fn raw(&self) -> Value {
        let mut raw = RawReply { reasoning_content: self.reasoning.clone(), extra_content: Vec::new() };
        if self.calls.iter().any(|call| is_set(&call.extra_content)) {
            raw.extra_content = self.calls.iter().map(|call| call.extra_content.clone()).collect();
        }
        if raw.reasoning_content.is_none() && raw.extra_content.is_empty() {
            return Value::Null;
        }
        json!({"openai": raw})
    }
}

impl ReplyBuilder for PartialReply {
    type Event = Chunk;

    fn add(&mut self, chunk: Chunk, events: Events<'_>) {
        if let Some(choice) = chunk.choices.into_iter().next() {
            self.add_delta(choice.delta, events);
            self.stop = match choice.finish_reason.as_str() {
                "" | "error" => self.stop,
                "length" => Some(Stop::Length),
                "content_filter" => Some(Stop::Declined),
                _ => self.stop.or(Some(Stop::Done)),
            };
        }
        if let Some(counts) = chunk.usage {
            self.usage = Usage { input: counts.prompt_tokens, output: counts.completion_tokens };
        }
    }

    fn finish(self) -> Result<Reply, StreamError> {
        let mut stop = self.stop.ok_or(StreamError::NoFinishReason)?;
        if self.has_refusal {
            stop = Stop::Declined;
        }
        let mut calls = Vec::new();
        for call in &self.calls {
            let id = call.id.as_str().unwrap_or_default();
            calls.push(call_from_text(id, &call.name, &call.arguments));
        }
        let raw = self.raw();
        Ok(Reply { text: self.text, calls, stop, usage: self.usage, raw })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ToolCall;
    use crate::provider::reply::build_from;

    #[test]
    fn a_null_or_mistyped_field_does_not_lose_the_rest_of_its_event() {
        let reply = build_from::<PartialReply>(&[
            json!("not an object"),
            json!({"choices": null, "usage": {"prompt_tokens": 10, "completion_tokens": 3}}),
            json!({"choices": [{"delta": {"content": "Hi", "tool_calls": null, "refusal": 0}}, null], "usage": 1}),
            json!({"choices": [{"delta": null, "finish_reason": "eos"}], "usage": {"prompt_tokens": 1}}),
        ]);
        let expected = Reply { text: "Hi".to_owned(), usage: Usage { input: 10, output: 3 }, ..Reply::default() };
        assert_eq!(reply.unwrap(), expected);
    }

    #[test]
    fn calls_with_the_same_index_are_told_apart_by_id() {
        let chunk = |call: Value| json!({"choices": [{"delta": {"tool_calls": [call]}}]});
        let reply = build_from::<PartialReply>(&[
            chunk(json!({"index": 0, "id": "a", "function": {"name": "first", "arguments": {"x": 1}}})),
            chunk(json!({"index": 0, "id": "b", "function": {"name": "second", "arguments": "{\"y\""}})),
            chunk(json!({"index": 0, "id": "", "function": {"name": "", "arguments": ":2}"}, "extra_content": [1]})),
            json!({"choices": [{"finish_reason": "tool_calls"}]}),
        ])
        .unwrap();
        let expected = [ToolCall::new("a", "first", json!({"x": 1})), ToolCall::new("b", "second", json!({"y": 2}))];
        assert_eq!(reply.calls, expected);
        assert_eq!(reply.raw, json!({"openai": {"extra_content": [null, [1]]}}));
    }
}
