//! `list`: a table of the tools, a description of one, or their definitions as JSON.

use std::fs::File;

use anyhow::{Context, Result};
use serde_json::Value;
use toolbay::{Dialect, Host, Tool};
use toolbay_schema::rewrite;

use crate::terminal::{print, table};

pub fn run(host: &Host, name: Option<&str>, format: Option<Dialect>, output: &File) -> Result<()> {
    let catalog = name.map_or_else(|| host.catalog(), |name| host.catalog_with(name));
    let tools = match name {
        Some(name) => std::slice::from_ref(catalog.tool(name).with_context(|| catalog.explain_unknown(name))?),
        None => catalog.tools(),
    };
    if name.is_none() {
        super::explain_missing_tools(host);
    }
    let text = if let Some(dialect) = format {
        let definitions = dialect.definitions(tools.iter().map(|tool| tool.definition()));
        format!("{:#}", Value::from(definitions))
    } else if name.is_some() {
        describe(&tools[0])
    } else if tools.is_empty() {
        String::new()
    } else {
        table(output, ["TOOL", "TOOLKIT", "DESCRIPTION"], tools.iter().map(|tool| row(tool))).join("\n")
    };
    Ok(print(output, &text)?)
}

fn row(tool: &Tool) -> [String; 3] {
    [signature(tool), tool.toolkit().to_owned(), first_sentence(&tool.definition().description)]
}

struct Argument<'a> {
    name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

/// The properties of an object's schema.
fn arguments(input: &Value) -> Vec<Argument<'_>> {
    let Some(properties) = input["properties"].as_object() else { return Vec::new() };
    let is_required = |name: &str| input["required"].as_array().is_some_and(|all| all.iter().any(|one| one == name));
    properties.iter().map(|(name, schema)| Argument { name, schema, is_required: is_required(name) }).collect()
}

/// Such as `grep(pattern, path?)`.
fn signature(tool: &Tool) -> String {
    let mut names = Vec::new();
    for Argument { name, is_required, .. } in arguments(&tool.definition().input_schema) {
        names.push(if is_required { name.to_owned() } else { format!("{name}?") });
    }
    format!("{}({})", tool.name(), console::truncate_str(&names.join(", "), 32, "…"))
}

fn first_sentence(text: &str) -> String {
    let paragraph = text.split("\n\n").next().unwrap_or_default().replace('\n', " ");
    paragraph.split_inclusive(". ").next().unwrap_or_default().trim().to_owned()
}

fn describe(tool: &Tool) -> String {
    let definition = tool.definition();
    let title = definition.title.as_ref().map(|title| format!(": {title}")).unwrap_or_default();
    let mut lines = vec![format!("{}{title} (from {})\n\n{}\n", tool.name(), tool.toolkit(), definition.description)];
    describe_fields(&rewrite::portable(&definition.input_schema), 1, &mut lines);
    lines.extend(definition.user_input.iter().map(|name| format!("  {name}: filled in by the user")));
    let hints = definition.annotations;
    let traits = [
        (hints.read_only == Some(true), "read-only"),
        (hints.destructive == Some(true), "destructive"),
        (hints.idempotent == Some(true), "idempotent"),
        (hints.open_world == Some(true), "open-world"),
        (definition.confirm, "needs confirmation"),
        (definition.return_direct, "returns directly"),
        (definition.external, "run by the app"),
    ];
    let traits: Vec<_> = traits.into_iter().filter(|(applies, _)| *applies).map(|(_, name)| name).collect();
    if !traits.is_empty() {
        lines.push(format!("\n{}", traits.join(", ")));
    }
    lines.join("\n")
}

/// Adds a line for each field of the objects that `schema` takes, by themselves or in a list or a map.
fn describe_fields(schema: &Value, depth: usize, lines: &mut Vec<String>) {
    let indent = "  ".repeat(2 * depth - 1);
    for Argument { name, schema, is_required } in arguments(schema) {
        let default = &schema["default"];
        let need = if is_required {
            "required".to_owned()
        } else if default.is_null() {
            "optional".to_owned()
        } else {
            format!("default {default}")
        };
        let kind = type_name(schema);
        // Beside a default, `null` is only another way to ask for it.
        let kind = if default.is_null() { &kind } else { kind.trim_end_matches(" | null") };
        lines.push(format!("{indent}{name}: {kind}, {need}"));
        let description = schema["description"].as_str().unwrap_or_default();
        lines.extend(description.lines().map(|line| format!("{indent}    {line}")));
        describe_fields(schema, depth + 1, lines);
    }
    for keyword in ["items", "additionalProperties"] {
        if schema[keyword].is_object() {
            describe_fields(&schema[keyword], depth, lines);
        }
    }
    let mut has_alternative = false;
    for keyword in ["oneOf", "anyOf", "allOf"] {
        for branch in schema[keyword].as_array().into_iter().flatten() {
            let mut fields = Vec::new();
            describe_fields(branch, depth, &mut fields);
            if !fields.is_empty() && keyword != "allOf" && std::mem::replace(&mut has_alternative, true) {
                lines.push(format!("{indent}or"));
            }
            lines.extend(fields);
        }
    }
}

/// What a schema accepts, in a few words: `list of string`, or `"fast" | "slow"`.
fn type_name(schema: &Value) -> String {
    if let Some(value) = schema.get("const") {
        return value.to_string();
    }
    if let Some(values) = schema["enum"].as_array() {
        return alternatives(values, Value::to_string);
    }
    if let Some(schemas) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
        return alternatives(schemas, type_name);
    }
    let name_or_any = |name: &Value| match name.as_str() {
        Some("array") => format!("list of {}", type_name(&schema["items"])),
        name => name.unwrap_or("any").to_owned(),
    };
    match &schema["type"] {
        Value::Array(names) => alternatives(names, name_or_any),
        name => name_or_any(name),
    }
}

fn alternatives(choices: &[Value], show: impl Fn(&Value) -> String) -> String {
    choices.iter().map(show).collect::<Vec<_>>().join(" | ")
}
