//! A request in a provider's wire format, and helpers to write one.

use serde_json::{Value, json};
use toolbay::{CallResult, Dialect};

use crate::{ToolAnswer, ToolCall};

/// An HTTP POST request.
pub(super) struct Post {
    /// Relative to the provider's base URL.
    pub(super) path: String,
    pub(super) query: Option<(&'static str, &'static str)>,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) body: Value,
}

/// The messages that carry the results of calls to the model.
pub(super) fn result_messages(dialect: Dialect, answers: &[ToolAnswer]) -> Vec<Value> {
    let results: Vec<_> = answers
        .iter()
        .map(|answer| CallResult::new(&answer.name, Some(answer.id.clone()), answer.result.clone()))
        .collect();
    dialect.messages(&results)
}

/// A call's arguments, for the history that is sent back. Servers refuse arguments that are not an
/// object, so those become `{}`. The call's result tells the model what was wrong with them.
pub(super) fn arguments_for_history(call: &ToolCall) -> Value {
    if call.arguments.is_object() { call.arguments.clone() } else { json!({}) }
}

/// `object` without its `null`, `[]` and `{}` members, which providers refuse.
pub(super) fn without_blanks(mut object: Value) -> Value {
    if let Value::Object(members) = &mut object {
        members.retain(|_, value| !value.is_null() && *value != json!([]) && *value != json!({}));
    }
    object
}
