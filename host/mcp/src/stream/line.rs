//! One line as a message, or else the refusal to answer it with.

use std::io;

use rmcp::model::{ClientJsonRpcMessage, ErrorCode, JsonRpcMessage, RequestId};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use super::{BUFFER, LONGEST_LINE};
use crate::incoming::{Head, refusal, tool_call};

/// `None` for what needs no answer: an empty line, or a notification that is not valid.
pub(super) fn parse(line: &[u8]) -> Result<Option<ClientJsonRpcMessage>, Vec<u8>> {
    if let Some(call) = tool_call(line) {
        return Ok(Some(call));
    } else if line.trim_ascii().is_empty() {
        return Ok(None);
    }
    let head = Head::of(line).map_err(|error| match error.is_data() {
        true => refusal(
            find_id(line).as_ref(),
            ErrorCode::INVALID_REQUEST,
            "Send one JSON-RPC message a line, as an object; batches are not supported.",
        ),
        false => refusal(find_id(line).as_ref(), ErrorCode::PARSE_ERROR, &format!("The line is not JSON: {error}")),
    })?;
    let invalid = |why: &str| refusal(head.id.as_ref(), ErrorCode::INVALID_REQUEST, why);
    let is_request = head.id.is_some() && head.method.is_some();
    match serde_json::from_slice(head.wrap(line).as_deref().unwrap_or(line)) {
        Ok(message) if is_request == matches!(message, JsonRpcMessage::Request(_)) => Ok(Some(message)),
        _ if head.id.is_none() && head.method.is_some() => Ok(None),
        Ok(_) => Err(invalid("The message is not a valid request.")),
        Err(error) => Err(invalid(&format!("The message is not valid: {error}"))),
    }
}

/// Reads to the end of a line that is too long, and returns its refusal.
pub(super) async fn skip_long(
    input: &mut BufReader<impl AsyncRead + Unpin>,
    line: &mut Vec<u8>,
) -> io::Result<Vec<u8>> {
    let id = find_id(line);
    while !line.ends_with(b"\n") {
        line.drain(..line.len().saturating_sub(256));
        if (&mut *input).take(BUFFER as u64).read_until(b'\n', line).await? == 0 {
            break;
        }
    }
    // Some clients write the id last.
    let last_member =
        || line.iter().rposition(|byte| *byte == b',').and_then(|comma| find_id(&[b"{", &line[comma + 1..]].concat()));
    let why = format!("The message is longer than the limit of {} MiB; send less.", LONGEST_LINE >> 20);
    Ok(refusal(id.or_else(last_member).as_ref(), ErrorCode::INVALID_REQUEST, &why))
}

/// The id among the members that come before a message breaks off.
fn find_id(message: &[u8]) -> Option<RequestId> {
    struct Seek<'a>(&'a mut Option<RequestId>);

    impl<'de> serde::de::Visitor<'de> for Seek<'_> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<M: serde::de::MapAccess<'de>>(self, mut members: M) -> Result<(), M::Error> {
            while members.next_key::<String>()?.is_some_and(|key| key != "id") {
                members.next_value::<serde::de::IgnoredAny>()?;
            }
            *self.0 = RequestId::deserialize(members.next_value::<serde_json::Value>()?).ok();
            Ok(())
        }
    }

    let mut id = None;
    let _ = serde::Deserializer::deserialize_map(&mut serde_json::Deserializer::from_slice(message), Seek(&mut id));
    id
}
