//! A place in a schema, and what it says of a value's shape.

use std::collections::VecDeque;

use jsonschema::Validator;
use percent_encoding::percent_decode_str;
use serde_json::{Number, Value, json};

/// Alternatives are followed until this many schemas are found for one place.
const MAX_ALTERNATIVES: usize = 256;

/// A schema, together with the root schema that its `$ref`s point into.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    root: &'a Value,
    pub(crate) schema: &'a Value,
}

impl<'a> Node<'a> {
    pub(crate) fn root(root: &'a Value) -> Self {
        Self { root, schema: root }
    }

    pub(crate) fn at(self, schema: &'a Value) -> Self {
        Self { schema, ..self }
    }

    pub(crate) fn list(self, keyword: &str) -> &'a [Value] {
        self.schema.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// The schemas that all apply here: this one, and those that `$ref` and `allOf` lead to.
    pub(crate) fn parts(self) -> Vec<Self> {
        let mut parts = vec![self];
        let mut next = 0;
        while let Some(&part) = parts.get(next) {
            let target = part.schema.get("$ref").and_then(Value::as_str).and_then(|to| resolve(self.root, to));
            for found in target.into_iter().chain(part.list("allOf")) {
                if !parts.iter().any(|known| std::ptr::eq(known.schema, found)) {
                    parts.push(self.at(found));
                }
            }
            next += 1;
        }
        parts
    }

    /// What its reference leads to. One that is not understood counts as one to the root.
    pub(crate) fn target(self) -> Option<Self> {
        let reference =
            ["$ref", "$dynamicRef", "$recursiveRef"].iter().find_map(|key| self.schema.get(key)?.as_str())?;
        Some(self.at(resolve(self.root, reference).unwrap_or(self.root)))
    }

    /// The alternatives of `anyOf` and `oneOf`.
    pub(crate) fn branches(self) -> impl Iterator<Item = Self> + Clone {
        self.list("anyOf").iter().chain(self.list("oneOf")).map(move |branch| self.at(branch))
    }

    /// Empty if any type will do.
    pub(crate) fn types(self) -> impl Iterator<Item = &'a str> + Clone {
        self.schema.get("type").into_iter().chain(self.list("type")).filter_map(Value::as_str)
    }

    pub(crate) fn takes(self, kind: &str) -> bool {
        self.types().any(|known| known == kind)
    }

    /// The only values allowed; empty if there is no such list.
    pub(crate) fn choices(self) -> &'a [Value] {
        self.schema.get("const").map_or_else(|| self.list("enum"), std::slice::from_ref)
    }

    pub(crate) fn required(self) -> impl Iterator<Item = &'a str> {
        self.list("required").iter().filter_map(Value::as_str)
    }

    pub(crate) fn names(self) -> impl Iterator<Item = &'a str> {
        let properties = self.schema.get("properties").and_then(Value::as_object);
        properties.into_iter().flat_map(|properties| properties.keys().map(String::as_str))
    }

    /// The schema of the value under the key `name`.
    pub(crate) fn property(self, name: &str) -> Option<Self> {
        let declared = self.schema.get("properties").and_then(|properties| properties.get(name));
        let schema = declared.or_else(|| self.undeclared_property())?;
        Some(self.at(schema))
    }

    /// The schema of keys that `properties` does not list, if that is known without matching a pattern.
    fn undeclared_property(self) -> Option<&'a Value> {
        let additional = self.schema.get("additionalProperties");
        let Some(Value::Object(patterns)) = self.schema.get("patternProperties") else { return additional };
        // If one pattern is all that allows other keys, as in a map with number keys, it must apply.
        if patterns.len() == 1 && additional == Some(&Value::Bool(false)) { patterns.values().next() } else { None }
    }

    /// The schema of a list's item at `index`.
    pub(crate) fn item(self, index: usize) -> Option<Self> {
        // Older drafts write a tuple as a list under `items`.
        let in_tuple = self.list("prefixItems").get(index).or(self.list("items").get(index));
        let for_all = self.schema.get("items").filter(|items| !items.is_array());
        Some(self.at(in_tuple.or(for_all)?))
    }

    /// One for this place alone.
    pub(crate) fn validator(self) -> Option<Validator> {
        const ROOT: &str = "urn:toolbay:root";
        let mut part = self.schema.clone();
        lead_references_to(ROOT, &mut part);
        let mut root = self.root.clone();
        root.as_object_mut()?.insert("$id".to_owned(), ROOT.into());
        let alone = json!({"allOf": [part], "$defs": {"root": root}});
        jsonschema::options().offline().should_validate_formats(false).build(&alone).ok()
    }

    /// Whether its rules for a string allow `""`.
    pub(crate) fn takes_empty_text(self) -> bool {
        let matches = |pattern| {
            jsonschema::validator_for(&json!({"pattern": pattern})).is_ok_and(|rule| rule.is_valid(&json!("")))
        };
        self.schema["minLength"].as_u64().unwrap_or(0) == 0 && self.schema.get("pattern").is_none_or(matches)
    }

    /// Whether this schema's own `type`, `enum` and `const` allow `value`. Nothing inside the value is checked.
    pub(crate) fn admits(self, value: &Value) -> bool {
        if *self.schema == Value::Bool(false) {
            return false;
        }
        let takes_any_type = self.types().next().is_none();
        if !takes_any_type && !self.types().any(|kind| has_type(value, kind)) {
            return false;
        }
        let is_equal = |choice: &Value| choice == value || (choice.is_number() && choice.as_f64() == value.as_f64());
        self.choices().is_empty() || self.choices().iter().any(is_equal)
    }
}

