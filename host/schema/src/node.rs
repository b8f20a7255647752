//! A place in a schema, and what it says of a value's shape.

use serde_json::{Number, Value};

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    root: &'a Value,
    pub(crate) schema: &'a Value,
}

impl<'a> Node<'a> {
    pub(crate) fn root(root: &'a Value) -> Self {
        Self { root, schema: root }
    }

    fn at(self, schema: &'a Value) -> Self {
        Self { schema, ..self }
    }

    fn list(self, keyword: &str) -> &'a [Value] {
        self.schema.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// The schemas that all apply here: this one, and those that `$ref` and `allOf` lead to.
    pub(super) fn parts(self) -> Vec<Self> {
        let (mut parts, mut next) = (vec![self], 0);
        while let Some(&part) = parts.get(next) {
            let target = part.schema.get("$ref").and_then(Value::as_str).and_then(|to| resolve(self.root, to));
            for found in target.into_iter().chain(part.list("allOf")) {
                if !parts.iter().any(|known| std::ptr::eq(known.schema, found)) {
                    parts.push(self.at(found));
                }
            }
            next += 1;
        }
        parts
    }

    /// The schemas of which one applies.
    pub(super) fn branches(self) -> impl Iterator<Item = Self> + Clone {
        self.list("anyOf").iter().chain(self.list("oneOf")).map(move |branch| self.at(branch))
    }

    /// Empty if any type will do.
    pub(super) fn types(self) -> impl Iterator<Item = &'a str> + Clone {
        self.schema.get("type").into_iter().chain(self.list("type")).filter_map(Value::as_str)
    }

    pub(super) fn takes(self, kind: &str) -> bool {
        self.types().any(|known| known == kind)
    }

    /// The only values allowed; empty if there is no such list.
    pub(super) fn choices(self) -> &'a [Value] {
        self.schema.get("const").map_or_else(|| self.list("enum"), std::slice::from_ref)
    }

    pub(super) fn required(self) -> impl Iterator<Item = &'a str> {
        self.list("required").iter().filter_map(Value::as_str)
    }

    pub(super) fn names(self) -> impl Iterator<Item = &'a str> {
        let properties = self.schema.get("properties").and_then(Value::as_object);
        properties.into_iter().flat_map(|properties| properties.keys().map(String::as_str))
    }

    pub(super) fn property(self, name: &str) -> Option<Self> {
        // Patterns are not matched here. But where one alone allows other keys, as in a map with number keys, it must apply.
        let others = || match (
            self.schema.get("patternProperties").and_then(Value::as_object),
            self.schema.get("additionalProperties"),
        ) {
            (None, others) => others,
            (Some(patterns), Some(Value::Bool(false))) if patterns.len() == 1 => patterns.values().next(),
            _ => None,
        };
        self.schema.get("properties").and_then(|known| known.get(name)).or_else(others).map(|schema| self.at(schema))
    }

    pub(super) fn item(self, index: usize) -> Option<Self> {
        let fixed = self.list("prefixItems").get(index).or(self.list("items").get(index));
        fixed.or(self.schema.get("items").filter(|items| !items.is_array())).map(|schema| self.at(schema))
    }

    /// Whether this part alone allows the value's type, and the value if it lists some.
    pub(super) fn admits(self, value: &Value) -> bool {
        let is = |kind: &str| match value {
            Value::Null => kind == "null",
            Value::Bool(_) => kind == "boolean",
            Value::Number(number) => {
                kind == "number" || (kind == "integer" && number.as_f64().is_some_and(|n| n.fract() == 0.0))
            }
            Value::String(_) => kind == "string",
            Value::Array(_) => kind == "array",
            Value::Object(_) => kind == "object",
        };
        let equal = |choice: &Value| choice == value || (choice.is_number() && choice.as_f64() == value.as_f64());
        *self.schema != Value::Bool(false)
            && (self.types().next().is_none() || self.types().any(is))
            && (self.choices().is_empty() || self.choices().iter().any(equal))
    }
}

/// What a `$ref` inside `root` points to.
pub(crate) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let fragment = reference.strip_prefix('#')?;
    root.pointer(fragment).or_else(|| {
        let definitions = ["$defs", "definitions"].into_iter().filter_map(|key| root.get(key)?.as_object());
        definitions
            .flat_map(|all| all.values())
            .find(|schema| schema.get("$anchor").is_some_and(|name| name == fragment))
    })
}

/// The integer that a number such as `5.0` stands for. From 2^53 up, digits may have been lost.
pub(super) fn whole_float(number: &Number) -> Option<i64> {
    let float = number.as_f64().filter(|_| number.is_f64())?;
    (float.fract() == 0.0 && float.abs() < 2f64.powi(53)).then_some(float as i64)
}
