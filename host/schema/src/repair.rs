//! Mends a value where the schema leaves it one possible meaning.
//!
//! Only shape is looked at: types, listed values and keys. That accepts more than the validator
//! does, so a part that the schema accepts is never touched.

use serde_json::Value;

use super::node::{Node, whole_float};
use crate::size::measure;

/// How much may be changed. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Repair {
    /// `5.0` becomes `5` where an integer is declared.
    Integers,
    /// `null` stands for an argument that was left out, as in OpenAI's strict mode.
    Nulls,
    /// Any value that has one possible meaning is converted to it.
    All,
}

/// Past any value within the limits; ends a schema that refers to itself for ever.
const DEEPEST: usize = 200;

pub(super) fn repair(root: Node<'_>, value: &mut Value, mend: Repair, bytes: usize) {
    Repairer { fuel: 100_000 + 64 * bytes }.node(root, value, mend, 0);
}

struct Repairer {
    /// Nested alternatives multiply. This keeps the work in line with the input; what is left
    /// unmended is reported as a fault.
    fuel: usize,
}

impl Repairer {
    fn spend(&mut self, cost: usize, depth: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(cost);
        self.fuel > 0 && depth < DEEPEST
    }

    fn node(&mut self, node: Node<'_>, value: &mut Value, mend: Repair, depth: usize) {
        if !self.spend(1, depth) {
            return;
        }
        for part in node.parts() {
            if mend == Repair::All && !part.admits(value) {
                if let Some(converted) = self.convert(part, value, depth) {
                    *value = converted;
                }
            }
            self.inside(part, value, mend, depth + 1);
            self.branches(part, value, mend, depth + 1);
        }
    }

    fn inside(&mut self, part: Node<'_>, value: &mut Value, mend: Repair, depth: usize) {
        match value {
            Value::Number(number) if part.takes("integer") && !part.takes("number") => {
                if let Some(integer) = whole_float(number) {
                    *number = integer.into();
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let Some(node) = part.item(index) else { break };
                    self.node(node, item, mend, depth);
                }
            }
            Value::Object(object) => object.retain(|name, item| {
                let Some(node) = part.property(name).filter(|node| *node.schema != Value::Bool(false)) else {
                    return true;
                };
                if mend >= Repair::Nulls && item.is_null() && !self.fits(node, item, depth) {
                    match node.parts().iter().find_map(|part| part.schema.get("default")) {
                        Some(default) if self.fits(node, default, depth) => item.clone_from(default),
                        _ => return part.required().any(|required| required == name),
                    }
                }
                self.node(node, item, mend, depth);
                true
            }),
            _ => {}
        }
    }

    fn branches(&mut self, part: Node<'_>, value: &mut Value, mend: Repair, depth: usize) {
        if let Some(branch) = part.branches().find(|branch| self.fits(*branch, value, depth)) {
            return self.node(branch, value, Repair::Integers, depth);
        }
        let (mut mended, mut of_its_type) = (Vec::new(), Vec::new());
        for branch in part.branches() {
            let Some(mut attempt) = self.copy(value, depth) else { return };
            self.node(branch, &mut attempt, mend, depth);
            if self.fits(branch, &attempt, depth) {
                mended.push(attempt);
            } else if branch.parts().iter().all(|part| part.admits(&attempt)) {
                of_its_type.push(attempt);
            }
        }
        // Where one branch alone comes near, keep what was mended, so that only true faults are listed.
        let meanings = if mended.is_empty() && of_its_type.len() == 1 { of_its_type } else { mended };
        if let Some(only) = only(meanings).filter(|_| self.fuel > 0) {
            *value = only;
        }
    }

    /// The one value of a type that `part` admits which `value` can stand for.
    fn convert(&mut self, part: Node<'_>, value: &Value, depth: usize) -> Option<Value> {
        let mut meanings = Vec::new();
        match value {
            Value::String(text) => {
                let text = text.trim();
                let decoded = serde_json::from_str::<Value>(text).ok().filter(|decoded| match decoded {
                    Value::Number(number) if number.is_f64() => part.takes("number") || whole_float(number).is_some(),
                    other => !other.is_string(),
                });
                meanings.extend(decoded);
                meanings.extend(
                    [true, false]
                        .into_iter()
                        .filter(|flag| text.eq_ignore_ascii_case(&flag.to_string()))
                        .map(Value::Bool),
                );
                let lower = if part.choices().is_empty() { String::new() } else { text.to_lowercase() };
                let alike = |choice: &&Value| choice.as_str().is_some_and(|choice| choice.to_lowercase() == lower);
                meanings.extend(part.choices().iter().filter(alike).cloned());
            }
            // A float's digits are gone: 1.1 may have been the version "1.10".
            Value::Number(number) if !number.is_f64() => meanings.push(number.to_string().into()),
            Value::Bool(flag) => meanings.push(flag.to_string().into()),
            _ => {}
        }
        // A string may be several items in one, such as a command line; `{}` may be none.
        let is_one_item =
            value.is_number() || value.is_boolean() || value.as_object().is_some_and(|object| !object.is_empty());
        if is_one_item && part.takes("array") {
            let mut item = self.copy(value, depth)?;
            let fits = part.item(0).is_none_or(|node| {
                self.node(node, &mut item, Repair::All, depth + 1);
                self.fits(node, &item, depth + 1)
            });
            meanings.extend(fits.then(|| Value::Array(vec![item])));
        }
        meanings.retain(|meaning| part.admits(meaning));
        only(meanings)
    }

    fn copy(&mut self, value: &Value, depth: usize) -> Option<Value> {
        self.spend(measure(value, DEEPEST)?.bytes, depth).then(|| value.clone())
    }

    /// Out of fuel, everything fits, and so nothing more is changed.
    fn fits(&mut self, node: Node<'_>, value: &Value, depth: usize) -> bool {
        if !self.spend(1, depth) {
            return self.fuel == 0;
        }
        node.parts().into_iter().all(|part| {
            let mut fits = |node: Option<Node<'_>>, value| node.is_none_or(|node| self.fits(node, value, depth + 1));
            part.admits(value)
                && match value {
                    Value::Array(items) => items.iter().enumerate().all(|(index, item)| fits(part.item(index), item)),
                    Value::Object(object) => {
                        part.required().all(|name| object.contains_key(name))
                            && object.iter().all(|(name, item)| fits(part.property(name), item))
                    }
                    _ => true,
                }
                && (part.branches().next().is_none() || part.branches().any(|branch| fits(Some(branch), value)))
        })
    }
}

fn only(mut meanings: Vec<Value>) -> Option<Value> {
    meanings.dedup();
    meanings.pop().filter(|_| meanings.is_empty())
}
