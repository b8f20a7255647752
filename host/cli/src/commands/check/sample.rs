//! Values that a schema accepts, made from a seed.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const SAMPLES: usize = 5;
/// Past this depth, what may be left out is.
const DEEP: usize = 6;
/// A bound beyond this is a type's, not the author's.
const FAR: f64 = 1e6;
/// None names a program or leads out of a folder.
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
    let (mut sampler, mut kept) = (Sampler { root: schema, rng: Rng::with_seed(seed), budget: 0 }, Vec::new());
    for _ in 0..200 {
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
    validator(schema).and_then(|validator| validator.validate(value).map_err(|error| error.to_string())).err()
}

struct Sampler<'a> {
    root: &'a Value,
    rng: Rng,
    /// The values that it may still make, so that any schema ends.
    budget: usize,
}

impl Sampler<'_> {
    fn pick<'v>(&mut self, list: &'v Value) -> Option<&'v Value> {
        self.rng.choice(list.as_array()?)
    }

    fn value(&mut self, schema: &Value, depth: usize) -> Value {
        self.budget = self.budget.saturating_sub(1);
        if self.budget == 0 || depth > 4 * DEEP {
            return Value::Null;
        }
        let example = self.pick(&schema["examples"]).or(schema.get("default")).filter(|_| self.rng.bool());
        if let Some(given) = schema.get("const").or(self.pick(&schema["enum"])).or(example) {
            return given.clone();
        }
        let target = schema["$ref"].as_str().and_then(|name| self.root.pointer(name.strip_prefix('#')?));
        let mut parts: Vec<_> = schema["allOf"].as_array().into_iter().flatten().chain(target).collect();
        parts.extend(["anyOf", "oneOf"].into_iter().filter_map(|keyword| self.pick(&schema[keyword])));
        let own = self.of_its_type(schema, depth);
        parts.into_iter().fold(own, |so_far, part| match (so_far, self.value(part, depth + 1)) {
            (Value::Object(so_far), Value::Object(more)) => so_far.into_iter().chain(more).collect(),
            (_, other) => other,
        })
    }

    fn of_its_type(&mut self, schema: &Value, depth: usize) -> Value {
        let implied = if schema.get("properties").is_some() { "object" } else { "string" };
        match self.pick(&schema["type"]).unwrap_or(&schema["type"]).as_str().unwrap_or(implied) {
            "null" => Value::Null,
            "boolean" => self.rng.bool().into(),
            "integer" => json!(self.number(schema).round() as i64),
            "number" => json!(self.number(schema)),
            "array" => {
                let tuple = schema["prefixItems"].as_array().map_or(&[][..], Vec::as_slice);
                let wanted = if depth < DEEP { self.rng.usize(..4) } else { 0 };
                let count = within(wanted.max(tuple.len()), schema, ["minItems", "maxItems"]);
                (0..count).map(|index| self.value(tuple.get(index).unwrap_or(&schema["items"]), depth + 1)).collect()
            }
            "object" => self.object(schema, depth).into(),
            _ => self.text(schema).into(),
        }
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Map<String, Value> {
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let optional = schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
        let names: Vec<_> = required.chain(optional.filter(|_| depth < DEEP && self.rng.bool())).collect();
        names.into_iter().map(|name| (name.to_owned(), self.value(&schema["properties"][name], depth + 1))).collect()
    }

    fn text(&mut self, schema: &Value) -> String {
        let formatted = FORMATS.iter().find(|(name, _)| schema["format"] == *name).map(|(_, text)| *text);
        let text = formatted.or(self.rng.choice(TEXTS)).unwrap_or_default();
        let length = within(text.chars().count(), schema, ["minLength", "maxLength"]);
        text.chars().chain(std::iter::repeat('x')).take(length).collect()
    }

    /// Small, or at one of the author's bounds.
    fn number(&mut self, schema: &Value) -> f64 {
        let bound = |plain: &str, exclusive: &str| schema[plain].as_f64().or(schema[exclusive].as_f64());
        let (least, most) = (bound("minimum", "exclusiveMinimum"), bound("maximum", "exclusiveMaximum"));
        let (low, high) = (least.unwrap_or(f64::MIN), most.unwrap_or(f64::MAX));
        let near = 0f64.max(low).min(high);
        let (from, to) = ((near - 100.0).max(low), (near + 100.0).min(high));
        let mut choices = vec![near, from + (to - from) * self.rng.f64(), from + (to - from) * self.rng.f64()];
        choices.extend(least.into_iter().chain(most).filter(|bound| bound.abs() <= FAR));
        let number = self.rng.choice(choices).unwrap_or(near);
        schema["multipleOf"].as_f64().map_or(number, |step| (number / step).round() * step)
    }
}

fn within(wanted: usize, schema: &Value, bounds: [&str; 2]) -> usize {
    let [least, most] = bounds.map(|keyword| schema[keyword].as_u64().map(|bound| bound.min(10_000) as usize));
    wanted.max(least.unwrap_or(0)).min(most.unwrap_or(usize::MAX))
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
