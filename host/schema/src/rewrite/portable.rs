//! A schema that every provider takes. It may say less than the tool's own, which the host enforces.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::walk::{Schema, add_to_description, bottom_up, children, has_type, merge, spell_out, take_list};
use crate::limits::{SCHEMA_BYTES, SCHEMA_DEPTH};
use crate::node::resolve;
use crate::size::measure;

pub(super) fn rewrite(original: &Value) -> Value {
    let mut inliner = Inliner {
        root: original,
        open: vec![original],
        kept: Vec::new(),
        names: HashMap::new(),
        budget: SCHEMA_BYTES,
        names_a_draft: false,
    };
    let mut schema = original.clone();
    inliner.inline(&mut schema, 0);
    // The root must stay an object, so a reference that cannot be inlined there is left out.
    if schema.get("$ref").is_some() {
        schema = original.clone();
        schema.as_object_mut().map(|root| root.shift_remove("$ref"));
        inliner.inline(&mut schema, 0);
    }
    let mut definitions = Schema::new();
    while let Some(&target) = inliner.kept.get(definitions.len()) {
        let mut definition = target.clone();
        inliner.inline(&mut definition, 0);
        definitions.insert(inliner.names[&std::ptr::from_ref(target)].clone(), definition);
    }
    if !definitions.is_empty() {
        schema["$defs"] = definitions.into();
    }
    spell_out(&mut schema);
    bottom_up(&mut schema, &mut simplify);
    if inliner.names_a_draft {
        bottom_up(&mut schema, &mut drop_older_keywords);
    }
    if let Value::Object(root) = &mut schema {
        flatten_root(root);
    }
    schema
}

/// Replaces each `$ref` by its target, but for those that would never end or grow too large.
struct Inliner<'a> {
    root: &'a Value,
    /// The targets being inlined now.
    open: Vec<&'a Value>,
    /// The targets that stay behind a reference, and their names.
    kept: Vec<&'a Value>,
    names: HashMap<*const Value, String>,
    budget: usize,
    names_a_draft: bool,
}

impl<'a> Inliner<'a> {
    fn inline(&mut self, schema: &mut Value, depth: usize) {
        let Value::Object(object) = schema else { return };
        self.names_a_draft |= object.contains_key("$schema");
        for keyword in ["$schema", "$id", "$anchor", "$comment", "$defs", "definitions"] {
            object.shift_remove(keyword);
        }
        children(object, |_, child| self.inline(child, depth + 1));
        let Some(Value::String(reference)) = object.shift_remove("$ref") else { return };
        let Some(target) = resolve(self.root, &reference) else { return };
        let is_recursive = self.open.iter().any(|open| std::ptr::eq(*open, target));
        let may_inline =
            !is_recursive && !self.names.contains_key(&std::ptr::from_ref(target)) && depth < SCHEMA_DEPTH / 2;
        let size = || measure(target, SCHEMA_DEPTH).map_or(usize::MAX, |size| size.bytes);
        if let Some(left) = may_inline.then(size).and_then(|size| self.budget.checked_sub(size)) {
            self.budget = left;
            let mut copy = target.clone();
            self.open.push(target);
            self.inline(&mut copy, depth + 1);
            self.open.pop();
            match copy {
                Value::Object(copy) if copy.contains_key("$ref") => *object = copy,
                Value::Object(copy) => merge(object, copy),
                _ => {}
            }
        } else {
            // OpenAI's strict mode and Gemini allow nothing beside a `$ref`.
            *schema = json!({"$ref": format!("#/$defs/{}", self.name(target, &reference))});
        }
    }

    fn name(&mut self, target: &'a Value, reference: &str) -> &str {
        let number = self.kept.len();
        self.names.entry(std::ptr::from_ref(target)).or_insert_with(|| {
            self.kept.push(target);
            let last = reference.rsplit('/').next().unwrap_or_default();
            format!("{}_{number}", last.replace(|c: char| !c.is_ascii_alphanumeric(), ""))
        })
    }
}

/// Providers read a schema as draft 2020-12, in which a keyword of an older one may be an error.
fn drop_older_keywords(schema: &mut Schema) {
    schema.retain(|keyword, value| jsonschema::draft202012::meta::is_valid(&json!({ keyword: value })));
}

fn simplify(schema: &mut Schema) {
    if (has_type(schema, "integer") || has_type(schema, "number")) && !has_type(schema, "string") {
        schema.shift_remove("format");
    }
    if schema
        .get("allOf")
        .and_then(Value::as_array)
        .is_some_and(|parts| parts.iter().all(|part| part.get("$ref").is_none()))
    {
        take_list(schema, "allOf").into_iter().for_each(|part| merge(schema, part));
    }
    if let Some(tuple) = schema.get_mut("items").filter(|items| items.is_array()).map(Value::take) {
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

/// An enum with doc comments arrives as one branch a value. It becomes one `enum`.
fn join_constants(schema: &mut Schema, keyword: &str) -> Option<()> {
    let (mut values, mut notes) = (Vec::new(), Vec::new());
    for branch in schema.get(keyword)?.as_array()? {
        let own = branch.get("const").map(std::slice::from_ref).or_else(|| Some(branch.get("enum")?.as_array()?))?;
        values.extend(own.iter().map(|value| value.is_string().then(|| value.clone())).collect::<Option<Vec<_>>>()?);
        if let ([value], Some(description)) = (own, branch["description"].as_str()) {
            notes.push(format!("{value}: {description}"));
        }
    }
    schema.shift_remove(keyword);
    schema.insert("type".to_owned(), "string".into());
    schema.insert("enum".to_owned(), values.into());
    notes.iter().for_each(|note| add_to_description(schema, note));
    Some(())
}

/// Providers refuse alternatives and conditions at the top, so their arguments become optional ones.
fn flatten_root(root: &mut Schema) {
    let mut branches = take_list(root, "oneOf");
    branches.extend(take_list(root, "anyOf"));
    branches
        .extend(["then", "else"].into_iter().filter_map(|keyword| root.shift_remove(keyword)?.as_object().cloned()));
    for keyword in ["allOf", "if", "not", "enum", "const"] {
        root.shift_remove(keyword);
    }
    let mut offered: Schema = Schema::new();
    for (name, property) in branches.iter().filter_map(|branch| branch.get("properties")?.as_object()).flatten() {
        if let Value::Array(forms) = offered.entry(name).or_insert_with(|| json!([]))
            && !forms.contains(property)
        {
            forms.push(property.clone());
        }
    }
    let Some(Value::Object(properties)) = root.get_mut("properties") else { return };
    for (name, forms) in offered {
        let mut property = if forms.get(1).is_some() { json!({ "anyOf": forms }) } else { forms[0].clone() };
        bottom_up(&mut property, &mut simplify);
        properties.entry(name).or_insert(property);
    }
}
