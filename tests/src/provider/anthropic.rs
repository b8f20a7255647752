//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Checked, Stream, Turn, halves, list, require};
use crate::Seen;

/// A content block, as it is streamed.
struct Block {
    start: Value,
    deltas: Vec<Value>,
}

/// What a thinking block's signature is bound to: the system prompt and the tools of its request.
pub(super) fn prompt(body: &Value) -> Value {
    json!([body["system"], body["tools"]])
}

pub(super) fn stream(turn: &Turn) -> Stream {
    let mut content = vec![
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 4, "cache_read_input_tokens": 6}}}),
        json!({"type": "ping"}),
    ];
    for (index, block) in blocks(turn).into_iter().enumerate() {
        content.push(json!({"type": "content_block_start", "index": index, "content_block": block.start}));
        for delta in block.deltas {
            content.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        content.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = if turn.is_cut {
        "max_tokens"
    } else if turn.calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    };
    let end = vec![
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 3}}),
        json!({"type": "message_stop"}),
    ];
    Stream { content, end }
}

fn blocks(turn: &Turn) -> Vec<Block> {
    let number = turn.number;
    let [_, redacted] = thinking_blocks(number);
    let mut blocks = vec![
        Block {
            start: json!({"type": "thinking", "thinking": "", "signature": ""}),
            deltas: deltas("signature_delta", "signature", &format!("signed-{number}")),
        },
        Block { start: redacted, deltas: Vec::new() },
        Block { start: json!({"type": "text", "text": ""}), deltas: deltas("text_delta", "text", turn.text) },
    ];
    for (index, (name, input)) in turn.calls.iter().enumerate() {
        let start = json!({"type": "tool_use", "id": format!("toolu_{number}_{index}"), "name": name, "input": {}});
        let mut deltas = deltas("input_json_delta", "partial_json", &input.to_string());
        if turn.is_cut {
            deltas.pop();
        }
        blocks.push(Block { start, deltas });
    }
    blocks
}

fn deltas(kind: &str, field: &str, text: &str) -> Vec<Value> {
    halves(text).map(|half| json!({"type": kind, field: half})).to_vec()
}

/// The blocks that reply `number` starts with, as a client must send them back.
fn thinking_blocks(number: usize) -> [Value; 2] {
    [
        json!({"type": "thinking", "thinking": "", "signature": format!("signed-{number}")}),
        json!({"type": "redacted_thinking", "data": "x"}),
    ]
}

/// `issued` has the [`prompt`] under which each earlier reply was signed.
pub(super) fn check(seen: &Seen, body: &Value, issued: &[Value]) -> Checked {
    let version = seen.header("anthropic-version").ok_or("no version")?;
    let takes_temperature = version < "2026-10-21";
    require(body["max_tokens"].is_u64() && (takes_temperature || body.get("temperature").is_none()), "bad options")?;
    require(list(&body["tools"]).iter().all(|tool| tool["input_schema"]["type"] == "object"), "bad tool")?;

    let prompt = prompt(body);
    let messages = list(&body["messages"]);
    for (index, message) in messages.iter().enumerate() {
        require(message["role"] != "system" && message["content"] != json!([]), "bad message")?;
        let blocks = list(&message["content"]);
        let nested = blocks.iter().flat_map(|block| list(&block["content"]));
        require(blocks.iter().chain(nested).all(|block| block["text"] != ""), "empty text")?;

        let next = messages.get(index + 1).map(|next| list(&next["content"])).unwrap_or_default();
        let is_answered = fields(blocks, "tool_use", "id") == fields(next, "tool_result", "tool_use_id");
        require(is_answered, "each call needs its result next")?;
        require(fields(blocks, "tool_use", "input").iter().all(|input| input.is_object()), "bad input")?;

        if let Some(number) = signed_number(blocks) {
            let is_unchanged = blocks[..2] == thinking_blocks(number) && issued[number] == prompt;
            require(is_unchanged, "the block is bound to a different conversation")?;
        } else {
            let prompt_has_changed = issued.iter().any(|earlier| *earlier != prompt);
            require(message["role"] == "user" || prompt_has_changed, "thinking blocks must be sent back")?;
        }
    }
    Ok(())
}

/// The `field` of each block of one `kind`.
fn fields<'a>(blocks: &'a [Value], kind: &str, field: &str) -> Vec<&'a Value> {
    blocks.iter().filter(|block| block["type"] == kind).map(|block| &block[field]).collect()
}

/// The number of the reply that the first thinking block came from.
fn signed_number(blocks: &[Value]) -> Option<usize> {
    let signature = fields(blocks, "thinking", "signature").first()?.as_str()?;
    signature.strip_prefix("signed-")?.parse().ok()
}
