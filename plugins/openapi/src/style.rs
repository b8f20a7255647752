//! OpenAPI's ways to write a list or an object into a path, a query or a header.

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use toolbay_plugin::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Path,
    Query,
    Header,
    Cookie,
    /// One field of the body.
    Field,
    Body,
}

/// All but the unreserved characters of RFC 3986.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const NOT_IN_A_COOKIE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b',').add(b';').add(b'\\');

#[derive(Clone, Copy, Default)]
pub struct Style {
    kind: Kind,
    explode: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Simple,
    Label,
    Matrix,
    Form,
    Spaces,
    Pipes,
    Deep,
    Json,
    /// The value is one text, whatever its shape.
    Text,
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, ENCODED).to_string()
}

/// What is nested deeper than a style can say is written as JSON.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub fn is_json(content_type: &str) -> bool {
    content_type.split(';').next().unwrap_or_default().trim().ends_with("json")
}

impl Style {
    pub const JSON: Self = Self { kind: Kind::Json, explode: false };

    /// For a value that is written as a media type.
    pub fn for_content(content_type: &str) -> Self {
        if is_json(content_type) { Self::JSON } else { Self { kind: Kind::Text, explode: false } }
    }

    /// From the `style` and `explode` of a parameter, or of a form's field.
    pub fn of(parameter: &Value, place: Place) -> Result<Self> {
        let kind = match parameter["style"].as_str() {
            None if matches!(place, Place::Path | Place::Header) => Kind::Simple,
            None | Some("form") => Kind::Form,
            Some("simple") => Kind::Simple,
            Some("label") => Kind::Label,
            Some("matrix") => Kind::Matrix,
            Some("spaceDelimited") => Kind::Spaces,
            Some("pipeDelimited") => Kind::Pipes,
            Some("deepObject") => Kind::Deep,
            Some(other) => bail!("it has a parameter in the style `{other}`, which is not known"),
        };
        Ok(Self { kind, explode: parameter["explode"].as_bool().unwrap_or(kind == Kind::Form) })
    }

    /// Its items, each written by `write`. An object's are `key=value` if it is exploded, and else keys and values.
    fn items(self, value: &Value, write: fn(&str) -> String) -> Vec<String> {
        match value {
            _ if self.kind == Kind::Json => vec![write(&value.to_string())],
            _ if self.kind == Kind::Text => vec![write(&text(value))],
            Value::Array(all) => all.iter().map(|item| write(&text(item))).collect(),
            Value::Object(fields) => {
                let pairs = fields.iter().map(|(key, item)| [write(key), write(&text(item))]);
                if self.explode { pairs.map(|pair| pair.join("=")).collect() } else { pairs.flatten().collect() }
            }
            one => vec![write(&text(one))],
        }
    }

    pub fn in_path(self, name: &str, value: &Value) -> String {
        let items = self.items(value, encode);
        match self.kind {
            Kind::Label => format!(".{}", items.join(if self.explode { "." } else { "," })),
            Kind::Matrix => {
                self.pairs(name, value).iter().map(|pair| format!(";{}", pair.trim_end_matches('='))).collect()
            }
            _ => items.join(","),
        }
    }

    pub fn in_header(self, value: &Value) -> String {
        self.items(value, str::to_owned).join(",")
    }

    /// Each `name=value` of a query or a form.
    pub fn pairs(self, name: &str, value: &Value) -> Vec<String> {
        self.pairs_written_by(encode, name, value)
    }

    /// Most servers do not decode a cookie, so only what it cannot hold is encoded.
    pub fn in_cookies(self, name: &str, value: &Value) -> Vec<String> {
        self.pairs_written_by(|text| utf8_percent_encode(text, NOT_IN_A_COOKIE).to_string(), name, value)
    }

    fn pairs_written_by(self, encode: fn(&str) -> String, name: &str, value: &Value) -> Vec<String> {
        let items = self.items(value, encode);
        let pair = |item: &String| format!("{}={item}", encode(name));
        match (self.kind, value) {
            (Kind::Deep, Value::Object(fields)) => {
                fields.iter().flat_map(|(key, inner)| self.pairs(&format!("{name}[{key}]"), inner)).collect()
            }
            (Kind::Deep, Value::Array(all)) => {
                all.iter().enumerate().flat_map(|(at, inner)| self.pairs(&format!("{name}[{at}]"), inner)).collect()
            }
            (_, Value::Object(_)) if self.explode => items,
            _ if self.explode => items.iter().map(pair).collect(),
            (Kind::Spaces, _) => vec![pair(&items.join("%20"))],
            (Kind::Pipes, _) => vec![pair(&items.join("%7C"))],
            _ => vec![pair(&items.join(","))],
        }
    }
}
