//! How a transport that has read a `tools/call` itself writes its answer.

use rmcp::ErrorData;
use rmcp::model::{
    CallToolResponse, JsonRpcResponse, JsonRpcVersion2_0, RequestId, ServerJsonRpcMessage, ServerResult,
};

use crate::protocol::revision::Revision;

/// Adds the message that rmcp would write to `into`.
pub(crate) fn write(reply: Result<CallToolResponse, ErrorData>, id: RequestId, revision: Revision, into: &mut Vec<u8>) {
    let written = match reply {
        Ok(response) => {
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
