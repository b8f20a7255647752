//! What a toolkit has beside tools: listeners, resources and prompts. Each is run as a [`Tool`] is.

use std::fmt;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use toolbay_abi::{Content, Features, ToolResult, message};

use crate::{Context, Tool};

pub(crate) type Completer = Box<dyn Fn(&Context, &str) -> Vec<String> + Send + Sync>;
pub(crate) type Done = Box<dyn FnOnce(Outcome) + Send>;

/// The answer to a message from the host.
pub(crate) enum Outcome {
    Json(Value),
    Error(String),
    Unknown,
}

/// A message from the host.
pub(crate) struct Request {
    pub(crate) name: String,
    pub(crate) params: Value,
    /// The handle that it runs under, and the JSON of its context.
    pub(crate) call: Option<(u64, Vec<u8>)>,
}

impl Request {
    /// The name of its event, if it is one.
    pub(crate) fn event(&self) -> Option<&str> {
        if self.name == message::EVENT { self.params["name"].as_str() } else { None }
    }
}

pub(crate) struct Offers {
    pub(crate) listeners: Vec<Arc<Tool>>,
    pub(crate) resources: Vec<ResourceOffer>,
    pub(crate) prompts: Vec<Tool>,
    /// Each with the name of its prompt or resource, and of the argument.
    pub(crate) completers: Vec<(String, String, Completer)>,
    /// Each is named for the message that it answers.
    pub(crate) relays: Vec<Tool>,
    // Pointers, so that a plugin with tools alone links none of the code behind them.
    pub(crate) read: fn(&[u8], &[u8]) -> Result<Request, Outcome>,
    pub(crate) answer: fn(&Self, &Request, Context, Done),
}

impl Offers {
    pub(crate) fn features(&self) -> Features {
        let mut features = Features::default();
        features.events = self.listeners.iter().map(|listener| listener.definition.name.clone()).collect();
        features.resources = !self.resources.is_empty() || self.relay(message::RESOURCES_LIST).is_some();
        features.prompts = !self.prompts.is_empty() || self.relay(message::PROMPTS_LIST).is_some();
        features
    }

    pub(crate) fn relay(&self, message: &str) -> Option<&Tool> {
        self.relays.iter().find(|relay| relay.definition.name == message)
    }
}

impl fmt::Debug for Offers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.features().fmt(f)
    }
}

pub(crate) struct ResourceOffer {
    /// It may be a template.
    pub(crate) uri: String,
    pub(crate) mime_type: Option<String>,
    pub(crate) read: Tool,
}

impl ResourceOffer {
    pub(crate) fn is_template(&self) -> bool {
        self.uri.contains('{')
    }

    /// Its entry in MCP's list of resources, or of templates.
    pub(crate) fn describe(&self) -> Value {
        let mut entry = describe(&self.read);
        entry[if self.is_template() { "uriTemplate" } else { "uri" }] = json!(self.uri);
        if let Some(mime_type) = &self.mime_type {
            entry["mimeType"] = json!(mime_type);
        }
        entry
    }
}

fn describe(tool: &Tool) -> Value {
    let definition = &tool.definition;
    let mut entry = json!({"name": definition.name, "description": definition.description});
    if let Some(title) = &definition.title {
        entry["title"] = json!(title);
    }
    entry
}

/// Its entry in MCP's list of prompts.
pub(crate) fn describe_prompt(prompt: &Tool) -> Value {
    let schema = &prompt.definition.input_schema;
    let mut arguments = Vec::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let mut argument = json!({"name": name, "required": is_required(schema, name)});
        if let Some(description) = property.get("description") {
            argument["description"] = description.clone();
        }
        arguments.push(argument);
    }
    let mut entry = describe(prompt);
    entry["arguments"] = arguments.into();
    entry
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|required| required.contains(&json!(name)))
}

/// The arguments of a prompt or a URI are all text. This reads as JSON those that `tool` takes as another type.
pub(crate) fn typed_arguments(tool: &Tool, mut texts: Map<String, Value>) -> Vec<u8> {
    let schema = &tool.definition.input_schema;
    // A client sends an optional field that was left blank as empty text.
    texts.retain(|name, value| value != "" || is_required(schema, name));
    for (name, value) in &mut texts {
        let kind = &schema["properties"][name]["type"];
        let takes_text =
            kind.is_null() || kind == "string" || kind.as_array().is_some_and(|all| all.contains(&json!("string")));
        if takes_text {
            continue;
        }
        let Some(text) = value.as_str() else { continue };
        if let Ok(parsed) = serde_json::from_slice(text.as_bytes()) {
            *value = parsed;
        }
    }
    serde_json::to_vec(&texts).unwrap_or_default()
}

/// The values that an enum in `schema` allows.
pub(crate) fn choices(schema: &Value) -> Vec<String> {
    let listed = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
    let mut all: Vec<String> = listed.filter_map(Value::as_str).map(str::to_owned).collect();
    for branch in ["oneOf", "anyOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten() {
        all.extend(choices(branch));
    }
    all
}

/// MCP's result of reading `uri`.
pub(crate) fn resource_contents(uri: &str, mime_type: Option<&str>, result: &ToolResult) -> Value {
    let text_type =
        mime_type.unwrap_or(if result.structured_content.is_some() { "application/json" } else { "text/plain" });
    let contents = result.content.iter().map(|content| match content {
        Content::Resource { resource, .. } => json!(resource),
        Content::Image { data, mime_type, .. } | Content::Audio { data, mime_type, .. } => {
            json!({"uri": uri, "mimeType": mime_type, "blob": data})
        }
        other => json!({"uri": uri, "mimeType": text_type, "text": other.to_text()}),
    });
    json!({"contents": contents.collect::<Vec<_>>()})
}

/// MCP's result of getting a prompt.
pub(crate) fn prompt_messages(description: &str, result: ToolResult) -> Value {
    match result.structured_content {
        Some(whole) if whole["messages"].is_array() => whole,
        _ => {
            let messages = result.content.iter().map(|content| json!({"role": "user", "content": content}));
            json!({"description": description, "messages": messages.collect::<Vec<_>>()})
        }
    }
}
