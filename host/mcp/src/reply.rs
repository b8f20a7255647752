//! The answer to a `tools/call`, and how a transport that has read the call itself writes it.

use rmcp::ErrorData;
use rmcp::model::{CallToolResponse, CallToolResult, ContentBlock, JsonRpcResponse, JsonRpcVersion2_0, RequestId};
use rmcp::model::{ServerJsonRpcMessage, ServerResult};
use toolbay::internal::SingleText;
use toolbay_schema::json::write_string;

use crate::revision::Revision;

pub(crate) enum Reply {
    /// Most results are one text. Written by hand, a large one takes a fraction of the time.
    Text(SingleText),
    Other(CallToolResponse),
}

impl Reply {
    pub(crate) fn into_response(self) -> CallToolResponse {
        let SingleText { text, is_structured } = match self {
            Self::Text(single) => single,
            Self::Other(response) => return response,
        };
        let structured_content = if is_structured { serde_json::from_str(&text).ok() } else { None };
        let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
        result.structured_content = structured_content;
        CallToolResponse::Complete(result)
    }
}

/// Adds the message that rmcp would write to `into`.
pub(crate) fn write(reply: Result<Reply, ErrorData>, id: RequestId, revision: Revision, into: &mut Vec<u8>) {
    let written = match reply {
        Ok(Reply::Text(single)) => write_text(&single, &id, revision, into),
        Ok(Reply::Other(response)) => {
            let mut result = ServerResult::from(response);
            if revision.is_stateless() {
                result.fill_missing_result_type();
            } else {
                result.strip_result_type_for_legacy_peer();
                result.strip_non_object_output_for_legacy_peer();
            }
            serde_json::to_writer(into, &JsonRpcResponse { jsonrpc: JsonRpcVersion2_0, id, result })
        }
        Err(error) => serde_json::to_writer(into, &ServerJsonRpcMessage::error(error, Some(id))),
    };
    debug_assert!(written.is_ok(), "JSON can always be written to memory");
}

fn write_text(single: &SingleText, id: &RequestId, revision: Revision, into: &mut Vec<u8>) -> serde_json::Result<()> {
    into.extend_from_slice(br#"{"jsonrpc":"2.0","id":"#);
    serde_json::to_writer(&mut *into, id)?;
    into.extend_from_slice(br#","result":{"#);
    if revision.is_stateless() {
        into.extend_from_slice(br#""resultType":"complete","#);
    }
    into.extend_from_slice(br#""content":[{"type":"text","text":"#);
    write_string(&single.text, into);
    into.extend_from_slice(b"}]");
    if single.is_structured {
        into.extend_from_slice(br#","structuredContent":"#);
        into.extend_from_slice(single.text.as_bytes());
    }
    into.extend_from_slice(br#","isError":false}}"#);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_written_as_rmcp_would_write_it() {
        let texts = [("", false), ("a\"\\\n\u{1}é", false), (r#"{"a":[1.5,"\n"]}"#, true), ("{}", false)];
        for revision in ["2024-11-05", "2025-11-25", "2026-07-28"].map(Revision::named) {
            for id in [RequestId::Number(-7), RequestId::String("a\"b".into())] {
                for (text, is_structured) in texts {
                    let reply = || Reply::Text(SingleText { text: text.to_owned(), is_structured });
                    let [by_hand, by_rmcp] = [reply(), Reply::Other(reply().into_response())].map(|reply| {
                        let mut line = Vec::new();
                        write(Ok(reply), id.clone(), revision, &mut line);
                        String::from_utf8(line).unwrap()
                    });
                    assert_eq!(by_hand, by_rmcp);
                }
            }
        }
    }
}
