//! Steps that the rewrites share. They tell keywords from data, so an argument named `type` or
//! `default` is never taken for one.

use serde_json::{Map, Value, json};

pub(super) type Schema = Map<String, Value>;

/// Keywords that hold a map from names to schemas.
const NAMED: [&str; 5] = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
/// Keywords that hold a schema, or a list of schemas.
const DIRECT: [&str; 15] = [
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
];

/// Visits the schemas directly inside `schema`, each with the keyword that holds it.
pub(super) fn children(schema: &mut Schema, mut visit: impl FnMut(&str, &mut Value)) {
    for (keyword, value) in schema {
        if NAMED.contains(&keyword.as_str()) {
            let Value::Object(named) = value else { continue };
            for child in named.values_mut() {
                visit(keyword, child);
            }
        } else if DIRECT.contains(&keyword.as_str()) {
            let list = match value {
                Value::Array(list) => list.as_mut_slice(),
                single => std::slice::from_mut(single),
            };
            for child in list {
                visit(keyword, child);
            }
        }
    }
}

/// Applies `change` to every schema object, the innermost first.
pub(super) fn bottom_up(schema: &mut Value, change: &mut impl FnMut(&mut Schema)) {
    if let Value::Object(object) = schema {
        children(object, |_, child| bottom_up(child, change));
        change(object);
    }
}

/// Writes a tool's schema as all clients can read it, with the same meaning: some refuse a whole
/// list of tools over one `true`, or a missing `properties`.
pub(crate) fn spell_out(schema: &mut Value) {
    bottom_up(schema, &mut |object| {
        children(object, |keyword, child| {
            // Every client expects a boolean under these.
            if keyword.starts_with("additional") || keyword.starts_with("unevaluated") {
                return;
            }
            match child {
                Value::Bool(true) => *child = json!({}),
                Value::Bool(false) if keyword == "properties" => *child = json!({"not": {}}),
                _ => {}
            }
        });
    });
    if let Value::Object(root) = schema {
        root.entry("properties").or_insert_with(|| json!({}));
    }
}

pub(super) fn add_to_description(schema: &mut Schema, line: &str) {
    let text = match schema.get("description").and_then(Value::as_str) {
        Some(known) => format!("{known}\n{line}"),
        None => line.to_owned(),
    };
    schema.insert("description".to_owned(), text.into());
}

/// Removes all keywords but `kept`. The model still learns of simple rules from the description,
/// and the host still enforces them all.
pub(super) fn keep_only(schema: &mut Schema, kept: &[&str]) {
    const WORTH_MENTIONING: [&str; 10] = [
        "default",
        "format",
        "pattern",
        "minLength",
        "maxLength",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "multipleOf",
        "uniqueItems",
        "examples",
    ];
    let mut mentioned = Vec::new();
    schema.retain(|keyword, value| {
        let keep = kept.contains(&keyword.as_str());
        if !keep && WORTH_MENTIONING.contains(&keyword.as_str()) && !value.is_null() {
            mentioned.push(format!("{keyword}: {value}"));
        }
        keep
    });
    if !mentioned.is_empty() {
        add_to_description(schema, &format!("({})", mentioned.join(", ")));
    }
}

/// Providers know `anyOf` and a one-item `enum` better than `oneOf` and `const`.
pub(super) fn use_common_keywords(schema: &mut Schema) {
    if !schema.contains_key("anyOf") {
        if let Some(branches) = schema.shift_remove("oneOf") {
            schema.insert("anyOf".to_owned(), branches);
        }
    }
    if let Some(only) = schema.shift_remove("const") {
        schema.insert("enum".to_owned(), json!([only]));
    }
    if schema.get("enum").and_then(Value::as_array).is_some_and(|values| values.iter().all(Value::is_string)) {
        schema.entry("type").or_insert("string".into());
    }
}

/// Adds what `other` says to `schema`, whose own keywords win.
pub(super) fn merge(schema: &mut Schema, other: Schema) {
    for (keyword, value) in other {
        let Some(own) = schema.get_mut(&keyword) else {
            schema.insert(keyword, value);
            continue;
        };
        match (keyword.as_str(), own, value) {
            ("properties", Value::Object(own), Value::Object(more)) => merge_properties(own, more),
            ("required", Value::Array(own), Value::Array(mut more)) => {
                more.retain(|name| !own.contains(name));
                own.extend(more);
            }
            _ => {}
        }
    }
}

fn merge_properties(properties: &mut Map<String, Value>, more: Map<String, Value>) {
    for (name, property) in more {
        let own = properties.entry(name).or_insert_with(|| json!({}));
        if let (Value::Object(own), Value::Object(property)) = (own, property) {
            merge(own, property);
        }
    }
}

pub(super) fn required_names(schema: &Schema) -> Vec<Value> {
    schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default()
}

/// Removes `keyword`, and returns the schema objects that it listed.
pub(super) fn take_list(schema: &mut Schema, keyword: &str) -> Vec<Schema> {
    let Some(Value::Array(list)) = schema.shift_remove(keyword) else { return Vec::new() };
    list.into_iter().filter_map(|entry| if let Value::Object(entry) = entry { Some(entry) } else { None }).collect()
}

pub(super) fn has_type(schema: &Schema, kind: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(kinds)) => kinds.iter().any(|known| known == kind),
        known => known.is_some_and(|known| known == kind),
    }
}
