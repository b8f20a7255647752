//! A scripted stand-in for the paid providers. It refuses whatever their documented rules refuse.

use std::collections::VecDeque;

use serde_json::{Value, json};

use crate::{Reply, Seen, Web};

pub const KEY: &str = "sk-test-key";
pub const PROVIDERS: [&str; 3] = ["openai", "anthropic", "gemini"];

/// What the model does next.
#[derive(Clone)]
pub enum Step {
    Say(&'static str),
    Call(Vec<(&'static str, Value)>),
    /// The same, stopped by the token limit.
    Cut(Box<Step>),
    /// The same, without the end of its stream.
    Break(Box<Step>),
    Fail(u16, Vec<(&'static str, &'static str)>),
}

/// Serves the model `m` in all three formats.
pub fn start(script: impl IntoIterator<Item = Step>) -> Web {
    let (mut script, mut issued): (VecDeque<_>, _) = (script.into_iter().collect(), Vec::new());
    Web::start(move |seen| {
        let error = |status, message: &str| Reply::new(status, json!({"error": {"message": message}}));
        let (body, bearer) =
            (seen.json(), seen.header("authorization").and_then(|value| value.strip_prefix("Bearer ")));
        let (key, checked, write): (_, _, Write) = match seen.path.as_str() {
            "/v1/chat/completions" if body["model"] == "m" => (bearer, check_openai(&body), openai),
            "/v1/messages" if body["model"] == "m" => {
                (seen.header("x-api-key"), check_anthropic(seen, &body, &issued), anthropic)
            }
            "/v1beta/models/m:streamGenerateContent?alt=sse" => {
                (seen.header("x-goog-api-key"), check_gemini(&body), gemini)
            }
            _ => return error(404, "No such model."),
        };
        match (key, checked, script.pop_front()) {
            (key, ..) if key != Some(KEY) => error(401, &format!("Incorrect key: {key:?}")),
            (_, Err(rule), _) => error(400, rule),
            (.., None) => error(400, "one request too many"),
            (.., Some(Step::Fail(status, headers))) => {
                headers.iter().fold(error(status, "Scripted."), |reply, (name, value)| reply.header(name, value))
            }
            (.., Some(step)) => {
                issued.push(json!([body["system"], body["tools"]]));
                let (step, is_cut, kept) = match step {
                    Step::Cut(step) => (*step, true, 0),
                    Step::Break(step) => (*step, false, 1),
                    step => (step, false, 0),
                };
                let (text, calls) = match step {
                    Step::Call(calls) => ("", calls),
                    Step::Say(text) => (text, Vec::new()),
                    _ => unreachable!(),
                };
                let stream = write(issued.len() - 1, text, &calls, is_cut)[..2 - kept].concat();
                Reply::new(200, stream.iter().map(|event| format!("data: {event}\r\n\r\n")).collect::<String>())
                    .header("content-type", "text/event-stream")
            }
        }
    })
}

/// The events of reply number `n`: its content, and its end.
type Write = fn(usize, &str, &[(&str, Value)], bool) -> [Vec<Value>; 2];

fn rule(holds: bool, rule: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(rule) }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn openai(n: usize, text: &str, calls: &[(&str, Value)], is_cut: bool) -> [Vec<Value>; 2] {
    let mut deltas = halves(text).map(|half| json!({"content": half})).to_vec();
    // The halves of parallel calls are interleaved.
    for half in 0..2 {
        deltas.extend(calls.iter().enumerate().map(|(index, (name, arguments))| {
            let mut call = json!({"index": index, "function": {"arguments": halves(&arguments.to_string())[half]}});
            if half == 0 {
                (call["id"], call["function"]["name"]) = (json!(format!("call_{n}_{index}")), json!(name));
                call["extra_content"] = json!({"google": {"thought_signature": "signed"}});
            }
            json!({"tool_calls": [call]})
        }));
    }
    let reason = if is_cut {
        "length"
    } else if calls.is_empty() {
        "stop"
    } else {
        "tool_calls"
    };
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 3}});
    [
        deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]})).collect(),
        vec![json!({"choices": [{"delta": {}, "finish_reason": reason}]}), usage],
    ]
}

fn check_openai(body: &Value) -> Result<(), &'static str> {
    rule(body["stream"] == true && body["tools"] != json!([]), "stream, and send no empty tools")?;
    rule(
        list(&body["tools"])
            .iter()
            .all(|tool| tool["type"] == "function" && tool["function"]["parameters"]["type"] == "object"),
        "bad tool",
    )?;
    let mut owed = VecDeque::new();
    for message in list(&body["messages"]) {
        let due = owed.pop_front();
        rule(
            due == message.get("tool_call_id") && due.is_some() == (message["role"] == "tool"),
            "each call needs its result next",
        )?;
        rule(message["content"].is_string() || !list(&message["tool_calls"]).is_empty(), "content must be text")?;
        for call in list(&message["tool_calls"]) {
            rule(
                call["function"]["arguments"].as_str().is_some_and(|text| serde_json::from_str::<Value>(text).is_ok()),
                "bad arguments",
            )?;
            rule(call["extra_content"]["google"]["thought_signature"] == "signed", "missing signature")?;
            owed.push_back(&call["id"]);
        }
    }
    rule(owed.is_empty(), "a call has no result")
}

