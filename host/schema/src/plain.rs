//! The quick way for a plain schema, as most tools have: a check of a value, or a `scan` of its text.
//!
//! It only ever says yes. Whatever it is unsure of goes the long way, so it must accept nothing that
//! the validator refuses or repair would change.

mod scan;

use std::ops::RangeInclusive;

use serde_json::{Map, Value};

/// Far below the limit on arguments.
const DEEPEST: usize = 16;
/// Up to here, integers and floats compare exactly.
const LARGEST_BOUND: u64 = 1 << 53;

/// What one place in a schema accepts.
#[derive(Debug, Default)]
pub(super) struct Plain {
    null: bool,
    boolean: bool,
    integer: bool,
    float: bool,
    bounds: (Option<i64>, Option<i64>),
    /// Its length in characters, and the listed values if there are some.
    text: Option<(RangeInclusive<u64>, Option<Vec<String>>)>,
    list: Option<(RangeInclusive<u64>, Box<Self>)>,
    /// With a bit for each that is required.
    fields: Option<(Vec<Field>, u64)>,
}

#[derive(Debug)]
struct Field {
    name: String,
    /// The name as JSON.
    quoted: String,
    plain: Plain,
}

impl Plain {
    /// `None` unless `schema` is valid, and uses only the keywords below.
    pub(super) fn of(schema: &Value) -> Option<Self> {
        Self::at(schema.as_object()?, 0)
    }

    fn at(schema: &Map<String, Value>, depth: usize) -> Option<Self> {
        let is_known = |(keyword, value): (&String, &Value)| match keyword.as_str() {
            "description" | "title" | "format" => value.is_string(),
            "additionalProperties" | "deprecated" | "readOnly" | "writeOnly" => value.is_boolean(),
            "minimum" | "maximum" => value.as_i64().is_some_and(|bound| bound.unsigned_abs() <= LARGEST_BOUND),
            "minLength" | "maxLength" | "minItems" | "maxItems" => value.is_u64(),
            "enum" => value.as_array().is_some_and(|all| all.iter().all(|one| one.is_string() || one.is_null())),
            "required" | "examples" => value.is_array(),
            "properties" | "items" => value.is_object(),
            other => other == "type" || other == "default",
        };
        if depth > DEEPEST || !schema.iter().all(is_known) {
            return None;
        }
        let count = |keyword: &str| schema.get(keyword).and_then(Value::as_u64);
        let range = |least: &str, most: &str| count(least).unwrap_or(0)..=count(most).unwrap_or(u64::MAX);
        let bound = |keyword: &str| schema.get(keyword).and_then(Value::as_i64);
        let choices = schema.get("enum").and_then(Value::as_array);
        let texts = || choices.map(|all| all.iter().filter_map(Value::as_str).map(str::to_owned).collect());
        let mut items = match schema.get("items") {
            Some(items) => Some(Box::new(Self::at(items.as_object()?, depth + 1)?)),
            None => None,
        };
        let mut fields = Some(Self::fields(schema, depth)?);

        let mut plain = Self { bounds: (bound("minimum"), bound("maximum")), ..Self::default() };
        let kinds = schema.get("type")?;
        let kinds = kinds.as_array().map_or(std::slice::from_ref(kinds), Vec::as_slice);
        for (index, kind) in kinds.iter().enumerate() {
            match kind.as_str().filter(|_| !kinds[..index].contains(kind))? {
                "null" => plain.null = choices.is_none_or(|all| all.contains(&Value::Null)),
                "string" => plain.text = Some((range("minLength", "maxLength"), texts())),
                _ if choices.is_some() => return None,
                "boolean" => plain.boolean = true,
                "integer" => plain.integer = true,
                "number" => (plain.integer, plain.float) = (true, true),
                "array" => plain.list = items.take().map(|items| (range("minItems", "maxItems"), items)),
                "object" => plain.fields = fields.take(),
                _ => return None,
            }
        }
        (!kinds.is_empty()).then_some(plain)
    }

    fn fields(schema: &Map<String, Value>, depth: usize) -> Option<(Vec<Field>, u64)> {
        let field = |(name, schema): (&String, &Value)| {
            let quoted = Value::from(name.as_str()).to_string();
            Some(Field { name: name.clone(), quoted, plain: Self::at(schema.as_object()?, depth + 1)? })
        };
        let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        let fields = properties.map(field).collect::<Option<Vec<_>>>().filter(|fields| fields.len() <= 64)?;
        let mut required = 0;
        for name in schema.get("required").and_then(Value::as_array).into_iter().flatten() {
            let bit = 1 << fields.iter().position(|field| *name == field.name)?;
            required |= (required & bit == 0).then_some(bit)?;
        }
        Some((fields, required))
    }

    /// Whether `value` is right as it is.
    pub(super) fn accepts(&self, value: &Value) -> bool {
        match value {
            Value::Null => self.null,
            Value::Bool(_) => self.boolean,
            Value::Number(number) => {
                (if number.is_f64() { self.float } else { self.integer })
                    && number.as_f64().is_some_and(|near| self.is_within_bounds(near))
            }
            Value::String(text) => self.accepts_string(text),
            Value::Array(items) => self.list.as_ref().is_some_and(|(length, item)| {
                length.contains(&(items.len() as u64)) && items.iter().all(|one| item.accepts(one))
            }),
            Value::Object(members) => self.fields.as_ref().is_some_and(|(fields, required)| {
                let seen = members.iter().try_fold(0, |seen, (name, value)| {
                    let index = fields.iter().position(|field| field.name == *name)?;
                    fields[index].plain.accepts(value).then_some(seen | 1 << index)
                });
                seen.is_some_and(|seen| seen & required == *required)
            }),
        }
    }

    fn is_within_bounds(&self, near: f64) -> bool {
        let (least, most) = self.bounds;
        // An integer just past the largest bound would round to it.
        near.abs() != LARGEST_BOUND as f64
            && least.is_none_or(|least| near >= least as f64)
            && most.is_none_or(|most| near <= most as f64)
    }

    fn accepts_string(&self, text: &str) -> bool {
        self.text.as_ref().is_some_and(|(length, choices)| {
            (*length == (0..=u64::MAX) || length.contains(&(text.chars().count() as u64)))
                && choices.as_ref().is_none_or(|all| all.iter().any(|choice| choice == text))
        })
    }
}
