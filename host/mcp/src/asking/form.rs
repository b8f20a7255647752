//! MCP's forms, and the two ways in which a client is given one.

use std::time::Duration;

use rmcp::ErrorData;
use rmcp::model::{ElicitRequestParams, ElicitResult, InputRequiredResult};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use toolbay::{CallResult, CancellationToken, Pending};
use toolbay_system::is_secret_field;

use crate::request::Request;

/// The usual name of a question among a stateless client's input requests and responses.
pub(crate) const QUESTION_KEY: &str = "toolbay";
pub(crate) const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);
/// The types that a field of an MCP form can have.
const FIELD_TYPES: [&str; 4] = ["string", "integer", "number", "boolean"];

pub(crate) struct Form {
    pub(crate) params: ElicitRequestParams,
    /// For a confirmation, the [`digest`] of the call that it shows.
    pub(crate) shown: Option<String>,
}

impl Form {
    /// `None` if `result` does not wait for the user.
    pub(crate) fn for_pending(result: &CallResult) -> Option<Self> {
        match result.pending()? {
            Pending::Confirmation { arguments, .. } => Self::confirmation(result.tool(), arguments),
            Pending::Input { schema, .. } => Self::input(result.tool(), schema),
            _ => None,
        }
    }

    fn confirmation(tool: &str, arguments: &Value) -> Option<Self> {
        let message = format!("Run `{tool}` with these arguments?\n{arguments:#}");
        let confirm = json!({"type": "boolean", "title": "Run it", "default": true});
        let schema = json!({"type": "object", "properties": {"confirm": confirm}});
        Some(Self { params: params(&message, &schema)?, shown: Some(digest(tool, arguments)) })
    }

    fn input(tool: &str, schema: &Value) -> Option<Self> {
        Some(Self { params: for_schema(&format!("`{tool}` needs these values from you."), schema)?, shown: None })
    }
}

/// A form with the fields of `schema` that are no secrets.
pub(crate) fn for_schema(message: &str, schema: &Value) -> Option<ElicitRequestParams> {
    let mut fields = Map::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        if !is_secret_field(name, property) {
            let detailed = detailed_field(property);
            let is_valid = params("", &json!({"type": "object", "properties": {name: detailed}})).is_some();
            fields.insert(name.clone(), if is_valid { detailed } else { field(property) });
        }
    }
    params(message, &json!({"type": "object", "properties": fields, "required": schema["required"]}))
}

/// Why no form will do, if `schema` requires a secret. MCP forbids a form to ask for one, as the client sees every
/// answer, and may log it or show it to the model.
pub(crate) fn needs_a_secret(schema: &Value) -> Option<String> {
    let mut required = schema["required"].as_array()?.iter().filter_map(Value::as_str);
    let name = required.find(|name| is_secret_field(name, &schema["properties"][name]))?;
    Some(format!(
        "`{name}` is a secret, and MCP forbids asking for one in a form. \
         The user can run the tool on a terminal, with `toolbay call`"
    ))
}

/// Asks a client that has a session. The error says why there is no answer.
pub(crate) async fn show(
    form: ElicitRequestParams,
    client: &Request,
    closing: &CancellationToken,
) -> Result<ElicitResult, String> {
    let peer = client.peer.as_ref().ok_or("the client cannot be sent a request")?;
    let ask = client.cancelled.run_until_cancelled(peer.create_elicitation_with_timeout(form, Some(ANSWER_TIMEOUT)));
    match closing.run_until_cancelled(ask).await.flatten() {
        Some(answered) => answered.map_err(|error| format!("the client could not ask the user ({error})")),
        None => Err("the session ended before the user answered".to_owned()),
    }
}

/// Asks a stateless client, which repeats its request with `state`, and with the answer under `key`.
pub(crate) fn as_result(
    key: &str,
    form: &ElicitRequestParams,
    state: String,
) -> Result<InputRequiredResult, ErrorData> {
    let requests = json!({ key: {"method": "elicitation/create", "params": form} });
    Ok(InputRequiredResult::new(Some(serde_json::from_value(requests).map_err(invalid_state)?), Some(state)))
}

pub(crate) fn invalid_state(error: serde_json::Error) -> ErrorData {
    ErrorData::invalid_params(format!("Echo `requestState`, and answer the question that came with it: {error}"), None)
}

fn params(message: &str, schema: &Value) -> Option<ElicitRequestParams> {
    serde_json::from_value(json!({"mode": "form", "message": message, "requestedSchema": schema})).ok()
}

/// The form's field for one property of a schema. A property of a type that forms lack, such as a
/// list, becomes a text field, and the host's argument repair decodes what the user types.
fn field(property: &Value) -> Value {
    let types = match &property["type"] {
        Value::Array(types) => types.as_slice(),
        single => std::slice::from_ref(single),
    };
    let field_type = FIELD_TYPES.into_iter().find(|field_type| types.iter().any(|name| name == field_type));
    let mut field = json!({"type": field_type.unwrap_or("string")});
    if let Some(description) = property["description"].as_str() {
        field["description"] = description.into();
    }
    if field_type == Some("string")
        && let Some(choices) = property["enum"].as_array()
    {
        field["enum"] = choices.iter().filter(|choice| choice.is_string()).cloned().collect();
    }
    field
}

/// The same with all else that a form can show: a title, a default, bounds, and named or multiple choices.
fn detailed_field(property: &Value) -> Value {
    const SHOWN: [&str; 10] = [
        "title",
        "default",
        "minimum",
        "maximum",
        "minLength",
        "maxLength",
        "format",
        "enumNames",
        "minItems",
        "maxItems",
    ];
    let mut field = field(property);
    let items = &property["items"];
    if let Some(choices) = named_choices(property) {
        field["oneOf"] = choices;
    } else if let Some(choices) = named_choices(items) {
        field["type"] = "array".into();
        field["items"] = json!({"anyOf": choices});
    } else if items["enum"].is_array() {
        field["type"] = "array".into();
        field["items"] = json!({"type": "string", "enum": items["enum"]});
    }
    for keyword in SHOWN.into_iter().filter(|keyword| !property[keyword].is_null()) {
        field[keyword] = property[keyword].clone();
    }
    field
}

/// The choices of a schema whose branches each allow one text, as that of a Rust enum with doc comments does.
fn named_choices(schema: &Value) -> Option<Value> {
    let branches = schema["oneOf"].as_array().or(schema["anyOf"].as_array())?;
    let choice = |branch: &Value| {
        let value = branch["const"].as_str()?;
        Some(
            json!({"const": value, "title": branch["title"].as_str().or(branch["description"].as_str()).unwrap_or(value)}),
        )
    };
    branches.iter().map(choice).collect()
}

/// Identifies a call by its tool and its arguments, whatever the order of their keys.
pub(crate) fn digest(tool: &str, arguments: &Value) -> String {
    let mut call = json!([tool, arguments]);
    call.sort_all_objects();
    hex::encode(Sha256::digest(call.to_string()))
}
