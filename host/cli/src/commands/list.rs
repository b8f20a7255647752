//! `list`.

use std::fs::File;

use anyhow::Result;
use serde_json::Value;
use toolbay::{Dialect, Host, Tool};

use crate::terminal::{print, table};

pub fn run(host: &Host, name: Option<&str>, format: Option<Dialect>, output: &File) -> Result<()> {
    let catalog = host.catalog();
    let tools = match name {
        Some(name) => {
            std::slice::from_ref(catalog.tool(name).ok_or_else(|| anyhow::Error::msg(catalog.explain_unknown(name)))?)
        }
        None => catalog.tools(),
    };
    if tools.is_empty() {
        super::explain_empty(host);
    }
    let text = match (format, name) {
        (Some(dialect), _) => {
            format!("{:#}", Value::from(dialect.definitions(tools.iter().map(|tool| tool.definition()))))
        }
        (None, Some(_)) => describe(&tools[0]),
        (None, None) if tools.is_empty() => String::new(),
        (None, None) => {
            let rows = tools.iter().map(|tool| {
                [signature(tool), tool.toolkit().to_owned(), first_sentence(&tool.definition().description)]
            });
            table(
                output,
                &std::iter::once(["TOOL", "TOOLKIT", "DESCRIPTION"].map(String::from)).chain(rows).collect::<Vec<_>>(),
            )
            .join("\n")
        }
    };
    Ok(print(output, &text)?)
}

/// Each argument's name, schema, and whether it is required.
fn arguments(tool: &Tool) -> impl Iterator<Item = (&String, &Value, bool)> {
    let schema = &tool.definition().input_schema;
    let is_required =
        |name: &str| schema["required"].as_array().is_some_and(|all| all.iter().any(|known| known == name));
    schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(move |(name, argument)| (name, argument, is_required(name)))
}

fn signature(tool: &Tool) -> String {
    let names: Vec<_> =
        arguments(tool).map(|(name, _, required)| format!("{name}{}", if required { "" } else { "?" })).collect();
    format!("{}({})", tool.name(), console::truncate_str(&names.join(", "), 32, "…"))
}

fn first_sentence(text: &str) -> String {
    let paragraph = text.split("\n\n").next().unwrap_or_default().replace('\n', " ");
    paragraph.split_inclusive(". ").next().unwrap_or_default().trim().to_owned()
}

fn describe(tool: &Tool) -> String {
    let (definition, hints) = (tool.definition(), tool.definition().annotations);
    let title = definition.title.as_ref().map(|title| format!(": {title}")).unwrap_or_default();
    let mut lines = vec![format!("{}{title} (from {})\n\n{}\n", tool.name(), tool.toolkit(), definition.description)];
    for (name, schema, required) in arguments(tool) {
        let need = match schema.get("default").filter(|default| !default.is_null()) {
            _ if required => "required".to_owned(),
            Some(default) => format!("default {default}"),
            None => "optional".to_owned(),
        };
        lines.push(format!("  {name}: {}, {need}", kind(schema)));
        lines.extend(schema["description"].as_str().unwrap_or_default().lines().map(|line| format!("      {line}")));
    }
    lines.extend(definition.user_input.iter().map(|name| format!("  {name}: filled in by the user")));
    let traits = [
        (hints.read_only == Some(true), "read-only"),
        (hints.destructive == Some(true), "destructive"),
        (hints.idempotent == Some(true), "idempotent"),
        (hints.open_world == Some(true), "open-world"),
        (definition.confirm, "needs confirmation"),
        (definition.return_direct, "returns directly"),
        (definition.external, "run by the app"),
    ];
    let traits: Vec<_> = traits.into_iter().filter_map(|(has, name)| has.then_some(name)).collect();
    lines.extend((!traits.is_empty()).then(|| format!("\n{}", traits.join(", "))));
    lines.join("\n")
}

fn kind(schema: &Value) -> String {
    let either = |forms: &Value, show: fn(&Value) -> String| {
        Some(forms.as_array()?.iter().map(show).collect::<Vec<_>>().join(" | "))
    };
    let plain = |name: &Value| name.as_str().unwrap_or("any").to_owned();
    (schema.get("const").map(Value::to_string))
        .or_else(|| either(&schema["enum"], Value::to_string))
        .or_else(|| either(&schema["oneOf"], kind).or_else(|| either(&schema["anyOf"], kind)))
        .or_else(|| (schema["type"] == "array").then(|| format!("list of {}", kind(&schema["items"]))))
        .or_else(|| either(&schema["type"], plain))
        .unwrap_or_else(|| plain(&schema["type"]))
}
