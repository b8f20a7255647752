//! The answer to a message that is refused before it reaches rmcp.

use rmcp::model::{ErrorCode, RequestId};
use serde_json::json;

use crate::protocol::revision::Revision;

/// A JSON-RPC error response.
pub(crate) struct ErrorReply {
    id: Option<RequestId>,
    code: ErrorCode,
    message: String,
}

impl ErrorReply {
    pub(crate) fn new(id: Option<&RequestId>, code: ErrorCode, message: &str) -> Self {
        Self { id: id.cloned(), code, message: message.to_owned() }
    }

    pub(crate) fn into_bytes(self, revision: Revision) -> Vec<u8> {
        let error = json!({"code": self.code, "message": self.message});
        let reply = match self.id {
            None if revision.omits_unknown_id() => json!({"jsonrpc": "2.0", "error": error}),
            id => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        };
        reply.to_string().into_bytes()
    }
}
