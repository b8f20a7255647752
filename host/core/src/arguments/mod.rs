//! From what a model sent to a value that the tool's schema accepts.
//!
//! `text` reads the whole, `repair` mends the parts, `faults` says what is still wrong, and `node`
//! is their view of a schema. The `jsonschema` crate decides what is valid; `plain` is a quick way to
//! its most common yes.

mod faults;
pub(crate) mod node;
mod plain;
mod repair;
mod text;

use std::sync::OnceLock;

use jsonschema::Validator;
use serde_json::{Map, Value};

pub(crate) use self::faults::Fault;
use self::node::Node;
use self::plain::Plain;
pub(crate) use self::repair::Mend;
use crate::limits;

/// A call's arguments as they arrived: a JSON value, or text that should hold one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Arguments {
    /// Text, as in OpenAI's tool calls.
    Text(String),
    /// A parsed value.
    Value(Value),
}

impl From<Value> for Arguments {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<Map<String, Value>> for Arguments {
    fn from(object: Map<String, Value>) -> Self {
        Self::Value(object.into())
    }
}

impl From<String> for Arguments {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Arguments {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

/// A schema, ready to check values against.
#[derive(Debug)]
pub(crate) struct Checker {
    schema: Value,
    plain: Option<Plain>,
    /// For a plain schema it is made on first use: the first in a process takes milliseconds.
    validator: OnceLock<Result<Validator, String>>,
}

impl Checker {
    pub(crate) fn new(schema: Value) -> Result<Self, String> {
        match measure(&schema, limits::SCHEMA_DEPTH) {
            None => return Err(format!("nests deeper than {} levels", limits::SCHEMA_DEPTH)),
            Some(size) if size.bytes > limits::SCHEMA_BYTES => {
                return Err(format!("is larger than {} MiB", limits::SCHEMA_BYTES >> 20));
            }
            Some(_) => {}
        }
        let checker = Self { plain: Plain::of(&schema), schema, validator: OnceLock::new() };
        if checker.plain.is_none() {
            checker.validator()?;
        }
        Ok(checker)
    }

    fn validator(&self) -> Result<&Validator, String> {
        self.validator.get_or_init(|| compile(&self.schema)).as_ref().map_err(Clone::clone)
    }

    /// The JSON for the tool, if it is quick to see that the arguments are right as they are. It may then
    /// have been taken out of them.
    #[inline]
    pub(crate) fn accept(&self, arguments: &mut Arguments) -> Option<Vec<u8>> {
        let plain = self.plain.as_ref()?;
        match arguments {
            Arguments::Text(text) if text.len() <= limits::ARGUMENT_BYTES => plain.take_text(text),
            Arguments::Value(value) if plain.accepts(value) => {
                serde_json::to_vec(value).ok().filter(|json| json.len() <= limits::ARGUMENT_BYTES)
            }
            _ => None,
        }
    }

    /// Reads a call's arguments. `text_input` says that a bare string stands for `input`.
    pub(crate) fn read(&self, arguments: Arguments, mend: Mend, text_input: bool) -> Result<Value, Vec<Fault>> {
        let value = text::read(arguments, mend == Mend::All, text_input).map_err(Fault::whole)?;
        self.check(value, mend)
    }

    pub(crate) fn check(&self, mut value: Value, mend: Mend) -> Result<Value, Vec<Fault>> {
        let size = within_limits(&value)?;
        if self.plain.as_ref().is_some_and(|plain| plain.accepts(&value)) {
            return Ok(value);
        }
        let validator = self.validator().map_err(|cause| Fault::whole(format!("the schema {cause}")))?;
        let valid = validator.is_valid(&value);
        if valid && !size.has_whole_float {
            return Ok(value);
        }
        let root = Node::root(&self.schema);
        repair::repair(root, &mut value, if valid { Mend::Integers } else { mend }, size.bytes);
        within_limits(&value)?;
        if validator.is_valid(&value) { Ok(value) } else { Err(faults::list(root, validator, &value, size.bytes)) }
    }
}

fn compile(schema: &Value) -> Result<Validator, String> {
    // `offline` holds even if the app switches on the crate's fetching features.
    jsonschema::options().offline().should_validate_formats(false).build(schema).map_err(|error| {
        let reason = crate::suggest::shorten(&error.to_string(), 200);
        match error.kind() {
            jsonschema::error::ValidationErrorKind::Referencing(_) => {
                format!("has a `$ref` that is not inside it, and none is ever fetched: {reason}")
            }
            _ => format!("is not valid JSON Schema at `#{}`: {reason}", error.instance_path()),
        }
    })
}

fn within_limits(value: &Value) -> Result<Size, Vec<Fault>> {
    match measure(value, limits::ARGUMENT_DEPTH) {
        None => Err(Fault::whole(text::too_deep())),
        Some(size) if size.bytes > limits::ARGUMENT_BYTES => Err(Fault::whole(text::too_large())),
        Some(size) => Ok(size),
    }
}

#[derive(Default)]
pub(crate) struct Size {
    /// At most the length of its JSON, and seldom much less.
    pub(crate) bytes: usize,
    has_whole_float: bool,
}

/// `None` if `value` nests deeper than `depth`.
pub(crate) fn measure(value: &Value, depth: usize) -> Option<Size> {
    fn add(size: &mut Size, value: &Value, depth: usize) -> Option<()> {
        size.bytes += 1;
        match value {
            Value::String(text) => size.bytes += text.len() + 1,
            Value::Number(number) => size.has_whole_float |= node::whole_float(number).is_some(),
            Value::Array(items) => {
                let depth = depth.checked_sub(1)?;
                size.bytes += items.len();
                items.iter().try_for_each(|item| add(size, item, depth))?;
            }
            Value::Object(object) => {
                let depth = depth.checked_sub(1)?;
                for (key, item) in object {
                    size.bytes += key.len() + 4;
                    add(size, item, depth)?;
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
        Some(())
    }
    let mut size = Size::default();
    add(&mut size, value, depth).map(|()| size)
}
