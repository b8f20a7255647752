//! The fast path of validation, for a *plain* schema: one with only types, bounds, lengths and
//! listed strings, as most tools have. This file checks a parsed value, and `scan` checks JSON text.
//!
//! The fast path never refuses a call: what it does not accept goes on to the validator and to
//! repair. So it may miss valid arguments, but must accept none that those would refuse or change.

mod scan;

use std::ops::RangeInclusive;

use serde_json::{Map, Value};

/// Far below the limit on the depth of arguments, which the fast path therefore need not check.
const MAX_DEPTH: usize = 16;
/// A set of fields is the bits of a `u64`.
const MAX_FIELDS: usize = 64;
/// Up to here, integers and floats compare exactly.
const MAX_BOUND: u64 = 1 << 53;
const ANY_LENGTH: RangeInclusive<u64> = 0..=u64::MAX;

type Schema = Map<String, Value>;

/// What one place in a plain schema accepts. A type that is `false` or `None` is not accepted.
#[derive(Debug, Default)]
pub(crate) struct Plain {
    null: bool,
    boolean: bool,
    integer: bool,
    float: bool,
    minimum: Option<i64>,
    maximum: Option<i64>,
    string: Option<StringRule>,
    list: Option<ListRule>,
    object: Option<ObjectRule>,
}

#[derive(Debug)]
struct StringRule {
    /// In characters.
    length: RangeInclusive<u64>,
    /// The only strings allowed, if the schema lists some.
    choices: Option<Vec<String>>,
}

#[derive(Debug)]
struct ListRule {
    length: RangeInclusive<u64>,
    item: Box<Plain>,
}

#[derive(Debug)]
struct ObjectRule {
    fields: Vec<Field>,
    /// Bit `n` is set if `fields[n]` is required.
    required: u64,
}

#[derive(Debug)]
struct Field {
    name: String,
    /// The name as JSON.
    quoted: String,
    plain: Plain,
}

impl Plain {
    /// `None` unless `schema` is both valid and plain.
    pub(crate) fn of(schema: &Value) -> Option<Self> {
        Self::at(schema, 0)
    }

    fn at(schema: &Value, depth: usize) -> Option<Self> {
        let schema = schema.as_object()?;
        if depth > MAX_DEPTH || !schema.iter().all(|(keyword, value)| is_plain_keyword(keyword, value)) {
            return None;
        }
        // These are read whatever the type, because an invalid part makes the whole schema invalid.
        let mut list = match schema.get("items") {
            Some(items) => Some(ListRule::of(schema, Self::at(items, depth + 1)?)),
            None => None,
        };
        let mut object = Some(ObjectRule::of(schema, depth)?);

        let choices = schema.get("enum").and_then(Value::as_array);
        let mut plain = Self {
            minimum: schema.get("minimum").and_then(Value::as_i64),
            maximum: schema.get("maximum").and_then(Value::as_i64),
            ..Self::default()
        };
        for kind in type_names(schema)? {
            match kind {
                "null" => plain.null = choices.is_none_or(|choices| choices.contains(&Value::Null)),
                "string" => plain.string = Some(StringRule::of(schema)),
                _ if choices.is_some() => return None,
                "boolean" => plain.boolean = true,
                "integer" => plain.integer = true,
                "number" => {
                    plain.integer = true;
                    plain.float = true;
                }
                "array" => plain.list = list.take(),
                "object" => plain.object = object.take(),
                _ => return None,
            }
        }
        Some(plain)
    }

    /// Whether `value` is valid and needs no repair.
    pub(crate) fn accepts(&self, value: &Value) -> bool {
        match value {
            Value::Null => self.null,
            Value::Bool(_) => self.boolean,
            Value::Number(number) => {
                let has_right_type = if number.is_f64() { self.float } else { self.integer };
                has_right_type && number.as_f64().is_some_and(|number| self.is_within_bounds(number))
            }
            Value::String(text) => self.accepts_string(text),
            Value::Array(items) => self.list.as_ref().is_some_and(|rule| rule.accepts(items)),
            Value::Object(members) => self.object.as_ref().is_some_and(|rule| rule.accepts(members)),
        }
    }

