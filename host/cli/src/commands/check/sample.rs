//! Values that a schema accepts, made from a seed.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const SAMPLES: usize = 5;
/// How many values are made in the search for valid samples.
const ATTEMPTS: usize = 200;
/// From this depth on, optional properties and items are left out.
const OPTIONAL_DEPTH: usize = 6;
/// Past this depth, every value is `null`.
const MAX_DEPTH: usize = 4 * OPTIONAL_DEPTH;
/// A larger `minimum` or `maximum` is taken to come from the number's type, and is not tried.
const LARGEST_BOUND: f64 = 1e6;
/// These go to real tools, so none names a program or leads out of a folder.
const TEXTS: [&str; 6] = ["", "sample", "two words", "Zürich 東京 🙂", "a \"quote\",\nand a line", "0"];
const FORMATS: [(&str, &str); 7] = [
    ("date-time", "2030-01-02T03:04:05Z"),
    ("date", "2030-01-02"),
    ("time", "03:04:05Z"),
    ("email", "sample@example.com"),
    ("uri", "https://example.com/sample"),
    ("uuid", "123e4567-e89b-42d3-a456-426614174000"),
    ("hostname", "example.com"),
];

/// A few different argument objects. There may be none, as for a `pattern` without `examples`.
pub(super) fn arguments(schema: &Value, seed: u64) -> Vec<Value> {
    let mut sampler = Sampler { root: schema, rng: Rng::with_seed(seed), budget: 0 };
    let mut kept = Vec::new();
    for _ in 0..ATTEMPTS {
        sampler.budget = 10_000;
        let value = sampler.value(schema, 0);
        if kept.len() < SAMPLES && !kept.contains(&value) && fault(schema, &value).is_none() {
            kept.push(value);
        }
    }
    kept
}

pub(super) fn validator(schema: &Value) -> Result<jsonschema::Validator, String> {
    jsonschema::options().offline().should_validate_formats(false).build(schema).map_err(|error| error.to_string())
}

/// Why `schema` refuses `value`.
pub(super) fn fault(schema: &Value, value: &Value) -> Option<String> {
    match validator(schema) {
        Ok(validator) => {
            let faults: Vec<String> = validator.iter_errors(value).take(10).map(|error| error.to_string()).collect();
            if faults.is_empty() { None } else { Some(faults.join(", and ")) }
        }
        Err(cause) => Some(cause),
    }
}

struct Sampler<'a> {
    root: &'a Value,
    rng: Rng,
    /// The values that it may still make, so that any schema ends.
    budget: usize,
}

