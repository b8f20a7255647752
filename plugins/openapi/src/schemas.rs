//! The schemas of one tool, with what they refer to, and nothing else of the document.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Map;
use toolbay_plugin::prelude::*;

use crate::document::Document;

/// Their values are data, in which `$ref` means nothing.
const DATA: [&str; 4] = ["default", "enum", "const", "examples"];
/// Their keys are names, and their values schemas.
const NAMED: [&str; 4] = ["properties", "patternProperties", "dependentSchemas", "$defs"];
const OF_NO_USE_TO_A_MODEL: [&str; 4] = ["example", "xml", "externalDocs", "discriminator"];
/// Of a schema and those in its `allOf`, at any depth.
const MOST_PARTS: usize = 64;

pub struct Schemas<'a> {
    document: &'a Document,
    /// The name under `$defs` for each reference.
    names: HashMap<&'a str, String>,
    taken: HashSet<String>,
    /// The nearest to the tool's own arguments come first.
    uncopied: VecDeque<&'a str>,
}

impl<'a> Schemas<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self { document, names: HashMap::new(), taken: HashSet::new(), uncopied: VecDeque::new() }
    }

    /// A copy of `schema`, whose references lead to [`definitions`](Self::definitions).
    pub fn copy(&mut self, schema: &'a Value) -> Value {
        let mut copy = self.copy_part(schema, schema);
        let subtypes = self.subtypes_of(schema);
        if !subtypes.is_empty()
            && let Some(own) = copy.as_object_mut().and_then(|copy| copy.remove("$ref"))
        {
            let choices = subtypes.iter().map(|subtype| self.reference_to(subtype)).chain([own]);
            copy["anyOf"] = choices.map(|choice| json!({"$ref": choice})).collect();
        }
        copy
    }

    /// Where `schema` refers to one with a discriminator, a value may be of any schema that extends that.
    fn subtypes_of(&self, schema: &Value) -> &'a [String] {
        let Some(target) = schema["$ref"].as_str() else { return &[] };
        let lists_none = |base: &Value| base.get("oneOf").or(base.get("anyOf")).is_none();
        match self.document.at(target) {
            Ok(base) if base.get("discriminator").is_some() && lists_none(base) => self.document.subtypes_of(target),
            _ => &[],
        }
    }

    /// `schema` is `whole`, or is in its `allOf`.
    fn copy_part(&mut self, schema: &'a Value, whole: &'a Value) -> Value {
        let fields = match schema {
            Value::Object(fields) => fields,
            Value::Array(all) => return all.iter().map(|inner| self.copy(inner)).collect(),
            other => return other.clone(),
        };
        let mut copy = Map::new();
        for (keyword, value) in fields {
            let value = match (keyword.as_str(), value) {
                (unused, _) if unused.starts_with("x-") || OF_NO_USE_TO_A_MODEL.contains(&unused) => continue,
                ("$ref", Value::String(target)) => self.reference_to(target),
                ("required", Value::Array(names)) => {
                    names.iter().filter(|name| !self.has_read_only(whole, name)).cloned().collect()
                }
                ("allOf", Value::Array(parts)) => {
                    parts.iter().map(|part| self.copy_part(self.in_place(part, whole), whole)).collect()
                }
                ("pattern", Value::String(pattern)) if !self.document.is_portable(pattern) => continue,
                ("patternProperties", Value::Object(all)) if !all.keys().all(|key| self.document.is_portable(key)) => {
                    json!({"": {}})
                }
                (data, _) if DATA.contains(&data) => value.clone(),
                (named, Value::Object(all)) if NAMED.contains(&named) => {
                    all.iter().map(|(name, inner)| (name.clone(), self.copy(inner))).collect()
                }
                _ => self.copy(value),
            };
            copy.insert(keyword.clone(), value);
        }
        // The API checks it, and the model can still read it.
        if let (Some(pattern), false) = (schema["pattern"].as_str(), copy.contains_key("pattern")) {
            let description = schema["description"].as_str().unwrap_or_default();
            copy.insert("description".to_owned(), format!("{description} It must match {pattern}").trim_start().into());
        }
        // A discriminator picks among choices that often overlap, which `oneOf` alone would refuse.
        if let Some(choices) = copy.remove("oneOf") {
            copy.entry("anyOf").or_insert(choices);
        }
        copy.into()
    }

    /// What `part` refers to, if that requires a property which only the rest of `whole` makes read-only. Else `part`.
    fn in_place(&self, part: &'a Value, whole: &'a Value) -> &'a Value {
        let Ok(real) = self.document.follow(part) else { return part };
        let mut required = real["required"].as_array().into_iter().flatten();
        let needs_a_copy = required.any(|name| self.has_read_only(whole, name) && !self.has_read_only(real, name));
        // One with parts or references of its own could lead back to `whole`.
        if needs_a_copy && !real.to_string().contains("\"allOf\"") { real } else { part }
    }

    /// `schema`, and all that `$ref` and `allOf` lead to from there.
    fn parts(&self, schema: &'a Value) -> Vec<&'a Value> {
        let mut parts = vec![schema];
        let mut next = 0;
        while let Some(&part) = parts.get(next)
            && next < MOST_PARTS
        {
            parts.extend(part["$ref"].as_str().and_then(|target| self.document.at(target).ok()));
            parts.extend(part["allOf"].as_array().into_iter().flatten());
            next += 1;
        }
        parts
    }

    /// Such a property is required only in a response.
    pub fn is_read_only(&self, property: &'a Value) -> bool {
        self.parts(property).iter().any(|part| part["readOnly"] == true)
    }

    fn has_read_only(&self, schema: &'a Value, name: &Value) -> bool {
        let name = name.as_str().unwrap_or_default();
        self.parts(schema)
            .iter()
            .filter_map(|part| part["properties"].get(name))
            .any(|property| self.is_read_only(property))
    }

    fn reference_to(&mut self, target: &'a str) -> Value {
        if !self.names.contains_key(target) {
            let last = target.rsplit('/').next().unwrap_or_default();
            let mut name = last.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            while !self.taken.insert(name.clone()) {
                name.push('_');
            }
            self.names.insert(target, name);
            self.uncopied.push_back(target);
        }
        format!("#/$defs/{}", self.names[target]).into()
    }

    /// Each schema that a copy refers to, once, so that cycles end. Where all schemas lead to each other, each tool
    /// would hold the whole document. So once these have `most_bytes`, the rest are only named, and the API checks them.
    pub fn definitions(mut self, most_bytes: usize) -> Result<Map<String, Value>> {
        let mut definitions = Map::new();
        let nearest = self.uncopied.len();
        let mut bytes = 0;
        while let Some(target) = self.uncopied.pop_front() {
            let schema = self.document.at(target)?;
            let real = self.document.follow(schema)?;
            let mut copy = json!({"description": "Its details are left out; see the API's documentation."});
            if bytes < most_bytes || definitions.len() < nearest || real.get("enum").is_some() {
                copy = self.copy_part(schema, schema);
                bytes += copy.to_string().len();
            } else if let Some(kind) = real.get("type")
                && real["nullable"] != true
            {
                copy["type"] = kind.clone();
            }
            definitions.insert(self.names[target].clone(), copy);
        }
        Ok(definitions)
    }
}