    fn is_within_bounds(&self, number: f64) -> bool {
        // An integer just past the largest bound would round to it.
        number.abs() != MAX_BOUND as f64
            && self.minimum.is_none_or(|minimum| number >= minimum as f64)
            && self.maximum.is_none_or(|maximum| number <= maximum as f64)
    }

    fn accepts_string(&self, text: &str) -> bool {
        self.string.as_ref().is_some_and(|rule| rule.accepts(text))
    }
}

impl StringRule {
    fn of(schema: &Schema) -> Self {
        let listed = schema.get("enum").and_then(Value::as_array);
        let choices = listed.map(|listed| listed.iter().filter_map(Value::as_str).map(str::to_owned).collect());
        Self { length: length_range(schema, "minLength", "maxLength"), choices }
    }

    #[inline]
    fn accepts(&self, text: &str) -> bool {
        // Characters are counted only if there is a limit.
        let has_right_length = self.length == ANY_LENGTH || self.length.contains(&(text.chars().count() as u64));
        has_right_length && self.choices.as_ref().is_none_or(|choices| choices.iter().any(|choice| choice == text))
    }
}

impl ListRule {
    fn of(schema: &Schema, item: Plain) -> Self {
        Self { length: length_range(schema, "minItems", "maxItems"), item: Box::new(item) }
    }

    #[inline]
    fn accepts(&self, items: &[Value]) -> bool {
        self.length.contains(&(items.len() as u64)) && items.iter().all(|item| self.item.accepts(item))
    }
}

impl ObjectRule {
    fn of(schema: &Schema, depth: usize) -> Option<Self> {
        let mut fields = Vec::new();
        for (name, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
            let quoted = Value::from(name.as_str()).to_string();
            fields.push(Field { name: name.clone(), quoted, plain: Plain::at(property, depth + 1)? });
        }
        if fields.len() > MAX_FIELDS {
            return None;
        }
        let mut required = 0;
        for name in schema.get("required").and_then(Value::as_array).into_iter().flatten() {
            let bit = 1 << fields.iter().position(|field| *name == field.name)?;
            // A name that is required twice makes the schema invalid.
            if required & bit != 0 {
                return None;
            }
            required |= bit;
        }
        Some(Self { fields, required })
    }

    #[inline]
    fn accepts(&self, members: &Map<String, Value>) -> bool {
        let mut seen = 0;
        for (name, value) in members {
            let Some(index) = self.fields.iter().position(|field| field.name == *name) else { return false };
            if !self.fields[index].plain.accepts(value) {
                return false;
            }
            seen |= 1 << index;
        }
        self.has_all_required(seen)
    }

    #[inline]
    fn has_all_required(&self, seen: u64) -> bool {
        seen & self.required == self.required
    }
}

/// Whether a plain schema may have `keyword` with this value.
fn is_plain_keyword(keyword: &str, value: &Value) -> bool {
    match keyword {
        "type" | "default" => true,
        "description" | "title" | "format" => value.is_string(),
        "additionalProperties" | "deprecated" | "readOnly" | "writeOnly" => value.is_boolean(),
        "minimum" | "maximum" => value.as_i64().is_some_and(|bound| bound.unsigned_abs() <= MAX_BOUND),
        "minLength" | "maxLength" | "minItems" | "maxItems" => value.is_u64(),
        "enum" => value.as_array().is_some_and(|all| all.iter().all(|one| one.is_string() || one.is_null())),
        "required" | "examples" => value.is_array(),
        "properties" | "items" => value.is_object(),
        _ => false,
    }
}

/// The names under `type`. `None` if there are none, or if one is repeated or is not a string.
fn type_names(schema: &Schema) -> Option<Vec<&str>> {
    let listed = match schema.get("type")? {
        Value::Array(listed) => listed.as_slice(),
        single => std::slice::from_ref(single),
    };
    let mut names = Vec::new();
    for name in listed {
        let name = name.as_str()?;
        if names.contains(&name) {
            return None;
        }
        names.push(name);
    }
    if names.is_empty() { None } else { Some(names) }
}

fn length_range(schema: &Schema, min_keyword: &str, max_keyword: &str) -> RangeInclusive<u64> {
    let min = schema.get(min_keyword).and_then(Value::as_u64).unwrap_or(0);
    let max = schema.get(max_keyword).and_then(Value::as_u64).unwrap_or(u64::MAX);
    min..=max
}
