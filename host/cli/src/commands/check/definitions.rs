//! The checks of what a toolkit says of its tools.

use std::collections::HashSet;

use serde_json::Value;
use toolbay::{Dialect, ToolDefinition};
use toolbay_schema::Checker;

use super::report::Findings;

pub(super) fn names(tools: &[ToolDefinition]) -> Findings {
    let (mut found, mut seen) = (Findings::default(), HashSet::new());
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
        let bare: Vec<_> = arguments(&tool.input_schema).filter(|(_, own)| own.get("description").is_none()).collect();
        if !bare.is_empty() {
            let bare = bare.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join("`, `");
            found.warnings.push(format!("`{}` does not describe `{bare}` to the model", tool.name));
        }
    }
    found
}

pub(super) fn schemas(tools: &[ToolDefinition]) -> Findings {
    let mut found = Findings::default();
    for tool in tools {
        for (kind, schema) in [("input", Some(&tool.input_schema)), ("output", tool.output_schema.as_ref())] {
            if let Some(Err(cause)) = schema.map(|schema| Checker::for_tool(&mut schema.clone())) {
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
    const PLACES: [&str; 5] = [
        "/inputSchema",
        "/input_schema",
        "/function/parameters",
        "/parameters",
        "/functionDeclarations/0/parametersJsonSchema",
    ];
    let schema = PLACES.iter().find_map(|place| exported.pointer(place))?;
    if let Err(cause) = Checker::for_tool(&mut schema.clone()) {
        return Some(format!("has a schema that {cause}"));
    }
    let is_portable = |name: &str| {
        (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    };
    let unportable = arguments(schema).map(|(name, _)| name).find(|name| !is_portable(name));
    let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    match dialect {
        Dialect::Anthropic => unportable
            .map(|name| format!("cannot have the argument {name:?}; use 1 to 64 letters, digits, `_`, `.` or `-`")),
        Dialect::Gemini => required
            .find(|name| schema["properties"].get(name).is_none())
            .map(|name| format!("cannot require `{name}`, which is not among its `properties`; add it there")),
        _ => None,
    }
}

fn arguments(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}
