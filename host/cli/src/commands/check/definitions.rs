//! The checks of what a toolkit says of its tools.

use std::collections::HashSet;

use serde_json::Value;
use toolbay::{Dialect, ToolDefinition};
use toolbay_schema::Checker;

use super::report::Findings;

pub(super) fn names(tools: &[ToolDefinition]) -> Findings {
    let mut found = Findings::default();
    let mut seen = HashSet::new();
    for name in tools.iter().map(|tool| &tool.name) {
        if !ToolDefinition::is_valid_name(name) {
            found.faults.push(format!("{name:?} cannot name a tool: {}", ToolDefinition::NAME_RULE));
        } else if !seen.insert(name) {
            found.faults.push(format!("two tools are named `{name}`; rename one"));
        }
    }
    if tools.is_empty() {
        found.warnings.push("it has no tools".to_owned());
    }
    found
}

pub(super) fn descriptions(tools: &[ToolDefinition]) -> Findings {
    let mut found = Findings::default();
    for tool in tools {
        if tool.description.trim().is_empty() {
            found.faults.push(format!("`{}` has no description, so a host leaves it out", tool.name));
        }
        let undescribed: Vec<_> = arguments(&tool.input_schema)
            .filter(|(_, schema)| schema.get("description").is_none())
            .map(|(name, _)| name.as_str())
            .collect();
        if !undescribed.is_empty() {
            let names = undescribed.join("`, `");
            found.warnings.push(format!("`{}` does not describe `{names}` to the model", tool.name));
        }
    }
    found
}

pub(super) fn schemas(tools: &[ToolDefinition]) -> Findings {
    let mut found = Findings::default();
    for tool in tools {
        for (kind, schema) in [("input", Some(&tool.input_schema)), ("output", tool.output_schema.as_ref())] {
            if let Some(schema) = schema
                && let Err(cause) = Checker::for_tool(&mut schema.clone())
            {
                found.faults.push(format!("the {kind} schema of `{}` {cause}", tool.name));
            }
        }
    }
    found
}

/// The schemas must have passed [`schemas`].
pub(super) fn dialects(tools: &[ToolDefinition]) -> Findings {
    let mut found = Findings::default();
    for mut tool in tools.iter().cloned() {
        // This rewrites the schema as a host does before it exports one.
        let _ = Checker::for_tool(&mut tool.input_schema);
        // The dialects that share one fault are named together.
        let mut faults: Vec<(String, Vec<&str>)> = Vec::new();
        for dialect in Dialect::ALL {
            let exported = dialect.definitions([&tool]).remove(0);
            if exported["function"]["strict"] == false {
                found.warnings.push(format!("`{}` is exported as not strict in {}", tool.name, dialect.name()));
            }
            if let Some(fault) = refusal(*dialect, &exported) {
                match faults.iter_mut().find(|(known, _)| *known == fault) {
                    Some((_, names)) => names.push(dialect.name()),
                    None => faults.push((fault, vec![dialect.name()])),
                }
            }
        }
        let name = &tool.name;
        found.faults.extend(faults.iter().map(|(fault, names)| format!("in {}, `{name}` {fault}", names.join(", "))));
    }
    found
}

/// Why the provider would refuse a request that holds this definition.
fn refusal(dialect: Dialect, exported: &Value) -> Option<String> {
    // Where each dialect has the input schema.
    const SCHEMA_POINTERS: [&str; 5] = [
        "/inputSchema",
        "/input_schema",
        "/function/parameters",
        "/parameters",
        "/functionDeclarations/0/parametersJsonSchema",
    ];
    let schema = SCHEMA_POINTERS.iter().find_map(|pointer| exported.pointer(pointer))?;
    if let Err(cause) = Checker::for_tool(&mut schema.clone()) {
        return Some(format!("has a schema that {cause}"));
    }
    match dialect {
        Dialect::Anthropic => {
            let (name, _) = arguments(schema).find(|(name, _)| !is_anthropic_argument_name(name))?;
            Some(format!("cannot have the argument {name:?}; use 1 to 64 letters, digits, `_`, `.` or `-`"))
        }
        Dialect::Gemini => {
            let mut required = schema["required"].as_array()?.iter().filter_map(Value::as_str);
            let name = required.find(|name| schema["properties"].get(name).is_none())?;
            Some(format!("cannot require `{name}`, which is not among its `properties`; add it there"))
        }
        _ => None,
    }
}

fn is_anthropic_argument_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

/// The name and the schema of each argument.
fn arguments(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}
