//! A first look at a message, for both transports.
//!
//! rmcp refuses `arguments` that are no object, though models send `null` or a string and the host
//! can repair that. So they are wrapped in an object here, and unwrapped for the call.

use std::borrow::Cow;

use rmcp::model::{
    CallToolRequest, CallToolRequestMethod, CallToolRequestParams, ClientJsonRpcMessage, JsonRpcVersion2_0, RequestId,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

const WRAPPED: &str = "toolbay/unparsed-arguments";

#[derive(Default, Deserialize)]
pub(crate) struct Head<'a> {
    pub(crate) id: Option<RequestId>,
    #[serde(borrow)]
    pub(crate) method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow, default, deserialize_with = "even_null")]
    arguments: Option<&'a RawValue>,
}

fn even_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl<'a> Head<'a> {
    pub(crate) fn of(message: &'a [u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(message)
    }

    pub(crate) fn is(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    /// The message with its arguments wrapped, if they need that.
    pub(crate) fn wrap(&self, message: &[u8]) -> Option<Vec<u8>> {
        let params: Params<'_> = serde_json::from_str(self.params.filter(|_| self.is("tools/call"))?.get()).ok()?;
        params.arguments.filter(|arguments| !arguments.get().starts_with('{'))?;
        let mut message: Value = serde_json::from_slice(message).ok()?;
        let arguments = message.pointer_mut("/params/arguments")?;
        *arguments = json!({ WRAPPED: arguments.take() });
        serde_json::to_vec(&message).ok()
    }
}

/// A well-formed `tools/call`, read straight into rmcp's types. Its own reader first tries each other
/// kind of message on a buffered copy, which takes longer than all the rest of a call.
pub(crate) fn tool_call(message: &[u8]) -> Option<ClientJsonRpcMessage> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Envelope {
        #[serde(rename = "jsonrpc")]
        _version: JsonRpcVersion2_0,
        #[serde(rename = "method")]
        _method: CallToolRequestMethod,
        id: RequestId,
        params: CallToolRequestParams,
    }

    // serde would also read a struct from a list.
    let is_object = message.starts_with(b"{");
    let Envelope { id, mut params, .. } = is_object.then(|| serde_json::from_slice(message).ok())??;
    let meta = params.meta.take();
    let mut request = CallToolRequest::new(params);
    meta.into_iter().for_each(|meta| drop(request.extensions.insert(meta)));
    Some(ClientJsonRpcMessage::request(request.into(), id))
}

pub(crate) fn unwrap(arguments: Option<Map<String, Value>>) -> Value {
    let mut arguments = arguments.unwrap_or_default();
    arguments.shift_remove(WRAPPED).unwrap_or(arguments.into())
}

/// A JSON-RPC error, for a message that never reaches rmcp.
pub(crate) fn refusal(id: Option<&RequestId>, code: rmcp::model::ErrorCode, message: &str) -> Vec<u8> {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}).to_string().into_bytes()
}

#[cfg(test)]
mod tests {
    use rmcp::model::{GetMeta, JsonRpcMessage};

    use super::*;

    #[test]
    fn a_call_that_is_read_directly_is_the_one_that_rmcp_would_read() {
        let envelopes =
            [r#""id":1"#, r#""id":"a""#, r#""id":null"#, r#""id":1.5"#, r#""id":1,"result":{}"#, r#""x":1"#];
        let rests = [
            "",
            r#","arguments":{"a":[1.0,{"b":null}]}"#,
            r#","arguments":null"#,
            r#","arguments":"{}""#,
            r#","_meta":{"progressToken":7},"unknown":1"#,
            r#","_meta":null"#,
            r#","_meta":1"#,
            r#","requestState":"s","inputResponses":{"k":{"action":"accept"}}"#,
            r#","name":"twice""#,
        ];
        let seen = |message: ClientJsonRpcMessage| match &message {
            JsonRpcMessage::Request(sent) => (json!(message), sent.request.get_meta().get_progress_token()),
            other => panic!("{other:?}"),
        };
        let mut direct = 0;
        for (envelope, rest) in envelopes.iter().flat_map(|envelope| rests.map(|rest| (envelope, rest))) {
            let line = format!(r#"{{"jsonrpc":"2.0",{envelope},"method":"tools/call","params":{{"name":"t"{rest}}}}}"#);
            if let Some(ours) = tool_call(line.as_bytes()) {
                assert_eq!(seen(ours), seen(serde_json::from_str(&line).unwrap()), "{line}");
                assert!(tool_call(line.replace("tools/call", "prompts/get").as_bytes()).is_none());
                direct += 1;
            }
        }
        assert_eq!(direct, 10);
    }
}
