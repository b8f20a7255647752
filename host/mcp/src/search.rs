//! A fixed pair of tools that stands for all the others.

use std::sync::{Arc, Mutex};

use rmcp::ErrorData;
use serde_json::{Value, json};
use toolbay::{Call, Dialect, Host, ToolResult};

use crate::lock;
use crate::rank::Index;

const FIND: &str = "search_tools";
const CALL: &str = "call_tool";

#[derive(Default)]
pub(crate) struct Search {
    index: Mutex<Option<Arc<Index>>>,
}

pub(crate) enum Asked {
    Answered(ToolResult),
    Call(Call),
}

impl Search {
    pub(crate) fn definitions() -> Vec<Value> {
        let find = json!({
            "name": FIND,
            "description": "Find tools for a task. Returns the best matches with their input schemas; run one with call_tool. \
                            New tools can appear at any time, so search before you say that something cannot be done.",
            "inputSchema": {
                "type": "object",
                "properties": {
                    "query": {"type": "string", "description": "A few words about the task. Empty lists tools by name."},
                    "limit": {"type": "integer", "minimum": 1, "maximum": 50, "default": 5},
                },
                "required": ["query"],
                "additionalProperties": false,
            },
            "annotations": {"readOnlyHint": true, "openWorldHint": false},
        });
        let call = json!({
            "name": CALL,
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
        vec![find, call]
    }

    pub(crate) fn read(&self, host: &Host, tool: &str, given: Value) -> Result<Asked, ErrorData> {
        let mut given = given.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(given);
        let only = |keys: [&str; 2]| {
            given.as_object().map_or(given.is_null(), |given| given.keys().all(|key| keys.contains(&key.as_str())))
        };
        let usage = |text: &str| {
            Asked::Answered(ToolResult::error(format!("Invalid arguments for `{tool}`: it takes {text}.")))
        };
        let limit = match &given["limit"] {
            Value::Null => Some(5.0),
            limit => limit.as_f64().or_else(|| limit.as_str()?.trim().parse().ok()),
        };
        Ok(match (tool, given["name"].as_str().map(str::to_owned), given["query"].as_str(), limit) {
            (CALL, Some(name), ..) if only(["name", "arguments"]) => {
                Asked::Call(Call::new(name, given["arguments"].take()))
            }
            (CALL, ..) => usage("`name`, a string, and `arguments`, an object that holds all the tool's own arguments"),
            (FIND, _, Some(query), Some(limit)) if only(["query", "limit"]) => {
                Asked::Answered(self.find(host, query, limit.clamp(1.0, 50.0) as usize))
            }
            (FIND, ..) => usage("`query`, a string, and `limit`, an integer"),
            _ => {
                return Err(ErrorData::invalid_params(
                    format!("There is no such tool here; find tools with {FIND}, and run them with {CALL}."),
                    None,
                ));
            }
        })
    }

    fn find(&self, host: &Host, query: &str, limit: usize) -> ToolResult {
        let (catalog, mut kept) = (host.catalog(), lock(&self.index));
        kept.take_if(|index| !Arc::ptr_eq(&index.catalog, &catalog));
        let index = Arc::clone(kept.get_or_insert_with(|| Arc::new(Index::new(catalog))));
        drop(kept);
        let found = index.search(query);
        let mut answer = json!({"tools": Dialect::Mcp.definitions(found.iter().take(limit).map(|tool| tool.definition())), "matches": found.len()});
        if found.is_empty() {
            answer["hint"] =
                format!("Try other words, or an empty query to list the {} tools.", index.catalog.tools().len()).into();
        }
        ToolResult::json(answer)
    }
}