fn thinking(n: usize) -> [Value; 2] {
    [
        json!({"type": "thinking", "thinking": "", "signature": format!("signed-{n}")}),
        json!({"type": "redacted_thinking", "data": "x"}),
    ]
}

fn anthropic(n: usize, text: &str, calls: &[(&str, Value)], is_cut: bool) -> [Vec<Value>; 2] {
    let deltas =
        |kind: &str, field: &str, text: &str| halves(text).map(|half| json!({"type": kind, field: half})).to_vec();
    let mut blocks = vec![
        (
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            deltas("signature_delta", "signature", &format!("signed-{n}")),
        ),
        (thinking(n)[1].clone(), Vec::new()),
        (json!({"type": "text", "text": ""}), deltas("text_delta", "text", text)),
    ];
    for (index, (name, input)) in calls.iter().enumerate() {
        let block = json!({"type": "tool_use", "id": format!("toolu_{n}_{index}"), "name": name, "input": {}});
        blocks.push((
            block,
            deltas("input_json_delta", "partial_json", &input.to_string())[..2 - usize::from(is_cut)].to_vec(),
        ));
    }
    let mut events = vec![
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 4, "cache_read_input_tokens": 6}}}),
        json!({"type": "ping"}),
    ];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = if is_cut {
        "max_tokens"
    } else if calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    };
    [
        events,
        vec![
            json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 3}}),
            json!({"type": "message_stop"}),
        ],
    ]
}

/// `issued` has the system prompt and the tools under which each reply was signed.
fn check_anthropic(seen: &Seen, body: &Value, issued: &[Value]) -> Result<(), &'static str> {
    let version = seen.header("anthropic-version").ok_or("no version")?;
    rule(body["max_tokens"].is_u64() && (version < "2026-10-21" || body.get("temperature").is_none()), "bad options")?;
    rule(list(&body["tools"]).iter().all(|tool| tool["input_schema"]["type"] == "object"), "bad tool")?;
    let (messages, now) = (list(&body["messages"]), json!([body["system"], body["tools"]]));
    for (index, message) in messages.iter().enumerate() {
        let blocks = list(&message["content"]);
        rule(message["role"] != "system" && message["content"] != json!([]), "bad message")?;
        rule(
            blocks
                .iter()
                .chain(blocks.iter().flat_map(|block| list(&block["content"])))
                .all(|block| block["text"] != ""),
            "empty text",
        )?;
        let field = |blocks: &[Value], kind: &str, field: &str| {
            blocks.iter().filter(|block| block["type"] == kind).map(|block| block[field].clone()).collect::<Vec<_>>()
        };
        let next = messages.get(index + 1).map_or(&[][..], |next| list(&next["content"]));
        rule(
            field(blocks, "tool_use", "id") == field(next, "tool_result", "tool_use_id"),
            "each call needs its result next",
        )?;
        rule(field(blocks, "tool_use", "input").iter().all(Value::is_object), "bad input")?;
        let signed = field(blocks, "thinking", "signature")
            .first()
            .and_then(|signature| signature.as_str()?.strip_prefix("signed-")?.parse().ok());
        match signed {
            Some(n) => {
                rule(blocks[..2] == thinking(n) && issued[n] == now, "the block is bound to a different conversation")?
            }
            None => rule(
                message["role"] == "user" || issued.iter().any(|then| *then != now),
                "thinking blocks must be sent back",
            )?,
        }
    }
    Ok(())
}

fn gemini(_: usize, text: &str, calls: &[(&str, Value)], is_cut: bool) -> [Vec<Value>; 2] {
    let mut parts = vec![json!({"text": "Hmm.", "thought": true})];
    parts.extend(halves(text).map(|half| json!({"text": half})));
    parts.extend(calls.iter().map(|(name, args)| json!({"functionCall": {"name": name, "args": args}})));
    parts.get_mut(3).into_iter().for_each(|first| first["thoughtSignature"] = json!("signed"));
    let usage = json!({"promptTokenCount": 10, "candidatesTokenCount": 2, "thoughtsTokenCount": 1});
    let end =
        json!({"candidates": [{"finishReason": if is_cut { "MAX_TOKENS" } else { "STOP" }}], "usageMetadata": usage});
    [
        parts.iter().map(|part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]})).collect(),
        vec![end],
    ]
}

fn check_gemini(body: &Value) -> Result<(), &'static str> {
    rule(
        list(&body["tools"][0]["functionDeclarations"]).iter().all(|tool| tool["parametersJsonSchema"].is_object()),
        "bad tool",
    )?;
    let contents = list(&body["contents"]);
    for (index, content) in contents.iter().enumerate() {
        let parts = list(&content["parts"]);
        rule(
            (content["role"] == "user" || content["role"] == "model")
                && !parts.is_empty()
                && !parts.contains(&json!({"text": ""})),
            "bad content",
        )?;
        let named = |parts: &[Value], kind: &str| {
            parts
                .iter()
                .filter_map(|part| part.get(kind))
                .map(|call| json!([call["name"], call["id"]]))
                .collect::<Vec<_>>()
        };
        let next = contents.get(index + 1).map_or(&[][..], |next| list(&next["parts"]));
        rule(named(parts, "functionCall") == named(next, "functionResponse"), "each call needs its response next")?;
        rule(
            parts
                .iter()
                .find(|part| part.get("functionCall").is_some())
                .is_none_or(|first| first["thoughtSignature"] == "signed"),
            "missing signature",
        )?;
    }
    Ok(())
}
