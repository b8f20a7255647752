//! `search_tools` and `call_tool`, which a server can offer in place of all the host's tools.

mod rank;
mod words;

use std::sync::Arc;

use rmcp::ErrorData;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay::{Call, Dialect, Host, ToolResult};
use toolbay_schema::json;
use toolbay_system::locks::Mutex;

use crate::search::rank::Index;

const SEARCH_TOOLS: &str = "search_tools";
const CALL_TOOL: &str = "call_tool";
const DEFAULT_LIMIT: usize = 5;
const MAX_LIMIT: usize = 50;

#[derive(Default)]
pub(crate) struct Search {
    /// Built by the first search after the catalog has changed.
    index: Mutex<Option<Arc<Index>>>,
}

/// What to do about a call of one of the two tools.
pub(crate) enum Action {
    Answer(ToolResult),
    /// Run this call of one of the host's tools.
    Run(Call),
}

impl Search {
    pub(crate) fn definitions() -> Vec<Value> {
        let search = json!({
            "name": SEARCH_TOOLS,
            "description": "Find tools for a task. Returns the best matches with their input schemas; run one with call_tool. \
                            New tools can appear at any time, so search before you say that something cannot be done.",
            "inputSchema": {
                "type": "object",
                "properties": {
                    "query": {"type": "string", "description": "A few words about the task. Empty lists tools by name."},
                    "limit": {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT},
                },
                "required": ["query"],
                "additionalProperties": false,
            },
            "annotations": {"readOnlyHint": true, "openWorldHint": false},
        });
        let call = json!({
            "name": CALL_TOOL,
            "description": "Run a tool that search_tools found.",
            "inputSchema": {
                "type": "object",
                "properties": {
                    "name": {"type": "string", "description": "The tool's name."},
                    "arguments": {"type": "object", "description": "As its input schema describes.", "additionalProperties": true},
                },
                "required": ["name"],
                "additionalProperties": false,
            },
        });
        vec![search, call]
    }

    pub(crate) fn dispatch(&self, host: &Host, tool: &str, arguments: String) -> Result<Action, ErrorData> {
        // Some models send their arguments as a string of JSON.
        let arguments = serde_json::from_str(&json::replace_half_characters(&arguments)).unwrap_or(arguments);
        let invalid = |expected: &str| {
            Action::Answer(ToolResult::error(format!("Invalid arguments for `{tool}`: it takes {expected}.")))
        };
        match tool {
            CALL_TOOL => Ok(match parse_call(&arguments) {
                Some(call) => Action::Run(call),
                None => invalid("`name`, a string, and `arguments`, an object that holds all the tool's own arguments"),
            }),
            SEARCH_TOOLS => Ok(match Query::parse(&json::parse_exactly(&arguments).unwrap_or_default()) {
                Some(query) => Action::Answer(self.search(host, &query)),
                None => invalid("`query`, a string, and `limit`, an integer"),
            }),
            _ => Err(ErrorData::invalid_params(
                format!("There is no such tool here; find tools with {SEARCH_TOOLS}, and run them with {CALL_TOOL}."),
                None,
            )),
        }
    }

    fn search(&self, host: &Host, query: &Query<'_>) -> ToolResult {
        let index = self.current_index(host);
        let found = index.search(query.text);
        let best = found.iter().take(query.limit).map(|tool| tool.definition());
        let mut answer = json!({"tools": Dialect::Mcp.definitions(best), "matches": found.len()});
        if found.is_empty() {
            let count = index.catalog.tools().len();
            answer["hint"] = format!("Try other words, or an empty query to list the {count} tools.").into();
        }
        ToolResult::json(answer)
    }

    fn current_index(&self, host: &Host) -> Arc<Index> {
        let catalog = host.catalog();
        let mut cached = self.index.lock();
        if let Some(index) = &*cached
            && Arc::ptr_eq(&index.catalog, &catalog)
        {
            return Arc::clone(index);
        }
        let index = Arc::new(Index::new(catalog));
        *cached = Some(Arc::clone(&index));
        index
    }
}

/// The arguments of `search_tools`.
struct Query<'a> {
    text: &'a str,
    limit: usize,
}

impl<'a> Query<'a> {
    fn parse(arguments: &'a Value) -> Option<Self> {
        if !has_no_other_keys(arguments, &["query", "limit"]) {
            return None;
        }
        let text = arguments["query"].as_str()?;
        let limit: f64 = match &arguments["limit"] {
            Value::Null => DEFAULT_LIMIT as f64,
            Value::String(limit) => limit.trim().parse().ok()?,
            limit => limit.as_f64()?,
        };
        Some(Self { text, limit: limit.clamp(1.0, MAX_LIMIT as f64) as usize })
    }
}

/// The call that the arguments of `call_tool` describe.
fn parse_call(arguments: &str) -> Option<Call> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Described<'a> {
        name: String,
        #[serde(borrow)]
        arguments: Option<&'a RawValue>,
    }

    // serde would also read a struct from a list.
    if !arguments.trim_start().starts_with('{') {
        return None;
    }
    let Described { name, arguments } = serde_json::from_str(arguments).ok()?;
    Some(Call::new(name, arguments.map_or("{}", RawValue::get)))
}

fn has_no_other_keys(arguments: &Value, allowed: &[&str]) -> bool {
    arguments.as_object().is_some_and(|object| object.keys().all(|key| allowed.contains(&key.as_str())))
}
