//! A server's answers. A result stays text on its way through rmcp, whose types would drop what they do not know, or
//! take one kind of result for another.

use std::collections::BTreeMap;

use rmcp::model::ServerResult;
use serde_json::value::RawValue;
use toolbay_plugin::bridge::{exact_json, has_too_many_values};
use toolbay_plugin::prelude::*;

pub const LONGEST_MESSAGE: usize = 64 << 20;
pub const TOO_LONG: &str = "the server's answer is larger than the limit of 64 MiB; ask for less";
/// The one key of a result that holds the real one as text.
const WRAPPED: &str = "toolbay/json";

/// An object whose values are not parsed yet.
type Fields<'a> = BTreeMap<String, &'a RawValue>;

fn fields(json: &str) -> serde_json::Result<Fields<'_>> {
    let mut fields: Fields<'_> = serde_json::from_str(json)?;
    fields.retain(|_, value| value.get() != "null");
    Ok(fields)
}

/// The JSON of a `message`, made safe for rmcp to parse. Only a handshake's result needs its type.
pub fn for_rmcp(message: &str) -> String {
    let message = exact_json(message);
    let Ok(mut envelope) = fields(&message) else { return message.into_owned() };
    let Some(result) = envelope.remove("result") else { return message.into_owned() };
    let is_handshake =
        fields(result.get()).is_ok_and(|it| it.contains_key("capabilities") && !it.contains_key("content"));
    if envelope.contains_key("error") {
        return json!(envelope).to_string();
    }
    if is_handshake {
        return message.into_owned();
    }
    let mut wrapped = json!(envelope);
    wrapped["result"] = json!({WRAPPED: result.get()});
    wrapped.to_string()
}

/// The JSON of a result.
pub struct Answer(String);

impl Answer {
    pub fn from_rmcp(result: ServerResult) -> Result<Self> {
        let mut value = match result {
            ServerResult::CustomResult(custom) => custom.0,
            typed => serde_json::to_value(typed)?,
        };
        Ok(Self(match value.get_mut(WRAPPED) {
            Some(Value::String(json)) => std::mem::take(json),
            _ => value.to_string(),
        }))
    }

    pub fn asks_for_input(&self) -> bool {
        fields(&self.0).is_ok_and(|it| it.get("resultType").is_some_and(|kind| kind.get() == "\"input_required\""))
    }

    pub fn parse(&self) -> Result<Value> {
        ensure!(
            !has_too_many_values(&self.0),
            "the server's answer has more than the limit of 2,000,000 values; ask for less"
        );
        Ok(serde_json::from_str(&self.0)?)
    }

    /// Structured content that would take too much memory once parsed is given as text.
    pub fn into_tool_result(self) -> Result<ToolResult> {
        const NO_RESULT: &str = "the server's answer is no tool result";
        let mut fields = fields(&self.0).context(NO_RESULT)?;
        let structured = fields.get("structuredContent").map(|json| json.get());
        let is_too_large = structured.is_some_and(has_too_many_values);
        if is_too_large {
            fields.remove("structuredContent");
        }
        let rest = Self(serde_json::to_string(&fields)?).parse()?;
        let mut result: ToolResult = serde_json::from_value(rest).context(NO_RESULT)?;
        // A model reads only the content.
        if let (true, Some(json)) = (result.content.is_empty(), structured) {
            let text = result.structured_content.as_ref().map_or_else(|| json.to_owned(), Value::to_string);
            result.content.push(Content::text(text));
        }
        if is_too_large {
            let note = "[Its structured content is left out: it has more than the limit of 2,000,000 values.]";
            result.content.push(Content::text(note));
        }
        Ok(result)
    }
}
