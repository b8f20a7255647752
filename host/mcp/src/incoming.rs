//! A first look at a message, for both transports.
//!
//! rmcp refuses `arguments` that are not an object, though models send `null` or a string and the host
//! can repair that. So they are wrapped in an object here, and unwrapped for the call.

use std::borrow::Cow;

use rmcp::model::{
    CallToolRequest, CallToolRequestMethod, CallToolRequestParams, ClientJsonRpcMessage, JsonRpcVersion2_0, RequestId,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

/// The key of the object that holds wrapped arguments.
const WRAPPED: &str = "toolbay/unparsed-arguments";

/// The members of a JSON-RPC message that a transport looks at. `params` is left unparsed.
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
    #[serde(borrow, default, deserialize_with = "keep_null")]
    arguments: Option<&'a RawValue>,
}

/// Reads `null` as `Some`, so that it differs from a missing member.
fn keep_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl<'a> Head<'a> {
    pub(crate) fn parse(message: &'a [u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(message)
    }

    pub(crate) fn has_method(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    /// A copy of `message` with its arguments wrapped, if it is a call whose arguments are not an object.
    pub(crate) fn wrap_arguments(&self, message: &[u8]) -> Option<Vec<u8>> {
        if !self.has_method("tools/call") {
            return None;
        }
        let params: Params<'_> = serde_json::from_str(self.params?.get()).ok()?;
        if params.arguments?.get().starts_with('{') {
            return None;
        }
        let mut message: Value = serde_json::from_slice(message).ok()?;
        let arguments = message.pointer_mut("/params/arguments")?;
        *arguments = json!({ WRAPPED: arguments.take() });
        serde_json::to_vec(&message).ok()
    }
}

/// The fast path: reads a well-formed `tools/call` straight into rmcp's types. rmcp's own parser first
/// tries each other kind of message on a buffered copy, which takes longer than all the rest of a call.
pub(crate) fn parse_tool_call(message: &[u8]) -> Option<ClientJsonRpcMessage> {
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
    if !message.starts_with(b"{") {
        return None;
    }
    let Envelope { id, mut params, .. } = serde_json::from_slice(message).ok()?;
    let meta = params.meta.take();
    let mut request = CallToolRequest::new(params);
    if let Some(meta) = meta {
        request.extensions.insert(meta);
    }
    Some(ClientJsonRpcMessage::request(request.into(), id))
}

/// The arguments as the client sent them. It undoes [`Head::wrap_arguments`].
pub(crate) fn unwrap_arguments(arguments: Option<Map<String, Value>>) -> Value {
    let mut arguments = arguments.unwrap_or_default();
    arguments.shift_remove(WRAPPED).unwrap_or(arguments.into())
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
            if let Some(ours) = parse_tool_call(line.as_bytes()) {
                assert_eq!(seen(ours), seen(serde_json::from_str(&line).unwrap()), "{line}");
                assert!(parse_tool_call(line.replace("tools/call", "prompts/get").as_bytes()).is_none());
                direct += 1;
            }
        }
        assert_eq!(direct, 10);
    }
}
