//! Google's Gemini API.

use serde_json::{Value, json};

use super::{Checked, Stream, Turn, halves, list, require};

pub(super) fn stream(turn: &Turn) -> Stream {
    let mut parts = vec![json!({"text": "Hmm.", "thought": true})];
    parts.extend(halves(turn.text).map(|half| json!({"text": half})));
    for (index, (name, args)) in turn.calls.iter().enumerate() {
        let mut part = json!({"functionCall": {"name": name, "args": args}});
        if index == 0 {
            part["thoughtSignature"] = json!("signed");
        }
        parts.push(part);
    }
    let event = |part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    let reason = if turn.is_cut { "MAX_TOKENS" } else { "STOP" };
    let usage = json!({"promptTokenCount": 10, "candidatesTokenCount": 2, "thoughtsTokenCount": 1});
    Stream {
        content: parts.iter().map(event).collect(),
        end: vec![json!({"candidates": [{"finishReason": reason}], "usageMetadata": usage})],
    }
}

pub(super) fn check(body: &Value) -> Checked {
    let tools = list(&body["tools"][0]["functionDeclarations"]);
    require(tools.iter().all(|tool| tool["parametersJsonSchema"].is_object()), "bad tool")?;

    let contents = list(&body["contents"]);
    for (index, content) in contents.iter().enumerate() {
        let parts = list(&content["parts"]);
        let has_known_role = content["role"] == "user" || content["role"] == "model";
        require(has_known_role && !parts.is_empty() && !parts.contains(&json!({"text": ""})), "bad content")?;

        let next = contents.get(index + 1).map(|next| list(&next["parts"])).unwrap_or_default();
        let is_answered = names_and_ids(parts, "functionCall") == names_and_ids(next, "functionResponse");
        require(is_answered, "each call needs its response next")?;

        if let Some(first_call) = parts.iter().find(|part| part.get("functionCall").is_some()) {
            require(first_call["thoughtSignature"] == "signed", "missing signature")?;
        }
    }
    Ok(())
}

fn names_and_ids(parts: &[Value], kind: &str) -> Vec<Value> {
    parts.iter().filter_map(|part| part.get(kind)).map(|call| json!([call["name"], call["id"]])).collect()
}
