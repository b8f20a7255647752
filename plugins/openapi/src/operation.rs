//! The tool for one operation: its arguments, and where each goes in a request.

use std::collections::HashSet;

use serde_json::Map;
use toolbay_plugin::bridge;
use toolbay_plugin::prelude::*;

use crate::Config;
use crate::document::Document;
use crate::schemas::Schemas;
use crate::style::{Place, Style};

const METHODS: [&str; 7] = ["get", "head", "options", "post", "put", "patch", "delete"];
/// OpenAPI says to ignore parameters for these headers.
const RESERVED_HEADERS: [&str; 3] = ["accept", "content-type", "authorization"];
/// What the tools share for the schemas that they refer to, beside twice the document's size.
const SCHEMA_BYTES_IN_ALL: usize = 1 << 20;
const SCHEMA_BYTES_OF_A_TOOL: std::ops::RangeInclusive<usize> = 4 << 10..=256 << 10;

/// How to make the request for a call.
pub struct Operation {
    pub method: &'static str,
    /// With `{name}` for each parameter.
    pub path: String,
    pub inputs: Vec<Input>,
    pub body: Option<Body>,
}

/// One argument of the tool.
pub struct Input {
    pub argument: String,
    /// What the API calls it.
    pub name: String,
    pub place: Place,
    pub style: Style,
}

pub struct Body {
    pub content_type: String,
    pub format: Format,
    pub is_required: bool,
    /// The document's `encoding`, for the fields of a form.
    pub encoding: Value,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Format {
    Json,
    Form,
    Multipart,
    Text,
}

/// Every operation that can be a tool, and why each of the others cannot.
pub fn all(document: &Document, config: &Config) -> (Vec<(ToolDefinition, Operation)>, Vec<String>) {
    let mut operations = Vec::new();
    let mut left_out = Vec::new();
    let mut names = HashSet::new();
    let paths = document.root["paths"].as_object().into_iter().flatten().filter(|(path, _)| !path.starts_with("x-"));
    let with_a_body =
        paths.clone().flat_map(|(_, item)| METHODS.map(|method| item[method].get("requestBody"))).flatten().count();
    let schema_bytes = (SCHEMA_BYTES_IN_ALL + 2 * document.bytes) / with_a_body.max(1);
    let schema_bytes = schema_bytes.clamp(*SCHEMA_BYTES_OF_A_TOOL.start(), *SCHEMA_BYTES_OF_A_TOOL.end());
    for (path, item) in paths {
        let item = match document.follow(item) {
            Ok(item) => item,
            Err(error) => {
                left_out.push(format!("{path} is left out: {error}"));
                continue;
            }
        };
        for method in METHODS.into_iter().filter(|method| item[method].is_object()) {
            let reader = Reader::new(document, config);
            match reader.read(method, path, item, schema_bytes) {
                Ok((mut definition, operation)) => {
                    // Documents repeat an `operationId`, though they should not.
                    if !names.insert(definition.name.clone()) {
                        definition.name += &format!(" {method} {path}");
                    }
                    operations.push((definition, operation));
                }
                Err(error) => {
                    let id = item[method]["operationId"].as_str().map(|id| format!(" ({id})")).unwrap_or_default();
                    left_out.push(format!("{} {path}{id} is left out: {error}", method.to_uppercase()));
                }
            }
        }
    }
    let given: Vec<&str> = operations.iter().map(|(definition, _)| definition.name.as_str()).collect();
    for (name, (definition, _)) in bridge::tool_names(&given).into_iter().zip(&mut operations) {
        definition.name = name;
    }
    (operations, left_out)
}

/// Gathers the arguments of one operation.
struct Reader<'a> {
    document: &'a Document,
    /// The model is not asked for what this gives.
    config: &'a Config,
    schemas: Schemas<'a>,
    inputs: Vec<Input>,
    properties: Map<String, Value>,
    required: Vec<String>,
}

impl<'a> Reader<'a> {
    fn new(document: &'a Document, config: &'a Config) -> Self {
        let schemas = Schemas::new(document);
        Self { document, config, schemas, inputs: Vec::new(), properties: Map::new(), required: Vec::new() }
    }

    fn read(
        mut self,
        method: &'static str,
        path: &str,
        item: &'a Value,
        schema_bytes: usize,
    ) -> Result<(ToolDefinition, Operation)> {
        let operation = &item[method];
        // The operation's own parameters come first, and take the place of its path's.
        let lists = [&operation["parameters"], &item["parameters"]].into_iter().filter_map(Value::as_array);
        for parameter in lists.flatten() {
            self.add_parameter(self.document.follow(parameter)?)?;
        }
        for name in path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
            if !self.has(name, Place::Path) {
                self.add(name, Place::Path, Style::default(), json!({"type": "string"}), true);
            }
        }
        let body = self.add_body(self.document.follow(&operation["requestBody"])?)?;