fn lead_references_to(document: &str, schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|item| lead_references_to(document, item)),
        Value::Object(members) => {
            for (key, member) in members {
                match member {
                    Value::String(target) if key == "$ref" && target.starts_with('#') => target.insert_str(0, document),
                    other => lead_references_to(document, other),
                }
            }
        }
        _ => {}
    }
}

fn has_type(value: &Value, kind: &str) -> bool {
    match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(number) => {
            kind == "number" || (kind == "integer" && number.as_f64().is_some_and(|n| n.fract() == 0.0))
        }
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    }
}

/// Every schema that may apply at `path` in a value, alternatives included.
pub(crate) fn at_path<'a>(root: Node<'a>, path: &[String]) -> Vec<Node<'a>> {
    let mut nodes = with_alternatives([root]);
    for key in path {
        nodes = children(&nodes, key);
    }
    nodes
}

/// Every schema that may apply one level below `nodes`. `key` is an object's key or a list's index.
pub(crate) fn children<'a>(nodes: &[Node<'a>], key: &str) -> Vec<Node<'a>> {
    with_alternatives(own_schemas(nodes, key))
}

/// The same, without what those lead on to.
pub(crate) fn own_schemas<'a>(nodes: &[Node<'a>], key: &str) -> Vec<Node<'a>> {
    let index = key.parse().ok();
    nodes.iter().filter_map(|node| index.and_then(|index| node.item(index)).or(node.property(key))).collect()
}

/// `start`, and all that `$ref`, `allOf`, `anyOf` and `oneOf` lead to from there.
pub(crate) fn with_alternatives<'a>(start: impl IntoIterator<Item = Node<'a>>) -> Vec<Node<'a>> {
    let mut found: Vec<Node<'a>> = Vec::new();
    let mut queue = VecDeque::from_iter(start);
    while found.len() < MAX_ALTERNATIVES {
        let Some(node) = queue.pop_front() else { break };
        for part in node.parts() {
            if !found.iter().any(|known| std::ptr::eq(known.schema, part.schema)) {
                found.push(part);
                queue.extend(part.branches());
            }
        }
    }
    found
}

/// What a `$ref` inside `root` points to.
pub(crate) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let fragment = reference.strip_prefix('#')?;
    if let Some(target) = root.pointer(&percent_decode_str(fragment).decode_utf8_lossy()) {
        return Some(target);
    }
    let tables = ["$defs", "definitions"].into_iter().filter_map(|key| root.get(key)?.as_object());
    let mut definitions = tables.flat_map(|table| table.values());
    definitions.find(|schema| schema.get("$anchor").is_some_and(|name| name == fragment))
}

/// The integer that a number such as `5.0` stands for. From 2^53 up, digits may have been lost.
pub(crate) fn whole_float(number: &Number) -> Option<i64> {
    if !number.is_f64() {
        return None;
    }
    let float = number.as_f64()?;
    if float.fract() == 0.0 && float.abs() < 2f64.powi(53) { Some(float as i64) } else { None }
}
