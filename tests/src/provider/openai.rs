//! OpenAI's Chat Completions API.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::{Checked, Stream, Turn, halves, list, require};

pub(super) fn stream(turn: &Turn) -> Stream {
    let mut deltas = halves(turn.text).map(|half| json!({"content": half})).to_vec();
    // The halves of parallel calls are interleaved.
    for half in 0..2 {
        for (index, (name, arguments)) in turn.calls.iter().enumerate() {
            let mut call = json!({"index": index, "function": {"arguments": halves(&arguments.to_string())[half]}});
            if half == 0 {
                call["id"] = json!(format!("call_{}_{index}", turn.number));
                call["function"]["name"] = json!(name);
                call["extra_content"] = json!({"google": {"thought_signature": "signed"}});
            }
            deltas.push(json!({"tool_calls": [call]}));
        }
    }
    let reason = if turn.is_cut {
        "length"
    } else if turn.calls.is_empty() {
        "stop"
    } else {
        "tool_calls"
    };
    Stream {
        content: deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]})).collect(),
        end: vec![
            json!({"choices": [{"delta": {}, "finish_reason": reason}]}),
            json!({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 3}}),
        ],
    }
}

pub(super) fn check(body: &Value) -> Checked {
    require(body["stream"] == true && body["tools"] != json!([]), "stream, and send no empty tools")?;
    for tool in list(&body["tools"]) {
        require(tool["type"] == "function" && tool["function"]["parameters"]["type"] == "object", "bad tool")?;
    }
    let mut unanswered = VecDeque::new();
    for message in list(&body["messages"]) {
        let due = unanswered.pop_front();
        let is_result = message["role"] == "tool";
        require(due == message.get("tool_call_id") && due.is_some() == is_result, "each call needs its result next")?;

        let calls = list(&message["tool_calls"]);
        require(message["content"].is_string() || !calls.is_empty(), "content must be text")?;
        for call in calls {
            let arguments = call["function"]["arguments"].as_str();
            require(arguments.is_some_and(|text| serde_json::from_str::<Value>(text).is_ok()), "bad arguments")?;
            require(call["extra_content"]["google"]["thought_signature"] == "signed", "missing signature")?;
            unanswered.push_back(&call["id"]);
        }
    }
    require(unanswered.is_empty(), "a call has no result")
}
