//! Google's Gemini API.

use serde_json::{Value, json};
use toolbay::Dialect;

use super::{Gather, MADE_UP, Post, Provider, call_from_text, echoed_arguments, result_messages, without_blanks};
use crate::model::Events;
use crate::{Error, Message, ModelEvent, Reply, Request, Stop, Usage};

const MOST_TOOLS: usize = 512;

pub(super) fn post(provider: &Provider, request: Request<'_>) -> Result<Post, Error> {
    if request.tools.len() > MOST_TOOLS {
        let count = request.tools.len();
        return Err(Error::Setup(format!(
            "Gemini takes {MOST_TOOLS} tools, and there are {count}; narrow them with `include` in the settings"
        )));
    }
    let mut contents = Vec::new();
    for message in request.messages {
        match message {
            Message::User { text } => contents.push(json!({"role": "user", "parts": [{"text": text}]})),
            Message::Assistant(reply) => contents.extend(model_turn(reply)),
            Message::Tool { results } => {
                contents.extend(result_messages(Dialect::Gemini, results).into_iter().map(without_made_up_ids))
            }
        }
    }
    let body = json!({
        "systemInstruction": request.system.map(|text| json!({"parts": [{"text": text}]})),
        "contents": contents,
        "tools": Dialect::Gemini.definitions(request.tools),
        "generationConfig": without_blanks(json!({"temperature": request.temperature, "maxOutputTokens": request.max_tokens})),
    });
    let headers = provider.key.iter().map(|key| ("x-goog-api-key", key.clone())).collect();
    Ok(Post {
        path: format!("/models/{}:streamGenerateContent", provider.model),
        query: Some(("alt", "sse")),
        headers,
        body: without_blanks(body),
    })
}

fn model_turn(reply: &Reply) -> Option<Value> {
    let mut parts = reply.raw["gemini"].as_array().cloned().unwrap_or_else(|| {
        let calls = reply
            .calls
            .iter()
            .map(|call| json!({"functionCall": {"id": call.id, "name": call.name, "args": echoed_arguments(call)}}));
        std::iter::once(json!({"text": reply.text})).chain(calls).collect()
    });
    // An empty text stays if it carries a signature.
    parts.retain(|part| *part != json!({"text": ""}));
    (!parts.is_empty()).then(|| json!({"role": "model", "parts": parts}))
}

/// A call that came without an id is answered without one.
fn without_made_up_ids(mut message: Value) -> Value {
    for response in message["parts"]
        .as_array_mut()
        .into_iter()
        .flatten()
        .filter_map(|part| part["functionResponse"].as_object_mut())
    {
        response.retain(|key, value| key != "id" || !value.as_str().is_some_and(|id| id.starts_with(MADE_UP)));
    }
    message
}

#[derive(Default)]
pub(super) struct Stream {
    /// Each as it came: a signature belongs to its own part, so parts are never joined.
    parts: Vec<Value>,
    reply: Reply,
    finish_reason: Option<String>,
}

impl Gather for Stream {
    fn take(&mut self, event: &Value, events: Events<'_>) {
        let (candidate, usage) = (&event["candidates"][0], &event["usageMetadata"]);
        for part in candidate["content"]["parts"].as_array().into_iter().flatten() {
            if let Some(piece) = part["text"].as_str().filter(|_| part["thought"] != true) {
                self.reply.text.push_str(piece);
                events(ModelEvent::Text(piece));
            }
            if let Some(call) = part.get("functionCall") {
                self.reply.calls.push(call_from_text(
                    &call["id"],
                    &call["name"],
                    &call.get("args").map(Value::to_string).unwrap_or_default(),
                ));
            }
            self.parts.push(part.clone());
        }
        let reason = candidate["finishReason"].as_str().or(event["promptFeedback"]["blockReason"].as_str());
        self.finish_reason = reason.map(str::to_owned).or(self.finish_reason.take());
        let count = |name: &str| usage[name].as_u64().unwrap_or(0);
        if count("promptTokenCount") > 0 {
            self.reply.usage = Usage {
                input: count("promptTokenCount"),
                output: count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount")),
            };
        }
    }

    fn finish(self) -> Result<Reply, String> {
        let stop = match self.finish_reason.as_deref().ok_or("the stream ended without a finish reason")? {
            "STOP" => Stop::Done,
            "MAX_TOKENS" => Stop::Length,
            "SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "IMAGE_SAFETY" => Stop::Declined,
            other => return Err(format!("Gemini ended it with {other}")),
        };
        Ok(Reply { stop, raw: json!({"gemini": self.parts}), ..self.reply })
    }
}
