//! Parses one line into a message, or into the error that answers it.

use std::io;

use rmcp::model::{ClientJsonRpcMessage, ErrorCode, GetExtensions, JsonRpcMessage, RequestId};
use serde::Deserializer;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use super::{BUFFER_BYTES, MAX_LINE_BYTES};
use crate::protocol::error_reply::ErrorReply;
use crate::protocol::incoming::{ArgumentsText, Head, replace_part, request_id};

/// How much of the end of an overlong line is kept, in order to find an id there.
const TAIL_BYTES: usize = 256;

/// `None` for what needs no answer: an empty line, or a notification that is not valid.
pub(super) fn parse(line: &[u8]) -> Result<Option<ClientJsonRpcMessage>, ErrorReply> {
    if line.trim_ascii().is_empty() {
        return Ok(None);
    }
    let head = Head::parse(line).map_err(|error| not_a_message(line, &error))?;
    let Some(arguments) = head.arguments() else { return parse_prepared(&head, &head.prepare(line.into())?) };
    let mut message = parse_prepared(&head, &head.prepare(replace_part(line, arguments, "{}").into())?)?;
    if let Some(JsonRpcMessage::Request(sent)) = &mut message {
        sent.request.extensions_mut().insert(ArgumentsText::new(arguments));
    }
    Ok(message)
}

fn parse_prepared(head: &Head<'_>, line: &[u8]) -> Result<Option<ClientJsonRpcMessage>, ErrorReply> {
    let is_request = head.method.is_some() && head.id.is_some();
    let is_notification = head.method.is_some() && head.id.is_none();
    let invalid = |why: &str| ErrorReply::new(head.id.as_ref(), ErrorCode::INVALID_REQUEST, why);
    match serde_json::from_slice(line) {
        // rmcp may read a malformed request as another kind of message, which would get no answer.
        Ok(message) if is_request == matches!(message, JsonRpcMessage::Request(_)) => Ok(Some(message)),
        _ if is_notification => Ok(None),
        Ok(_) => Err(invalid("The message is not a valid request.")),
        Err(error) => Err(invalid(&format!("The message is not valid: {error}"))),
    }
}

/// The answer to a line that is not JSON, or is JSON of another shape than a message.
fn not_a_message(line: &[u8], error: &serde_json::Error) -> ErrorReply {
    let id = find_id(line);
    if error.is_data() {
        let why = "Send one JSON-RPC message a line, as an object.";
        ErrorReply::new(id.as_ref(), ErrorCode::INVALID_REQUEST, why)
    } else {
        ErrorReply::new(id.as_ref(), ErrorCode::PARSE_ERROR, &format!("The line is not JSON: {error}"))
    }
}

/// Reads past the rest of a line that is too long, and returns its answer. `line` holds its beginning.
pub(super) async fn skip_too_long(
    input: &mut BufReader<impl AsyncRead + Unpin>,
    line: &mut Vec<u8>,
) -> io::Result<ErrorReply> {
    let id_at_start = find_id(line);
    while !line.ends_with(b"\n") {
        line.drain(..line.len().saturating_sub(TAIL_BYTES));
        if (&mut *input).take(BUFFER_BYTES as u64).read_until(b'\n', line).await? == 0 {
            break;
        }
    }
    let id = id_at_start.or_else(|| find_id_at_end(line));
    let why = format!("The message is longer than the limit of {} MiB; send less.", MAX_LINE_BYTES >> 20);
    Ok(ErrorReply::new(id.as_ref(), ErrorCode::INVALID_REQUEST, &why))
}

/// The id, if it is the last member in the `tail` of a message. Some clients write it there.
fn find_id_at_end(tail: &[u8]) -> Option<RequestId> {
    let comma = tail.iter().rposition(|byte| *byte == b',')?;
    let last_member = &tail[comma + 1..];
    find_id(&[b"{", last_member].concat())
}

/// The id of a message that may be cut off or malformed after it.
fn find_id(message: &[u8]) -> Option<RequestId> {
    /// Stores the id as soon as it is read, because parsing as a whole may then fail.
    struct IdVisitor<'a> {
        id: &'a mut Option<RequestId>,
    }

    impl<'de> serde::de::Visitor<'de> for IdVisitor<'_> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<M: serde::de::MapAccess<'de>>(self, mut members: M) -> Result<(), M::Error> {
            while members.next_key::<String>()?.is_some_and(|key| key != "id") {
                members.next_value::<serde::de::IgnoredAny>()?;
            }
            *self.id = request_id(members.next_value::<&RawValue>()?).unwrap_or_default();
            Ok(())
        }
    }

    let mut id = None;
    let mut parser = serde_json::Deserializer::from_slice(message);
    let _ = parser.deserialize_map(IdVisitor { id: &mut id });
    id
}