        let mut schema = json!({"required": self.required, "additionalProperties": false});
        schema["properties"] = self.properties.into();
        let definitions = self.schemas.definitions(schema_bytes)?;
        if !definitions.is_empty() {
            schema["$defs"] = definitions.into();
        }
        let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let name = match operation["operationId"].as_str().filter(|id| !id.is_empty()) {
            Some(id) => id.to_owned(),
            None => [method].into_iter().chain(words).collect::<Vec<_>>().join("_"),
        };
        let mut definition = ToolDefinition::new(name, describe(method, path, operation), bridge::tool_schema(schema));
        let hints = &mut definition.annotations;
        hints.open_world = Some(true);
        hints.read_only = Some(["get", "head", "options"].contains(&method));
        hints.destructive = (method == "delete").then_some(true);
        hints.idempotent = ["put", "delete"].contains(&method).then_some(true);
        Ok((definition, Operation { method, path: path.to_owned(), inputs: self.inputs, body }))
    }

    fn has(&self, name: &str, place: Place) -> bool {
        self.inputs.iter().any(|input| input.name == name && input.place == place)
    }

    fn add(&mut self, name: &str, place: Place, style: Style, mut schema: Value, is_required: bool) {
        let mut argument = argument_name(name);
        for number in 2.. {
            if !self.properties.contains_key(&argument) {
                break;
            }
            argument = format!("{}_{number}", argument_name(name));
        }
        // The API's own texts and errors use its name.
        if argument != name && schema.is_object() {
            let description = schema["description"].as_str().unwrap_or_default();
            schema["description"] = format!("Sent as `{name}`. {description}").trim_end().into();
        }
        if is_required {
            self.required.push(argument.clone());
        }
        self.properties.insert(argument.clone(), schema);
        self.inputs.push(Input { argument, name: name.to_owned(), place, style });
    }

    fn add_parameter(&mut self, parameter: &'a Value) -> Result<()> {
        let name = parameter["name"].as_str().context("one of its parameters has no name")?;
        let place = match parameter["in"].as_str() {
            Some("path") => Place::Path,
            Some("query") => Place::Query,
            Some("header") => Place::Header,
            Some("cookie") => Place::Cookie,
            _ => bail!("its parameter `{name}` is in {}, which is no place that is known", parameter["in"]),
        };
        let is_set_elsewhere = match place {
            Place::Header => self
                .config
                .headers
                .keys()
                .map(String::as_str)
                .chain(RESERVED_HEADERS)
                .any(|it| it.eq_ignore_ascii_case(name)),
            Place::Query => self.config.query.contains_key(name),
            _ => false,
        };
        if self.has(name, place) || is_set_elsewhere {
            return Ok(());
        }
        let content = parameter["content"].as_object().and_then(|types| types.iter().next());
        let style = match content {
            Some((content_type, _)) => Style::for_content(content_type),
            None => Style::of(parameter, place)?,
        };
        let schema = self.described(&content.map_or(parameter, |(_, media)| media)["schema"], parameter);
        self.add(name, place, style, schema, place == Place::Path || parameter["required"] == true);
        Ok(())
    }

    fn described(&mut self, schema: &'a Value, owner: &Value) -> Value {
        let mut schema = if schema.is_object() { self.schemas.copy(schema) } else { json!({}) };
        if let Some(description) = owner.get("description") {
            schema["description"] = description.clone();
        }
        schema
    }

    fn add_body(&mut self, body: &'a Value) -> Result<Option<Body>> {
        let Some(content) = body["content"].as_object().filter(|types| !types.is_empty()) else { return Ok(None) };
        let known = content.iter().filter_map(|(kind, media)| Some((self.format_of(kind, media)?, kind, media)));
        // A form without its file may not carry what the same body as text does.
        let lacks_a_file =
            |format, media: &Value| format == Format::Multipart && !self.files_of(&media["schema"]).is_empty();
        let best = known.min_by_key(|(format, _, media)| (lacks_a_file(*format, media), *format));
        let Some((format, content_type, media)) = best else {
            let types: Vec<_> = content.keys().map(String::as_str).collect();
            bail!("its body is a file or binary data ({}), which a model cannot write", types.join(", "));
        };
        let is_required = body["required"] == true;
        let fields = if format == Format::Text { None } else { self.plain_fields(&media["schema"], is_required)? };
        match fields {
            Some((fields, required)) => {
                for (name, field) in fields {
                    let is_optional_file = format == Format::Multipart && self.is_file(field);
                    if !self.schemas.is_read_only(field) && !is_optional_file {
                        let schema = self.schemas.copy(field);
                        self.add(name, Place::Field, Style::default(), schema, required.contains(&json!(name)));
                    }
                }
            }
            None => {
                let mut schema = self.described(&media["schema"], body);
                if format == Format::Text {
                    schema = json!({"type": "string", "description": format!("The body, as {content_type}.")});
                }
                if format == Format::Multipart {
                    for name in self.files_of(&media["schema"]) {
                        schema["properties"][name] = json!({"not": {}, "description": "A file. Leave it out."});
                    }
                }
                self.add("body", Place::Body, Style::default(), schema, is_required);
            }
        }
        let content_type = if content_type.contains('*') { "application/json" } else { content_type }.to_owned();
        Ok(Some(Body { content_type, format, is_required, encoding: media["encoding"].clone() }))
    }

    fn format_of(&self, content_type: &str, media: &Value) -> Option<Format> {
        let schema = self.document.follow(&media["schema"]).unwrap_or(&Value::Null);
        match content_type.split(';').next().unwrap_or_default().trim() {
            kind if ["ndjson", "jsonl", "jsonlines"].iter().any(|lines| kind.ends_with(lines)) => Some(Format::Text),
            kind if kind.ends_with("json") => Some(Format::Json),
            "*/*" if !self.is_file(schema) => Some(Format::Json),
            "application/x-www-form-urlencoded" => Some(Format::Form),
            "multipart/form-data" if !self.needs_a_file(schema) => Some(Format::Multipart),
            kind if kind.starts_with("text/") || kind.ends_with("xml") || kind.ends_with("yaml") => Some(Format::Text),
            _ => None,
        }
    }

    fn is_file(&self, schema: &Value) -> bool {
        let is_binary = |schema: &Value| schema["format"] == "binary" || schema.get("contentMediaType").is_some();
        let schema = self.document.follow(schema).unwrap_or(schema);
        is_binary(schema) || is_binary(&schema["items"]) || is_binary(&schema["anyOf"][0])
    }

    /// The names of the fields of a form that are files.
    fn files_of(&self, form: &Value) -> Vec<String> {
        let form = self.document.follow(form).unwrap_or(form);
        let fields = form["properties"].as_object().into_iter().flatten();
        fields.filter(|(_, field)| self.is_file(field)).map(|(name, _)| name.clone()).collect()
    }

    /// Whether a form has a file that it may require, or has nothing but files.
    fn needs_a_file(&self, form: &Value) -> bool {
        let files = self.files_of(form);
        if files.is_empty() {
            return false;
        }
        let has_only_files = form["properties"].as_object().is_some_and(|fields| fields.len() == files.len());
        let has_more_rules = ["allOf", "anyOf", "oneOf"].iter().any(|keyword| form.get(keyword).is_some());
        let mut required = form["required"].as_array().into_iter().flatten();
        has_only_files || has_more_rules || required.any(|name| files.iter().any(|file| name == file))
    }

    /// The fields of a body that is a plain object, and the names of those that it requires. They then stand beside
    /// the parameters, which a model finds easier.
    fn plain_fields(&self, schema: &'a Value, is_required: bool) -> Result<Option<PlainFields<'a>>> {
        let schema = self.document.follow(schema)?;
        // A subtype has more fields than these.
        if schema.get("discriminator").is_some() {
            return Ok(None);
        }
        let Some(fields) = schema["properties"].as_object() else { return Ok(None) };
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let takes_more = schema.get("additionalProperties").is_some_and(|more| *more != false)
            || ["allOf", "anyOf", "oneOf", "patternProperties"].iter().any(|keyword| schema.get(keyword).is_some())
            || (fields.is_empty() && schema["additionalProperties"] != false)
            || required.iter().any(|name| !fields.contains_key(name.as_str().unwrap_or_default()));
        let clashes = fields.keys().any(|name| self.properties.contains_key(&argument_name(name)));
        let is_plain = !takes_more && !clashes && (is_required || required.is_empty());
        Ok(is_plain.then_some((fields, required)))
    }
}

type PlainFields<'a> = (&'a Map<String, Value>, &'a [Value]);

/// Providers refuse a name such as `filter[tag]` or `$top`.
fn argument_name(name: &str) -> String {
    let parts = name.split(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c)).filter(|part| !part.is_empty());
    let mut argument = parts.collect::<Vec<_>>().join("_");
    argument.truncate(60);
    if argument.is_empty() { "value".to_owned() } else { argument }
}

fn describe(method: &str, path: &str, operation: &Value) -> String {
    let text = |key: &str| operation[key].as_str().map(str::trim).filter(|text| !text.is_empty());
    let mut parts: Vec<&str> = [text("summary"), text("description")].into_iter().flatten().collect();
    parts.dedup();
    let deprecated = if operation["deprecated"] == true { " (deprecated)" } else { "" };
    let route = format!("{} {path}{deprecated}", method.to_uppercase());
    parts.push(&route);
    parts.join("\n\n")
}
