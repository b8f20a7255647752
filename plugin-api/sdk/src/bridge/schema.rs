//! Schemas of older drafts, of OpenAPI 3.0, and with harmless faults, as JSON Schema 2020-12.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

type Schema = Map<String, Value>;

/// What a keyword takes. One that holds anything else is dropped.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Schema,
    Schemas,
    NamedSchemas,
    Text,
    Number,
    Count,
    Flag,
    List,
}

fn takes(keyword: &str) -> Option<Takes> {
    Some(match keyword {
        "items" | "contains" | "propertyNames" | "not" | "if" | "then" | "else" => Takes::Schema,
        "additionalProperties" | "unevaluatedProperties" | "unevaluatedItems" => Takes::Schema,
        "prefixItems" | "allOf" | "anyOf" | "oneOf" => Takes::Schemas,
        "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => Takes::NamedSchemas,
        "title" | "description" | "format" | "pattern" | "$ref" | "$comment" => Takes::Text,
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => Takes::Number,
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => Takes::Count,
        "uniqueItems" | "readOnly" | "writeOnly" | "deprecated" => Takes::Flag,
        "enum" | "examples" | "required" => Takes::List,
        _ => return None,
    })
}

/// `schema` as a host takes it for a tool: of an object, in the current draft. A rule that cannot be understood is
/// dropped, so the result never refuses what its author meant to accept.
pub fn tool_schema(mut schema: Value) -> Value {
    if !schema.is_object() {
        schema = json!({});
    }
    visit(&mut schema, &mut bring_up_to_date);
    let whole = schema.clone();
    visit(&mut schema, &mut |part| {
        if part.get("$ref").and_then(Value::as_str).is_some_and(|target| !leads_to_a_schema(&whole, target)) {
            part.remove("$ref");
        }
    });
    schema["type"] = json!("object");
    schema
}

/// Changes `schema`, and then each one inside it.
fn visit(schema: &mut Value, change: &mut impl FnMut(&mut Schema)) {
    let Value::Object(schema) = schema else { return };
    change(schema);
    for (keyword, value) in schema {
        match (takes(keyword), value) {
            (Some(Takes::Schema), inner) => visit(inner, change),
            (Some(Takes::Schemas), Value::Array(all)) => all.iter_mut().for_each(|inner| visit(inner, change)),
            (Some(Takes::NamedSchemas), Value::Object(all)) => all.values_mut().for_each(|inner| visit(inner, change)),
            _ => {}
        }
    }
}

fn leads_to_a_schema(whole: &Value, target: &str) -> bool {
    let Some(pointer) = target.strip_prefix('#') else { return false };
    whole.pointer(&percent_decode_str(pointer).decode_utf8_lossy()).is_some_and(is_schema)
}

fn is_schema(value: &Value) -> bool {
    value.is_object() || value.is_boolean()
}

fn bring_up_to_date(schema: &mut Schema) {
    // These would make it a document of its own, from which a `$ref` means something else.
    schema.retain(|keyword, _| !["$schema", "$id", "id", "$async"].contains(&keyword.as_str()));
    move_bounds(schema);
    move_tuple(schema);
    move_dependencies(schema);
    gather_required(schema);
    name_types(schema);
    quote_choices(schema);
    remove_repeated_choices(schema);
    schema.retain(|keyword, value| takes(keyword).is_none_or(|takes| make_fit(value, takes)));
    if schema.get("multipleOf").and_then(Value::as_f64).is_some_and(|step| step <= 0.0) {
        schema.remove("multipleOf");
    }
    if schema.get("pattern").and_then(Value::as_str).is_some_and(is_foreign_pattern) {
        schema.remove("pattern");
    }
    allow_null(schema);
}

/// Before draft 6, `exclusiveMinimum` was a flag on `minimum`.
fn move_bounds(schema: &mut Schema) {
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if schema.get(flag) == Some(&Value::Bool(true)) {
            let limit = schema.remove(bound).unwrap_or_default();
            schema.insert(flag.to_owned(), limit);
        }
    }
}

/// Before 2020-12, a tuple was a list under `items`.
fn move_tuple(schema: &mut Schema) {
    let rest = schema.remove("additionalItems");
    if schema.get("items").is_some_and(Value::is_array) {
        let first = schema.insert("items".to_owned(), rest.unwrap_or_else(|| json!({})));
        schema.insert("prefixItems".to_owned(), first.unwrap_or_default());
    }
}

/// Before 2019-09, `dependencies` held both lists of names and schemas.
fn move_dependencies(schema: &mut Schema) {
    let Some(Value::Object(given)) = schema.remove("dependencies") else { return };
    let as_schema =
        |(name, rule): (String, Value)| (name, if rule.is_array() { json!({"required": rule}) } else { rule });
    schema.entry("dependentSchemas").or_insert_with(|| given.into_iter().map(as_schema).collect());
}

