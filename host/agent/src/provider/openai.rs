//! OpenAI's chat completions, and the many servers that imitate them.

use serde_json::{Value, json};
use toolbay::Dialect;

use super::{Gather, Post, Provider, append, call_from_text, echoed_arguments, result_messages, without_blanks};
use crate::model::Events;
use crate::{Message, ModelEvent, Reply, Request, Stop, Usage};

pub(super) fn post(provider: &Provider, request: Request<'_>) -> Post {
    let mut messages: Vec<_> = request.system.iter().map(|text| json!({"role": "system", "content": text})).collect();
    for message in request.messages {
        match message {
            Message::User { text } => messages.push(json!({"role": "user", "content": text})),
            Message::Assistant(reply) => messages.push(assistant(reply)),
            Message::Tool { results } => messages.extend(result_messages(Dialect::OpenAi, results)),
        }
    }
    // OpenAI's newer models refuse the old name, and many other servers ignore the new one.
    let is_openai =
        provider.base.host_str().is_some_and(|host| host.ends_with("openai.com") || host.ends_with("openai.azure.com"));
    let limit = if is_openai { "max_completion_tokens" } else { "max_tokens" };
    let body = json!({
        "model": provider.model, "messages": messages, "tools": Dialect::OpenAi.definitions(request.tools),
        "temperature": request.temperature, limit: request.max_tokens, "stream": true, "stream_options": {"include_usage": true},
    });
    let headers = provider.key.iter().map(|key| ("authorization", format!("Bearer {key}"))).collect();
    Post { path: "/chat/completions".to_owned(), query: None, headers, body: without_blanks(body) }
}

fn assistant(reply: &Reply) -> Value {
    let kept = &reply.raw["openai"];
    let calls = reply.calls.iter().enumerate().map(|(index, call)| {
        let function = json!({"name": call.name, "arguments": echoed_arguments(call).to_string()});
        without_blanks(json!({"id": call.id, "type": "function", "function": function, "extra_content": kept["extra_content"][index]}))
    });
    let calls: Vec<_> = calls.collect();
    let content = (!reply.text.is_empty() || calls.is_empty()).then_some(&reply.text);
    let mut message = without_blanks(
        json!({"role": "assistant", "tool_calls": calls, "reasoning_content": kept["reasoning_content"]}),
    );
    message["content"] = json!(content);
    message
}

#[derive(Default)]
pub(super) struct Stream {
    text: String,
    reasoning: Value,
    calls: Vec<Partial>,
    stop: Option<Stop>,
    declined: bool,
    usage: Usage,
}

#[derive(Default)]
struct Partial {
    index: Option<u64>,
    id: Value,
    name: Value,
    arguments: Value,
    /// Where Gemini's compatible endpoint puts its signature.
    extra: Value,
}

impl Stream {
    fn take_call(&mut self, delta: &Value) {
        let filled = |value: &Value| Some(value.clone()).filter(|value| !value.is_null() && value != "");
        let (index, id, function) = (delta["index"].as_u64(), filled(&delta["id"]), &delta["function"]);
        // Some servers give every call the index 0, or none, and tell them apart by id.
        let is_same =
            |call: &Partial| call.index == index && id.as_ref().is_none_or(|id| call.id.is_null() || call.id == *id);
        let at = self.calls.iter().rposition(is_same).unwrap_or(self.calls.len());
        self.calls.resize_with(self.calls.len().max(at + 1), || Partial { index, ..Partial::default() });
        let call = &mut self.calls[at];
        call.id = id.unwrap_or(call.id.take());
        call.name = filled(&function["name"]).unwrap_or(call.name.take());
        call.extra = filled(&delta["extra_content"]).unwrap_or(call.extra.take());
        match &function["arguments"] {
            whole @ Value::Object(_) => call.arguments = whole.to_string().into(),
            piece => append(&mut call.arguments, piece),
        }
    }
}

impl Gather for Stream {
    fn take(&mut self, event: &Value, events: Events<'_>) {
        let (choice, usage) = (&event["choices"][0], &event["usage"]);
        let delta = &choice["delta"];
        for piece in [&delta["content"], &delta["refusal"]].into_iter().filter_map(Value::as_str) {
            self.text.push_str(piece);
            events(ModelEvent::Text(piece));
        }
        self.declined |= delta["refusal"].as_str().is_some_and(|text| !text.is_empty());
        append(&mut self.reasoning, &delta["reasoning_content"]);
        delta["tool_calls"].as_array().into_iter().flatten().for_each(|call| self.take_call(call));
        self.stop = match choice["finish_reason"].as_str() {
            None | Some("" | "error") => self.stop,
            Some("length") => Some(Stop::Length),
            Some("content_filter") => Some(Stop::Declined),
            Some(_) => self.stop.or(Some(Stop::Done)),
        };
        if let (Some(input), Some(output)) = (usage["prompt_tokens"].as_u64(), usage["completion_tokens"].as_u64()) {
            self.usage = Usage { input, output };
        }
    }

    fn finish(self) -> Result<Reply, String> {
        let stop = self.stop.ok_or("the stream ended without a finish reason")?;
        let calls = self
            .calls
            .iter()
            .map(|call| call_from_text(&call.id, &call.name, call.arguments.as_str().unwrap_or_default()))
            .collect();
        let extras = self
            .calls
            .iter()
            .any(|call| !call.extra.is_null())
            .then(|| self.calls.iter().map(|call| &call.extra).collect::<Vec<_>>());
        let kept = without_blanks(json!({"reasoning_content": self.reasoning, "extra_content": extras}));
        let raw = if kept == json!({}) { Value::Null } else { json!({ "openai": kept }) };
        Ok(Reply {
            text: self.text,
            calls,
            stop: if self.declined { Stop::Declined } else { stop },
            usage: self.usage,
            raw,
        })
    }
}
