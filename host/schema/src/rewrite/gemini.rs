//! The part of JSON Schema that Gemini's `parametersJsonSchema` takes.

use serde_json::{Value, json};

use super::walk::{Schema, bottom_up, keep_only, merge, required_names, take_list, use_common_keywords};

const KEPT: [&str; 17] = [
    "$defs",
    "$ref",
    "type",
    "format",
    "title",
    "description",
    "enum",
    "items",
    "prefixItems",
    "minItems",
    "maxItems",
    "minimum",
    "maximum",
    "anyOf",
    "properties",
    "additionalProperties",
    "required",
];

pub(super) fn rewrite(mut portable: Value) -> Value {
    bottom_up(&mut portable, &mut |schema| {
        use_common_keywords(schema);
        keep_only(schema, &KEPT);
        let required = required_names(schema);
        let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
        for (name, property) in properties {
            let Value::Object(property) = property else { continue };
            if !required.iter().any(|required| required == name) {
                drop_null(property);
            }
        }
    });
    portable
}

/// An optional argument needs no `null`: the model can leave it out.
fn drop_null(property: &mut Schema) {
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({"type": "null"}))] {
        let Some(Value::Array(list)) = property.get_mut(keyword) else { continue };
        if list.iter().any(|entry| *entry != null) {
            list.retain(|entry| *entry != null);
        }
    }
    // A list of one type or one alternative is replaced by that entry.
    if let Some(kinds) = property.get_mut("type") {
        if let Some([only]) = kinds.as_array_mut().map(Vec::as_mut_slice) {
            *kinds = only.take();
        }
    }
    if property.get("anyOf").is_some_and(|branches| branches.get(1).is_none()) {
        for only in take_list(property, "anyOf") {
            // Gemini allows nothing beside a `$ref`.
            if only.contains_key("$ref") {
                property.clear();
            }
            merge(property, only);
        }
    }
}
