//! OpenAI's strict mode: every argument is required, and `null` stands for one that is left out.

use serde_json::{Value, json};

use super::walk::{Schema, bottom_up, has_type, keep_only, use_common_keywords};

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
    let (mut properties, mut choices) = (0, 0);
    bottom_up(&mut portable, &mut |schema| {
        expressible &= narrow(schema);
        properties += schema.get("properties").and_then(Value::as_object).map_or(0, Schema::len);
        choices += schema.get("enum").and_then(Value::as_array).map_or(0, Vec::len);
    });
    (expressible && properties <= 5000 && choices <= 1000 && levels(&portable) <= 10).then_some(portable)
}

fn narrow(schema: &mut Schema) -> bool {
    use_common_keywords(schema);
    let has = |keyword: &str| schema.contains_key(keyword);
    if INEXPRESSIBLE.into_iter().any(has)
        || !["type", "anyOf", "$ref"].into_iter().any(has)
        || (has("properties") && has("anyOf"))
    {
        return false;
    }
    if has_type(schema, "object") && !close(schema) {
        return false;
    }
    let knows_format = schema.get("format").and_then(Value::as_str).is_some_and(|format| FORMATS.contains(&format));
    keep_only(schema, &[&KEPT[..], if knows_format { &["format"] } else { &[] }].concat());
    true
}

/// False for a map, or an object of any keys.
fn close(schema: &mut Schema) -> bool {
    let others = schema.insert("additionalProperties".to_owned(), false.into());
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let Value::Object(properties) = schema.entry("properties").or_insert_with(|| json!({})) else {
        return false;
    };
    let is_declared = |name: &Value| name.as_str().is_some_and(|name| properties.contains_key(name));
    if others.map_or(properties.is_empty(), |others| others != false) || !required.iter().all(is_declared) {
        return false;
    }
    for (_, property) in properties.iter_mut().filter(|(name, _)| !required.iter().any(|known| known == *name)) {
        allow_null(property);
    }
    let names: Vec<_> = properties.keys().cloned().collect();
    schema.insert("required".to_owned(), names.into());
    true
}

fn allow_null(property: &mut Value) {
    let add = |list: Option<&mut Value>, entry: Value| match list {
        Some(Value::Array(list)) if !list.contains(&entry) => list.push(entry),
        Some(one @ Value::String(_)) if *one != entry => *one = json!([one.take(), entry]),
        _ => {}
    };
    if property.get("$ref").is_some() {
        *property = json!({"anyOf": [property.take()]});
    }
    add(property.get_mut("type"), "null".into());
    add(property.get_mut("enum"), Value::Null);
    add(property.get_mut("anyOf"), json!({"type": "null"}));
}

fn levels(schema: &Value) -> usize {
    let named = |keyword: &str| schema.get(keyword).and_then(Value::as_object).into_iter().flat_map(Schema::values);
    let below = named("properties").chain(schema.get("items")).map(|child| 1 + levels(child));
    let beside = named("$defs").chain(schema.get("anyOf").and_then(Value::as_array).into_iter().flatten()).map(levels);
    below.chain(beside).max().unwrap_or(0)
}