/// In draft 3, and in many a schema that was typed by hand, a property says itself that it is required.
fn gather_required(schema: &mut Schema) {
    let listed = schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    let marked = properties.filter(|(_, property)| property["required"] == true).map(|(name, _)| name.as_str());
    let mut required = Vec::new();
    for name in listed.chain(marked).map(Value::from) {
        if !required.contains(&name) {
            required.push(name);
        }
    }
    if schema.contains_key("required") || !required.is_empty() {
        schema.insert("required".to_owned(), required.into());
    }
}

fn name_types(schema: &mut Schema) {
    let Some(given) = schema.get_mut("type") else { return };
    let given_names = match &*given {
        Value::Array(all) => all.as_slice(),
        one => std::slice::from_ref(one),
    };
    let mut names = Vec::new();
    for given_name in given_names {
        let name = match given_name.as_str().unwrap_or_default().to_lowercase().as_str() {
            "string" | "str" => "string",
            "integer" | "int" | "long" => "integer",
            "number" | "float" | "double" => "number",
            "boolean" | "bool" => "boolean",
            "array" | "list" => "array",
            "object" | "dict" => "object",
            "null" | "none" => "null",
            _ => {
                names.clear();
                break;
            }
        };
        if !names.contains(&name) {
            names.push(name);
        }
    }
    match names[..] {
        [] => drop(schema.remove("type")),
        [one] => *given = one.into(),
        _ => *given = names.into(),
    }
}

/// In YAML, `enum: [1, 2]` is often typed for the strings "1" and "2", and no string would then be valid.
fn quote_choices(schema: &mut Schema) {
    if !schema.contains_key("enum") {
        return;
    }
    let types = [json!("string"), json!(["string", "null"]), json!(["null", "string"])];
    if !schema.get("type").is_some_and(|given| types.contains(given)) {
        return;
    }
    let Some(Value::Array(choices)) = schema.get_mut("enum") else { return };
    // 1.10 has been read as 1.1, and True as true, so what was typed is not known.
    if choices.iter().any(|choice| choice.is_f64() || choice.is_boolean()) {
        schema.remove("enum");
        return;
    }
    for choice in choices.iter_mut().filter(|choice| choice.is_number()) {
        *choice = choice.to_string().into();
    }
    if let Some(default @ Value::Number(_)) = schema.get_mut("default") {
        *default = default.to_string().into();
    }
}

/// Ajv, which clients check schemas with, refuses a list that has one twice.
fn remove_repeated_choices(schema: &mut Schema) {
    let Some(Value::Array(choices)) = schema.get_mut("enum") else { return };
    let mut seen = HashSet::new();
    // 1 and 1.0 are the same.
    choices.retain(|choice| seen.insert(choice.to_string().trim_end_matches(".0").to_owned()));
}

/// Returns whether `value` can stay.
fn make_fit(value: &mut Value, takes: Takes) -> bool {
    let open_up = |inner: &mut Value| {
        if !is_schema(inner) {
            *inner = json!({});
        }
    };
    match (takes, value) {
        (Takes::Schema, inner) => is_schema(inner),
        (Takes::Schemas, Value::Array(all)) => {
            all.iter_mut().for_each(open_up);
            !all.is_empty()
        }
        (Takes::NamedSchemas, Value::Object(all)) => {
            all.values_mut().for_each(open_up);
            true
        }
        (Takes::List, Value::Array(all)) => !all.is_empty(),
        (Takes::Count, count) => count.is_u64(),
        (Takes::Text, Value::String(_)) | (Takes::Number, Value::Number(_)) | (Takes::Flag, Value::Bool(_)) => true,
        _ => false,
    }
}

/// Whether it has a part that JSON Schema's regular expressions lack, such as Python's `(?P<name>` or `\Z`.
fn is_foreign_pattern(pattern: &str) -> bool {
    ["(?P", "(?i", "(?s", "(?m", "(?x", "\\A", "\\Z", "\\z", "\\h"].iter().any(|part| pattern.contains(part))
}

/// OpenAPI 3.0 has `nullable` in place of a type `null`.
fn allow_null(schema: &mut Schema) {
    if schema.remove("nullable") != Some(Value::Bool(true)) {
        return;
    }
    if ["$ref", "allOf", "anyOf", "oneOf"].iter().any(|keyword| schema.contains_key(*keyword)) {
        let description = schema.remove("description");
        let rest = std::mem::take(schema);
        schema.extend(description.map(|text| ("description".to_owned(), text)));
        schema.insert("anyOf".to_owned(), json!([rest, {"type": "null"}]));
        return;
    }
    for (keyword, nothing) in [("type", json!("null")), ("enum", Value::Null)] {
        match schema.get_mut(keyword) {
            Some(Value::Array(all)) if !all.contains(&nothing) => all.push(nothing),
            Some(one @ Value::String(_)) if *one != nothing => *one = json!([one.take(), nothing]),
            _ => {}
        }
    }
}
