//! Replaces each `$ref` by its target. A target that is recursive, or would make the schema too
//! large or too deep, stays behind a reference into a new `$defs`.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::walk::{children, merge};
use crate::limits::{SCHEMA_BYTES, SCHEMA_DEPTH};
use crate::node::resolve;
use crate::size::measure;

pub(super) struct Inlined {
    pub(super) schema: Value,
    /// Whether any part had a `$schema`, and so may be written in an older draft.
    pub(super) names_a_draft: bool,
}

pub(super) fn inline_references(original: &Value) -> Inlined {
    let mut inliner = Inliner {
        root: original,
        in_progress: vec![original],
        kept: Vec::new(),
        names: HashMap::new(),
        bytes_left: SCHEMA_BYTES,
        names_a_draft: false,
    };
    let mut schema = original.clone();
    inliner.inline(&mut schema, 0);
    // The root must stay an object, so a reference that cannot be inlined there is left out.
    if schema.get("$ref").is_some() {
        schema = original.clone();
        if let Value::Object(root) = &mut schema {
            root.shift_remove("$ref");
        }
        inliner.inline(&mut schema, 0);
    }
    // Writing one definition may add more to `kept`.
    let mut definitions = Map::new();
    while let Some(&target) = inliner.kept.get(definitions.len()) {
        let mut definition = target.clone();
        inliner.inline(&mut definition, 0);
        definitions.insert(inliner.names[&std::ptr::from_ref(target)].clone(), definition);
    }
    if !definitions.is_empty() {
        schema["$defs"] = definitions.into();
    }
    Inlined { schema, names_a_draft: inliner.names_a_draft }
}

struct Inliner<'a> {
    root: &'a Value,
    /// The targets that are being inlined, outermost first.
    in_progress: Vec<&'a Value>,
    /// The targets that stay behind a reference.
    kept: Vec<&'a Value>,
    /// The name in `$defs` of each of `kept`, by its address.
    names: HashMap<*const Value, String>,
    /// How much the schema may still grow.
    bytes_left: usize,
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
        if !self.reserve(target, depth) {
            // OpenAI's strict mode and Gemini allow nothing beside a `$ref`.
            *schema = json!({"$ref": format!("#/$defs/{}", self.keep(target, &reference))});
            return;
        }
        let mut copy = target.clone();
        self.in_progress.push(target);
        self.inline(&mut copy, depth + 1);
        self.in_progress.pop();
        match copy {
            Value::Object(copy) if copy.contains_key("$ref") => *object = copy,
            Value::Object(copy) => merge(object, copy),
            _ => {}
        }
    }

    /// Returns whether `target` may be inlined at `depth`, and if so takes its size from `bytes_left`.
    fn reserve(&mut self, target: &Value, depth: usize) -> bool {
        let is_recursive = self.in_progress.iter().any(|outer| std::ptr::eq(*outer, target));
        let is_kept = self.names.contains_key(&std::ptr::from_ref(target));
        if is_recursive || is_kept || depth >= SCHEMA_DEPTH / 2 {
            return false;
        }
        match measure(target, SCHEMA_DEPTH) {
            Some(size) if size.bytes <= self.bytes_left => {
                self.bytes_left -= size.bytes;
                true
            }
            _ => false,
        }
    }

    /// Keeps `target` as a definition, and returns its name.
    fn keep(&mut self, target: &'a Value, reference: &str) -> &str {
        let number = self.kept.len();
        self.names.entry(std::ptr::from_ref(target)).or_insert_with(|| {
            self.kept.push(target);
            let last = reference.rsplit('/').next().unwrap_or_default();
            format!("{}_{number}", last.replace(|c: char| !c.is_ascii_alphanumeric(), ""))
        })
    }
}
