//! A first look at a message, for both transports.
//!
//! rmcp refuses `arguments` that are no object, though models send `null` or a string and the host
//! can repair that. So they are wrapped in an object here, and unwrapped for the call.

use std::borrow::Cow;

use rmcp::model::RequestId;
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

pub(crate) fn unwrap(arguments: Option<Map<String, Value>>) -> Value {
    let mut arguments = arguments.unwrap_or_default();
    arguments.shift_remove(WRAPPED).unwrap_or(arguments.into())
}

/// A JSON-RPC error, for a message that never reaches rmcp.
pub(crate) fn refusal(id: Option<&RequestId>, code: rmcp::model::ErrorCode, message: &str) -> Vec<u8> {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}).to_string().into_bytes()
}
