//! The part of JSON Schema that Gemini's `parametersJsonSchema` takes.

use serde_json::{Value, json};

use super::walk::{Schema, bottom_up, keep_only, merge, take_list, use_common_keywords};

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
        let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
        for (name, property) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
            if let Some(property) = property.as_object_mut().filter(|_| !required.iter().any(|known| known == name)) {
                drop_null(property);
            }
        }
    });
    portable
}

/// An optional argument needs no `null`: the model can leave it out.
fn drop_null(property: &mut Schema) {
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({"type": "null"}))] {
        if let Some(list) = property
            .get_mut(keyword)
            .and_then(Value::as_array_mut)
            .filter(|list| list.iter().any(|entry| *entry != null))
        {
            list.retain(|entry| *entry != null);
        }
    }
    if let Some(kinds) = property.get_mut("type").filter(|kinds| kinds.is_array() && kinds.get(1).is_none()) {
        *kinds = kinds[0].take();
    }
    if property.get("anyOf").is_some_and(|branches| branches.get(1).is_none()) {
        for only in take_list(property, "anyOf") {
            if only.contains_key("$ref") {
                property.clear();
            }
            merge(property, only);
        }
    }
}
