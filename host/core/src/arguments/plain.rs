//! The quick way for a plain schema, as most tools have: one pass that checks arguments and writes
//! their JSON, with no tree between.
//!
//! It only ever says yes. Whatever it is unsure of goes the long way, so it must accept nothing that
//! the validator refuses or repair would change, and must write the bytes that the long way would.

use std::ops::RangeInclusive;

use serde::Serialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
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
    /// `"name":`
    written: String,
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
            let written = format!("{}:", Value::from(name.as_str()));
            Some(Field { name: name.clone(), written, plain: Self::at(schema.as_object()?, depth + 1)? })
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

    /// The compact JSON of `text`, if it is accepted as it is.
    pub(super) fn accept_text(&self, text: &str) -> Option<Vec<u8>> {
        let (mut json, mut input) = (Vec::with_capacity(text.len()), serde_json::Deserializer::from_str(text));
        Copier(self, &mut json).deserialize(&mut input).and_then(|()| input.end()).ok().map(|()| json)
    }

    /// The same for a value.
    pub(super) fn accept(&self, value: &Value) -> Option<Vec<u8>> {
        let mut json = Vec::with_capacity(128);
        Copier(self, &mut json).deserialize(value).ok().map(|()| json)
    }
}

/// Writes a value that it accepts. Any other is an error, which nobody reads.
struct Copier<'a>(&'a Plain, &'a mut Vec<u8>);

fn ensure<E: Error>(holds: bool) -> Result<(), E> {
    if holds { Ok(()) } else { Err(E::custom("")) }
}

impl Copier<'_> {
    fn write<E: Error>(self, is_accepted: bool, value: impl Serialize) -> Result<(), E> {
        ensure(is_accepted && serde_json::to_writer(self.1, &value).is_ok())
    }

    fn number<E: Error>(self, is_accepted: bool, near: f64, value: impl Serialize) -> Result<(), E> {
        // An integer just past the largest bound would round to it.
        let is_exact = near.abs() != LARGEST_BOUND as f64;
        let (least, most) = self.0.bounds;
        let is_within = least.is_none_or(|least| near >= least as f64) && most.is_none_or(|most| near <= most as f64);
        self.write(is_accepted && is_exact && is_within, value)
    }

    /// Turns the comma after the last entry into the closing bracket.
    fn close(self, bracket: u8) {
        self.1.pop_if(|last| *last == b',');
        self.1.push(bracket);
    }
}

impl<'de> DeserializeSeed<'de> for Copier<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Copier<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        let takes = self.0.null;
        self.write(takes, ())
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        let takes = self.0.boolean;
        self.write(takes, value)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        let takes = self.0.integer;
        self.number(takes, value as f64, value)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        let takes = self.0.integer;
        self.number(takes, value as f64, value)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        let takes = self.0.float;
        self.number(takes, value, value)
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<(), E> {
        let takes = self.0.text.as_ref().is_some_and(|(length, choices)| {
            (*length == (0..=u64::MAX) || length.contains(&(value.chars().count() as u64)))
                && choices.as_ref().is_none_or(|all| all.iter().any(|choice| choice == value))
        });
        self.write(takes, value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<(), A::Error> {
        let (Some((length, item)), mut count) = (&self.0.list, 0) else { return ensure(false) };
        self.1.push(b'[');
        while input.next_element_seed(Copier(item, self.1))?.is_some() {
            self.1.push(b',');
            count += 1;
        }
        self.close(b']');
        ensure(length.contains(&count))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<(), A::Error> {
        let (Some((fields, required)), mut seen) = (&self.0.fields, 0) else { return ensure(false) };
        self.1.push(b'{');
        // A key with an escape in it cannot be borrowed, and goes the long way too.
        while let Some(name) = input.next_key::<&str>()? {
            let index = fields.iter().position(|field| field.name == name).filter(|index| seen & 1 << index == 0);
            let Some(index) = index else { return ensure(false) };
            seen |= 1 << index;
            self.1.extend_from_slice(fields[index].written.as_bytes());
            input.next_value_seed(Copier(&fields[index].plain, self.1))?;
            self.1.push(b',');
        }
        self.close(b'}');
        ensure(seen & required == *required)
    }
}

#[cfg(test)]
mod tests;