impl Sampler<'_> {
    /// A random item, if `list` is an array that has one.
    fn pick<'v>(&mut self, list: &'v Value) -> Option<&'v Value> {
        self.rng.choice(list.as_array()?)
    }

    fn value(&mut self, schema: &Value, depth: usize) -> Value {
        self.budget = self.budget.saturating_sub(1);
        if self.budget == 0 || depth > MAX_DEPTH {
            return Value::Null;
        }
        let example = self.maybe_example(schema);
        let listed = self.pick(&schema["enum"]);
        if let Some(given) = schema.get("const").or(listed).or(example) {
            return given.clone();
        }

        // The value must also fit each of these schemas.
        let mut parts: Vec<_> = schema["allOf"].as_array().into_iter().flatten().collect();
        parts.extend(schema["$ref"].as_str().and_then(|name| self.root.pointer(name.strip_prefix('#')?)));
        parts.extend(self.pick(&schema["anyOf"]));
        parts.extend(self.pick(&schema["oneOf"]));
        let mut value = self.of_its_type(schema, depth);
        for part in parts {
            // Objects are merged. Of any other two values, the later one wins.
            match (&mut value, self.value(part, depth + 1)) {
                (Value::Object(fields), Value::Object(more)) => fields.extend(more),
                (_, other) => value = other,
            }
        }
        value
    }

    /// One of the schema's `examples`, or its `default`, half of the time.
    fn maybe_example<'v>(&mut self, schema: &'v Value) -> Option<&'v Value> {
        let example = self.pick(&schema["examples"]).or(schema.get("default"))?;
        if self.rng.bool() { Some(example) } else { None }
    }

    fn of_its_type(&mut self, schema: &Value, depth: usize) -> Value {
        let implied = if schema.get("properties").is_some() { "object" } else { "string" };
        match self.pick(&schema["type"]).unwrap_or(&schema["type"]).as_str().unwrap_or(implied) {
            "null" => Value::Null,
            "boolean" => self.rng.bool().into(),
            "integer" => json!(self.number(schema).round() as i64),
            "number" => json!(self.number(schema)),
            "array" => self.array(schema, depth).into(),
            "object" => self.object(schema, depth).into(),
            _ => self.text(schema).into(),
        }
    }

    fn array(&mut self, schema: &Value, depth: usize) -> Vec<Value> {
        let prefix = schema["prefixItems"].as_array().map(Vec::as_slice).unwrap_or_default();
        let wanted = if depth < OPTIONAL_DEPTH { self.rng.usize(..4) } else { 0 };
        let count = clamp_length(wanted.max(prefix.len()), &schema["minItems"], &schema["maxItems"]);
        (0..count).map(|index| self.value(prefix.get(index).unwrap_or(&schema["items"]), depth + 1)).collect()
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Map<String, Value> {
        let mut names: Vec<_> = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        if depth < OPTIONAL_DEPTH
            && let Some(properties) = schema["properties"].as_object()
        {
            for name in properties.keys() {
                if self.rng.bool() {
                    names.push(name);
                }
            }
        }
        names.into_iter().map(|name| (name.to_owned(), self.value(&schema["properties"][name], depth + 1))).collect()
    }

    fn text(&mut self, schema: &Value) -> String {
        let formatted = FORMATS.iter().find(|(name, _)| schema["format"] == *name).map(|(_, text)| *text);
        let text = formatted.or(self.rng.choice(TEXTS)).unwrap_or_default();
        let length = clamp_length(text.chars().count(), &schema["minLength"], &schema["maxLength"]);
        text.chars().chain(std::iter::repeat('x')).take(length).collect()
    }

    /// Small, or at one of the author's bounds.
    fn number(&mut self, schema: &Value) -> f64 {
        let bound = |plain: &str, exclusive: &str| schema[plain].as_f64().or(schema[exclusive].as_f64());
        let minimum = bound("minimum", "exclusiveMinimum");
        let maximum = bound("maximum", "exclusiveMaximum");
        // Not `f64::clamp`, which panics if the schema's bounds cross.
        let low = minimum.unwrap_or(f64::MIN);
        let high = maximum.unwrap_or(f64::MAX);
        let nearest_zero = 0f64.max(low).min(high);
        let from = (nearest_zero - 100.0).max(low);
        let to = (nearest_zero + 100.0).min(high);
        let mut choices = vec![nearest_zero, from + (to - from) * self.rng.f64(), from + (to - from) * self.rng.f64()];
        choices.extend([minimum, maximum].into_iter().flatten().filter(|bound| bound.abs() <= LARGEST_BOUND));
        let number = self.rng.choice(choices).unwrap_or(nearest_zero);
        schema["multipleOf"].as_f64().map_or(number, |step| (number / step).round() * step)
    }
}

/// Brings a length within a schema's bounds, either of which may be absent.
fn clamp_length(wanted: usize, minimum: &Value, maximum: &Value) -> usize {
    let read = |bound: &Value| bound.as_u64().map(|bound| bound.min(10_000) as usize);
    wanted.max(read(minimum).unwrap_or(0)).min(read(maximum).unwrap_or(usize::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_seed_gives_the_same_few_valid_objects_again() {
        let schema = json!({
            "type": "object",
            "properties": {
                "count": {"type": "integer", "minimum": 1000, "exclusiveMaximum": 2000, "multipleOf": 7},
                "share": {"type": "number", "exclusiveMinimum": 0, "maximum": 0.5},
                "code": {"type": "string", "pattern": "^[A-Z]{3}$", "examples": ["EUR"]},
                "pair": {"type": "array", "prefixItems": [{"type": "boolean"}, {"enum": [1, 2]}], "maxItems": 2},
                "word": {"anyOf": [{"type": "string", "minLength": 30}, {"type": "null"}]},
                "tree": {"$ref": "#/$defs/tree"},
            },
            "required": ["count", "share", "code", "pair", "word", "tree"],
            "$defs": {"tree": {"type": "array", "items": {"$ref": "#/$defs/tree"}}},
        });
        for seed in 0..20 {
            let made = arguments(&schema, seed);
            assert_eq!(made.len(), SAMPLES, "{seed}");
            assert!(made.iter().all(|value| jsonschema::is_valid(&schema, value)));
            assert_eq!(made, arguments(&schema, seed));
            assert_ne!(made, arguments(&schema, seed + 1));
        }
    }

    #[test]
    fn a_schema_that_nothing_fits_gives_none() {
        let endless = json!({"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]});
        assert!(arguments(&endless, 0).is_empty());
    }
}
