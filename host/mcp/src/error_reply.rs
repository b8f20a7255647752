//! The answer to a message that is refused before it reaches rmcp.

use rmcp::model::{ErrorCode, RequestId};
use serde_json::json;

/// A JSON-RPC error response, ready to be sent.
pub(crate) struct ErrorReply {
    json: String,
}

impl ErrorReply {
    pub(crate) fn new(id: Option<&RequestId>, code: ErrorCode, message: &str) -> Self {
        let json = json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}});
        Self { json: json.to_string() }
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.json.into_bytes()
    }
}
