//! A Rust type as the schema that a model sees.

use schemars::generate::{Contract, SchemaSettings};
use schemars::transform::{ReplaceBoolSchemas, Transform, transform_subschemas};
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

/// The schema of the arguments or settings `T`: inlined, and closed to unknown keys.
pub fn schema_for<T: JsonSchema>() -> Value {
    let mut schema = generate::<T>(Contract::Deserialize);
    DenyUnknownKeys.transform(&mut schema);
    schema.to_value()
}

/// The schema of the result `T`, if that is an object: MCP clients accept no other.
pub(crate) fn output_schema_for<T: JsonSchema>() -> Option<Value> {
    let schema = generate::<T>(Contract::Serialize).to_value();
    if schema["type"] == "object" { Some(schema) } else { None }
}

fn generate<T: JsonSchema>(contract: Contract) -> Schema {
    let mut no_booleans = ReplaceBoolSchemas::default();
    no_booleans.skip_additional_properties = true;
    let mut settings = SchemaSettings::draft2020_12().with_transform(no_booleans).with_transform(FormatsToBounds);
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings.contract = contract;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    if schema.get("type").is_some_and(|kind| kind == "object") && schema.get("properties").is_none() {
        schema.insert("properties".to_owned(), json!({}));
    }
    schema
}

/// Replaces formats such as `uint32`, which clients warn of, by the bounds that they stand for.
#[derive(Clone)]
struct FormatsToBounds;

impl Transform for FormatsToBounds {
    fn transform(&mut self, schema: &mut Schema) {
        let format = schema.get("format").and_then(Value::as_str).unwrap_or_default();
        let bounds = match format {
            "int32" => Some((i64::from(i32::MIN), i64::from(i32::MAX))),
            "uint32" => Some((0, i64::from(u32::MAX))),
            _ => None,
        };
        if format.starts_with("int") || format.starts_with("uint") || format == "float" || format == "double" {
            schema.remove("format");
        }
        if let (Some((minimum, maximum)), Some(object)) = (bounds, schema.as_object_mut()) {
            object.entry("minimum").or_insert(minimum.into());
            object.entry("maximum").or_insert(maximum.into());
        }
        transform_subschemas(self, schema);
    }
}

/// Makes a misspelt key an error, rather than a value that is silently dropped.
struct DenyUnknownKeys;

impl Transform for DenyUnknownKeys {
    fn transform(&mut self, schema: &mut Schema) {
        const BRANCHES: [&str; 3] = ["allOf", "anyOf", "oneOf"];
        let is_object = schema.get("properties").is_some();
        let has_branches = BRANCHES.iter().any(|key| schema.get(*key).is_some());
        // A flattened enum spreads one object's keys over several schemas. `additionalProperties` on
        // any of them would refuse the keys of the others.
        let spread = (is_object && has_branches) || schema.get("allOf").is_some();
        let Some(object) = schema.as_object_mut() else { return };
        if spread {
            if !object.contains_key("additionalProperties") {
                object.entry("unevaluatedProperties").or_insert(false.into());
            }
            return;
        }
        if is_object {
            object.entry("additionalProperties").or_insert(false.into());
        }
        transform_subschemas(self, schema);
    }
}
