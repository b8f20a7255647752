//! OpenAI's strict mode: every argument is required, and `null` stands for one that is left out.

use serde_json::{Value, json};

use super::walk::{Schema, bottom_up, has_type, keep_only, required_names, use_common_keywords};

// OpenAI's limits on a whole schema.
const MAX_PROPERTIES: usize = 5000;
const MAX_ENUM_VALUES: usize = 1000;
const MAX_LEVELS: usize = 10;

const KEPT: [&str; 19] = [
    "type",
    "description",
    "title",
    "enum",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "anyOf",
    "$ref",
    "$defs",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minItems",
    "maxItems",
];
const FORMATS: [&str; 9] = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
/// Dropping one of these would hide which shapes are allowed.
const INEXPRESSIBLE: [&str; 9] = [
    "allOf",
    "oneOf",
    "not",
    "if",
    "dependentRequired",
    "dependentSchemas",
    "patternProperties",
    "prefixItems",
    "contains",
];

/// `None` if strict mode cannot express the schema.
pub(super) fn rewrite(original: &Value, mut portable: Value) -> Option<Value> {
    let mut expressible = ["anyOf", "oneOf", "if", "not"].iter().all(|keyword| original.get(keyword).is_none());
    let mut properties = 0;
    let mut enum_values = 0;
    bottom_up(&mut portable, &mut |schema| {
        expressible &= narrow(schema);
        properties += schema.get("properties").and_then(Value::as_object).map_or(0, Schema::len);
        enum_values += schema.get("enum").and_then(Value::as_array).map_or(0, Vec::len);
    });
    let is_within_limits =
        properties <= MAX_PROPERTIES && enum_values <= MAX_ENUM_VALUES && levels(&portable) <= MAX_LEVELS;
    if expressible && is_within_limits { Some(portable) } else { None }
}

/// Rewrites one schema object for strict mode, and returns whether that is possible.
fn narrow(schema: &mut Schema) -> bool {
    use_common_keywords(schema);
    let has = |keyword: &str| schema.contains_key(keyword);
    let takes_any_type = !has("type") && !has("anyOf") && !has("$ref");
    if INEXPRESSIBLE.into_iter().any(has) || takes_any_type || (has("properties") && has("anyOf")) {
        return false;
    }
    if has_type(schema, "object") && !require_all_properties(schema) {
        return false;
    }
    let mut kept = KEPT.to_vec();
    if schema.get("format").and_then(Value::as_str).is_some_and(|format| FORMATS.contains(&format)) {
        kept.push("format");
    }
    keep_only(schema, &kept);
    true
}

/// Makes every property required and forbids all others. Returns whether that is possible, which
/// it is not for an object whose keys are not all declared, such as a map.
fn require_all_properties(schema: &mut Schema) -> bool {
    let additional = schema.insert("additionalProperties".to_owned(), false.into());
    let required = required_names(schema);
    let Value::Object(properties) = schema.entry("properties").or_insert_with(|| json!({})) else {
        return false;
    };
    let takes_other_keys = match additional {
        Some(additional) => additional != false,
        None => properties.is_empty(),
    };
    let is_declared = |name: &Value| name.as_str().is_some_and(|name| properties.contains_key(name));
    if takes_other_keys || !required.iter().all(is_declared) {
        return false;
    }
    for (name, property) in properties.iter_mut() {
        if !required.iter().any(|required| required == name) {
            allow_null(property);
        }
    }
    let names: Vec<_> = properties.keys().cloned().collect();
    schema.insert("required".to_owned(), names.into());
    true
}

fn allow_null(property: &mut Value) {
    // Nothing may stand beside a `$ref`.
    if property.get("$ref").is_some() {
        *property = json!({"anyOf": [property.take()]});
    }
    for (keyword, entry) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({"type": "null"}))] {
        match property.get_mut(keyword) {
            Some(Value::Array(list)) if !list.contains(&entry) => list.push(entry),
            Some(single @ Value::String(_)) if *single != entry => *single = json!([single.take(), entry]),
            _ => {}
        }
    }
}

/// How deeply objects and lists nest. A definition or an alternative adds no level of its own.
fn levels(schema: &Value) -> usize {
    let named = |keyword: &str| schema.get(keyword).and_then(Value::as_object).into_iter().flat_map(Schema::values);
    let alternatives = schema.get("anyOf").and_then(Value::as_array).into_iter().flatten();
    let below = named("properties").chain(schema.get("items")).map(|child| 1 + levels(child));
    let beside = named("$defs").chain(alternatives).map(levels);
    below.chain(beside).max().unwrap_or(0)
}
