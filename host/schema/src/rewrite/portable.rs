//! A schema that every provider takes. It may say less than the tool's own, which the host enforces.

use serde_json::{Map, Value, json};

use super::inline::{Inlined, inline_references};
use super::walk::{Schema, add_to_description, bottom_up, has_type, merge, spell_out, take_list};

pub(super) fn rewrite(original: &Value) -> Value {
    let Inlined { mut schema, names_a_draft } = inline_references(original);
    spell_out(&mut schema);
    bottom_up(&mut schema, &mut simplify);
    if names_a_draft {
        bottom_up(&mut schema, &mut drop_older_keywords);
    }
    if let Value::Object(root) = &mut schema {
        flatten_root(root);
    }
    schema
}

/// Providers read a schema as draft 2020-12, in which a keyword of an older one may be an error.
fn drop_older_keywords(schema: &mut Schema) {
    schema.retain(|keyword, value| jsonschema::draft202012::meta::is_valid(&json!({ keyword: value })));
}

fn simplify(schema: &mut Schema) {
    if (has_type(schema, "integer") || has_type(schema, "number")) && !has_type(schema, "string") {
        schema.shift_remove("format");
    }
    let all_of = schema.get("allOf").and_then(Value::as_array);
    if all_of.is_some_and(|parts| parts.iter().all(|part| part.get("$ref").is_none())) {
        for part in take_list(schema, "allOf") {
            merge(schema, part);
        }
    }
    // Older drafts write a tuple as a list under `items`.
    if let Some(items @ Value::Array(_)) = schema.get_mut("items") {
        let tuple = items.take();
        schema.insert("prefixItems".to_owned(), tuple);
    }
    // OpenAI refuses a list without `items`, even a tuple.
    if has_type(schema, "array") && !schema.get("items").is_some_and(Value::is_object) {
        schema.insert("items".to_owned(), json!({}));
    }
    for keyword in ["oneOf", "anyOf"] {
        join_constants(schema, keyword);
    }
}

/// If every branch under `keyword` only lists strings, they become one `enum`, and their
/// descriptions join that of `schema`. A Rust enum with doc comments has such a branch for each variant.
fn join_constants(schema: &mut Schema, keyword: &str) {
    let Some(Value::Array(branches)) = schema.get(keyword) else { return };
    let mut values = Vec::new();
    let mut notes = Vec::new();
    for branch in branches {
        let Some(listed) = listed_strings(branch) else { return };
        values.extend_from_slice(listed);
        if let ([value], Some(description)) = (listed, branch["description"].as_str()) {
            notes.push(format!("{value}: {description}"));
        }
    }
    schema.shift_remove(keyword);
    schema.insert("type".to_owned(), "string".into());
    schema.insert("enum".to_owned(), values.into());
    for note in notes {
        add_to_description(schema, &note);
    }
}

/// The `const` or the `enum` of `branch`, if it has only strings.
fn listed_strings(branch: &Value) -> Option<&[Value]> {
    let listed = match branch.get("const") {
        Some(only) => std::slice::from_ref(only),
        None => branch.get("enum")?.as_array()?,
    };
    if listed.iter().all(Value::is_string) { Some(listed) } else { None }
}

/// Providers refuse alternatives and conditions at the top, so their arguments become optional ones.
fn flatten_root(root: &mut Schema) {
    let mut branches = take_list(root, "oneOf");
    branches.extend(take_list(root, "anyOf"));
    for keyword in ["then", "else"] {
        if let Some(Value::Object(branch)) = root.shift_remove(keyword) {
            branches.push(branch);
        }
    }
    for keyword in ["allOf", "if", "not", "enum", "const"] {
        root.shift_remove(keyword);
    }
    // For each argument, the list of the different schemas that the branches give it.
    let mut forms_by_name = Map::new();
    for branch in &branches {
        let Some(Value::Object(properties)) = branch.get("properties") else { continue };
        for (name, property) in properties {
            let Value::Array(forms) = forms_by_name.entry(name).or_insert_with(|| json!([])) else { continue };
            if !forms.contains(property) {
                forms.push(property.clone());
            }
        }
    }
    let Some(Value::Object(properties)) = root.get_mut("properties") else { return };
    for (name, forms) in forms_by_name {
        let has_several = forms.get(1).is_some();
        let mut property = if has_several { json!({ "anyOf": forms }) } else { forms[0].clone() };
        bottom_up(&mut property, &mut simplify);
        properties.entry(name).or_insert(property);
    }
}
