//! A first look at a message, for both transports.
//!
//! A call's arguments go around rmcp, as the text that the client sent. rmcp would round their numbers,
//! refuse those that the host can repair, and parse them into several trees, each far larger than the text.

use std::borrow::Cow;
use std::sync::Arc;

use rmcp::model::{ErrorCode, RequestId, RequestMetaObject};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use toolbay_schema::json;
use toolbay_system::locks::Mutex;

use crate::protocol::error_reply::ErrorReply;
use crate::protocol::revision::Revision;

/// The most values in a message, beside a call's arguments.
pub(crate) const MAX_OTHER_VALUES: usize = 100_000;
const MAX_BATCH: usize = 100;

/// The members of a JSON-RPC message that a transport looks at. `params` is left unparsed.
#[derive(Default, Deserialize)]
pub(crate) struct Head<'a> {
    #[serde(default, deserialize_with = "request_id")]
    pub(crate) id: Option<RequestId>,
    #[serde(borrow)]
    pub(crate) method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

/// rmcp's own reader would parse a list of any size before it refuses it.
pub(crate) fn request_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<RequestId>, D::Error> {
    let text = <&RawValue>::deserialize(deserializer)?.get();
    if text.starts_with(['[', '{']) {
        return Err(serde::de::Error::custom("an id is a string or an integer"));
    }
    serde_json::from_str(text).map_err(serde::de::Error::custom)
}

#[derive(Deserialize)]
struct CallParams<'a> {
    #[serde(borrow)]
    arguments: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InitializeParams {
    protocol_version: String,
}

impl<'a> Head<'a> {
    pub(crate) fn parse(message: &'a [u8]) -> serde_json::Result<Self> {
        // serde would also read a struct from a list.
        if is_batch(message) {
            return Err(serde::de::Error::custom("it is a list"));
        }
        serde_json::from_slice(message)
    }

    pub(crate) fn has_method(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    /// The revision that an `initialize` asks for.
    pub(crate) fn requested_revision(&self) -> Option<Revision> {
        if !self.has_method("initialize") {
            return None;
        }
        let params: InitializeParams = serde_json::from_str(self.params?.get()).ok()?;
        Some(Revision::named(&params.protocol_version))
    }

    /// The arguments of a call, as a part of the message. `None` if they are missing.
    pub(crate) fn arguments(&self) -> Option<&'a str> {
        if !self.has_method("tools/call") {
            return None;
        }
        let params: CallParams<'a> = serde_json::from_str(self.params?.get()).ok()?;
        Some(params.arguments.get())
    }

    /// Refuses a message that would take too much memory to parse, and replaces half characters in any other.
    pub(crate) fn prepare<'m>(&self, message: Cow<'m, [u8]>) -> Result<Cow<'m, [u8]>, ErrorReply> {
        let Ok(text) = str::from_utf8(&message) else { return Ok(message) };
        if json::has_more_values_than(text, MAX_OTHER_VALUES) {
            let why = format!("Beside a call's arguments, a message may hold {MAX_OTHER_VALUES} values; send less.");
            return Err(ErrorReply::new(self.id.as_ref(), ErrorCode::INVALID_REQUEST, &why));
        }
        match json::replace_half_characters(text) {
            Cow::Owned(replaced) => Ok(Cow::Owned(replaced.into_bytes())),
            Cow::Borrowed(_) => Ok(message),
        }
    }
}

/// `message` with `replacement` in place of `part`, which is a slice of it.
pub(crate) fn replace_part(message: &[u8], part: &str, replacement: &str) -> Vec<u8> {
    let start = part.as_ptr().addr() - message.as_ptr().addr();
    [&message[..start], replacement.as_bytes(), &message[start + part.len()..]].concat()
}

/// A call's arguments on their way to the handler, among the request's extensions, which rmcp may clone.
#[derive(Clone)]
pub(crate) struct ArgumentsText(Arc<Mutex<String>>);

impl ArgumentsText {
    pub(crate) fn new(text: &str) -> Self {
        // A tool with `textInput` would take the bare word for its input.
        let text = if text == "null" { "{}" } else { text };
        Self(Arc::new(Mutex::new(text.to_owned())))
    }

    pub(crate) fn take(&self) -> String {
        std::mem::take(&mut self.0.lock())
    }
}

pub(crate) fn is_batch(message: &[u8]) -> bool {
    message.trim_ascii_start().starts_with(b"[")
}

/// The messages in a batch.
pub(crate) fn split_batch(batch: &[u8], revision: Revision) -> Result<Vec<&[u8]>, ErrorReply> {
    let invalid = |why: &str| ErrorReply::new(None, ErrorCode::INVALID_REQUEST, why);
    if !revision.has_batches() {
        return Err(invalid(
            "Send each JSON-RPC message by itself, as an object; only revision 2025-03-26 has batches.",
        ));
    }
    let not_json = |error| ErrorReply::new(None, ErrorCode::PARSE_ERROR, &format!("The batch is not JSON: {error}"));
    // These take no memory, however many there are.
    let count = serde_json::from_slice::<Vec<serde::de::IgnoredAny>>(batch).map_err(not_json)?.len();
    if !(1..=MAX_BATCH).contains(&count) {
        return Err(invalid(&format!("A batch holds 1 to {MAX_BATCH} messages.")));
    }
    let messages: Vec<&RawValue> = serde_json::from_slice(batch).map_err(not_json)?;
    let messages: Vec<&[u8]> = messages.into_iter().map(|message| message.get().as_bytes()).collect();
    if messages.iter().any(|message| Head::parse(message).is_ok_and(|head| head.has_method("initialize"))) {
        return Err(invalid("`initialize` cannot be part of a batch."));
    }
    Ok(messages)
}

/// A `tools/call` with nothing but an id, a name, arguments and `_meta`, which a transport may run without rmcp.
pub(crate) struct PlainCall<'a> {
    pub(crate) id: RequestId,
    pub(crate) name: String,
    pub(crate) arguments: &'a str,
    pub(crate) meta: RequestMetaObject,
}

impl<'a> PlainCall<'a> {
    /// Reads it in one pass. `None` for all else, which `Head` then looks at.
    pub(crate) fn parse(message: &'a [u8]) -> Option<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Envelope<'a> {
            jsonrpc: &'a str,
            method: &'a str,
            id: RequestId,
            #[serde(borrow)]
            params: Params<'a>,
        }
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Params<'a> {
            name: String,
            #[serde(borrow)]
            arguments: Option<&'a RawValue>,
            _meta: Option<RequestMetaObject>,
        }

        // A longer one could hold too many values. serde would also read a struct from a list.
        if message.len() > MAX_OTHER_VALUES || !message.starts_with(b"{") {
            return None;
        }
        let envelope = serde_json::from_str(str::from_utf8(message).ok()?).ok()?;
        let Envelope { jsonrpc: "2.0", method: "tools/call", id, params } = envelope else { return None };
        let arguments = params.arguments.map_or("{}", RawValue::get);
        Some(Self { id, name: params.name, arguments, meta: params._meta.unwrap_or_default() })
    }
}
