use proptest::prelude::*;
use serde_json::{Value, json};
use toolbay::{Dialect, Host};
use toolbay_tests::{Scratch, assert_has, properties};

use crate::{echo, ok, wait};

fn exported(host: &Host, dialect: Dialect, tool: &str) -> Value {
    dialect.definitions([host.catalog().tool(tool).unwrap().definition()]).remove(0)
}

fn schema(host: &Host, dialect: Dialect, tool: &str) -> Value {
    let places = [
        "/inputSchema",
        "/input_schema",
        "/parameters",
        "/function/parameters",
        "/functionDeclarations/0/parametersJsonSchema",
    ];
    let definition = exported(host, dialect, tool);
    places.iter().find_map(|place| definition.pointer(place)).unwrap().clone()
}

#[test]
fn each_dialect_has_its_own_form() {
    let s = Scratch::default();
    let host = s.plugin("kit").host();
    for &dialect in Dialect::ALL {
        let shown = ["shapes", "loose", "twin", "tree"].map(|tool| exported(&host, dialect, tool).to_string());
        insta::assert_snapshot!(dialect.name(), shown.join("\n\n"));
        for tool in host.catalog().tools() {
            assert!(jsonschema::meta::is_valid(&schema(&host, dialect, tool.name())), "{dialect:?} {}", tool.name());
        }
        assert_eq!(schema(&host, dialect, "twin")["properties"], json!({}));
        assert_eq!(schema(&host, dialect, "loose")["properties"]["any"], json!({}));
    }
    let is_strict = |tool| exported(&host, Dialect::OpenAiStrict, tool)["function"]["strict"].as_bool();
    assert_eq!([is_strict("shapes"), is_strict("twin"), is_strict("loose")], [Some(true), Some(true), Some(false)]);

    let nulls = json!({"size": null, "title": null, "colour": null, "at": {"x": 1, "y": null}, "tree": {"label": "a", "children": null}});
    assert!(jsonschema::is_valid(&schema(&host, Dialect::OpenAiStrict, "shapes"), &nulls));
    assert_has!(ok(&host, "shapes", nulls), r#""size":3"#, r#""children":[]"#);
}

#[test]
fn arguments_named_like_keywords_stay() {
    let names = ["title", "format", "default", "type", "$ref", "const", "items"];
    let properties: serde_json::Map<_, _> =
        names.iter().map(|name| ((*name).to_owned(), json!({"type": "integer"}))).collect();
    let host = echo(json!({"type": "object", "properties": properties})).build().unwrap();
    for &dialect in Dialect::ALL {
        assert_eq!(schema(&host, dialect, "echo")["properties"].as_object().unwrap().keys().collect::<Vec<_>>(), names);
    }
}

#[test]
fn a_hand_written_schema_is_untouched_for_mcp_and_flattened_for_providers() {
    let branch =
        |kind: &str| json!({"properties": {"kind": {"const": kind}, kind: {"$ref": "#/$defs/n"}}, "required": [kind]});
    let written = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": {},
        "$defs": {"n": {"type": "integer", "format": "uint32"}}, "oneOf": [branch("a"), branch("b")],
    });
    let host = echo(written.clone()).build().unwrap();
    assert_eq!(schema(&host, Dialect::Mcp, "echo"), written);
    let flat =
        json!({"kind": {"type": "string", "enum": ["a", "b"]}, "a": {"type": "integer"}, "b": {"type": "integer"}});
    assert_eq!(schema(&host, Dialect::Anthropic, "echo"), json!({"type": "object", "properties": flat}));
    assert_eq!(exported(&host, Dialect::OpenAiStrict, "echo")["function"]["strict"], false);
}

#[test]
fn references_that_multiply_do_not_blow_up_an_export() {
    let level = |n: usize| {
        let next = if n < 39 { json!({"$ref": format!("#/$defs/d{}", n + 1)}) } else { json!({"type": "string"}) };
        (format!("d{n}"), json!({"type": "object", "properties": {"l": next, "r": next}}))
    };
    let definitions: serde_json::Map<_, _> = (0..40).map(level).collect();
    let host = echo(json!({"type": "object", "properties": {"x": {"$ref": "#/$defs/d0"}}, "$defs": definitions}))
        .build()
        .unwrap();
    assert!(schema(&host, Dialect::Anthropic, "echo").to_string().len() < 4 << 20);
}

/// A value that an exported schema accepts, steered by `choices`.
fn sample(schema: &Value, choices: &mut impl Iterator<Item = usize>) -> Value {
    let mut pick = |list: &Value| list.as_array().map(|list| list[choices.next().unwrap() % list.len()].clone());
    if let Some(value) = pick(&schema["enum"]) {
        return value;
    }
    if let Some(branch) = pick(&schema["anyOf"]) {
        return sample(&branch, choices);
    }
    match pick(&schema["type"]).as_ref().unwrap_or(&schema["type"]).as_str() {
        Some("object") => {
            let properties = schema["properties"].as_object().unwrap().iter();
            properties.map(|(name, property)| (name.clone(), sample(property, choices))).collect()
        }
        Some("array") => json!([sample(&schema["items"], choices)]),
        Some("string") => json!("text"),
        Some("boolean") => json!(true),
        Some("null") => Value::Null,
        _ => json!(7),
    }
}

#[test]
fn arguments_written_against_any_export_are_accepted() {
    let check = |(own, choices): (Value, Vec<usize>)| {
        let host = echo(own).build().unwrap();
        for &dialect in Dialect::ALL {
            let schema = schema(&host, dialect, "echo");
            let sent = sample(&schema, &mut choices.iter().copied().cycle());
            prop_assert!(jsonschema::is_valid(&schema, &sent), "{:?}: {} for {}", dialect, sent, schema);
            let result = host.call_blocking("echo", sent.clone());
            prop_assert!(!result.is_error, "{:?}: {}: {}", dialect, sent, result.to_text());
        }
        Ok(())
    };
    properties(200).run(&(crate::calling::arguments::schemas(), prop::collection::vec(0..6usize, 8)), check).unwrap();
}

#[test]
fn a_providers_calls_become_its_result_messages() {
    let s = Scratch::default();
    let host = s.plugin("kit").host();
    let calls = [("repeat", json!({"text": "", "times": 0})), ("nothing", json!({})), ("media", json!({}))];
    let each = |make: fn(String, &str, &Value) -> Value| -> Value {
        calls.iter().enumerate().map(|(n, (name, arguments))| make(format!("c{n}"), name, arguments)).collect()
    };
    let anthropic = each(|id, name, input| json!({"type": "tool_use", "id": id, "name": name, "input": input}));
    let chat = each(
        |id, name, input| json!({"id": id, "type": "function", "function": {"name": name, "arguments": input.to_string()}}),
    );
    let items = each(
        |id, name, input| json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()}),
    );
    let parts = each(|id, name, input| json!({"functionCall": {"id": id, "name": name, "args": input}}));
    for (dialect, reply) in [
        (Dialect::Anthropic, json!({"type": "message", "content": anthropic})),
        (Dialect::OpenAi, json!({"choices": [{"message": {"content": null, "tool_calls": chat}}]})),
        (Dialect::OpenAiResponses, json!({"output": items})),
        (Dialect::Gemini, json!({"candidates": [{"content": {"parts": parts}}]})),
    ] {
        let messages = format!("{:#}", Value::from(wait(host.answer(dialect, &reply))));
        assert!(!messages.contains("for the app"));
        let choices = messages.split("the choices are ").nth(1).unwrap().split('"').next().unwrap();
        insta::assert_snapshot!(format!("{}-messages", dialect.name()), messages.replace(choices, "…"));
        assert!(wait(host.answer(dialect, &json!({"role": "assistant", "content": "No call."}))).is_empty());
    }
}
