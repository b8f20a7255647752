//! Repairs a value where the schema leaves it one possible meaning, such as `"3"` for an integer.
//!
//! Only shape is looked at: types, listed values and keys. That accepts more than the validator
//! does, so a part that the schema accepts is never touched.

use serde_json::Value;

use crate::json;
use crate::node::{Node, whole_float};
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

/// Deeper than any value within the limits. It stops the recursion on a schema that refers to itself.
const MAX_DEPTH: usize = 200;

/// Repairs `value`, whose JSON has about `bytes` bytes, as far as `level` allows.
pub(crate) fn repair(root: Node<'_>, value: &mut Value, level: Repair, bytes: usize) {
    let mut repairer = Repairer { budget: 100_000 + 64 * bytes };
    repairer.repair(root, value, level, 0);
}

struct Repairer {
    /// The work that is left, in schemas visited and bytes copied. Nested alternatives multiply, and
    /// this keeps the work in proportion to the input. What stays unrepaired is reported as a fault.
    budget: usize,
}

impl Repairer {
    /// Takes `cost` from the budget, and returns whether work may go on at `depth`.
    fn spend(&mut self, cost: usize, depth: usize) -> bool {
        self.budget = self.budget.saturating_sub(cost);
        self.budget > 0 && depth < MAX_DEPTH
    }

    fn repair(&mut self, node: Node<'_>, value: &mut Value, level: Repair, depth: usize) {
        if !self.spend(1, depth) {
            return;
        }
        for part in node.parts() {
            if level == Repair::All && !part.admits(value) {
                if let Some(converted) = self.convert(part, value, depth) {
                    *value = converted;
                }
            }
            self.repair_contents(part, value, level, depth + 1);
            self.repair_by_branch(part, value, level, depth + 1);
        }
    }

    /// Repairs a number's form, a list's items or an object's members. The value keeps its type.
    fn repair_contents(&mut self, part: Node<'_>, value: &mut Value, level: Repair, depth: usize) {
        match value {
            Value::Number(number) if part.takes("integer") && !part.takes("number") => {
                if let Some(integer) = whole_float(number) {
                    *number = integer.into();
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let Some(node) = part.item(index) else { break };
                    self.repair(node, item, level, depth);
                }
            }
            Value::Object(object) => object.retain(|name, member| self.repair_member(part, name, member, level, depth)),
            _ => {}
        }
    }

    /// Repairs the member `name` of an object, and returns whether the object keeps it.
    fn repair_member(&mut self, object: Node<'_>, name: &str, member: &mut Value, level: Repair, depth: usize) -> bool {
        // An unknown or forbidden key stays, so that it is reported.
        let Some(node) = object.property(name) else { return true };
        if *node.schema == Value::Bool(false) {
            return true;
        }
        // Models fill in a field that they have no use for with an empty text.
        let text = if level == Repair::All { member.as_str().map(str::trim) } else { None };
        let is_blank = matches!(text, Some("" | "null")) || (level >= Repair::Nulls && member.is_null());
        if is_blank && !self.fits(node, member, depth) {
            if text == Some("null") && self.fits(node, &Value::Null, depth) {
                *member = Value::Null;
            }
            // Its default is not put in its place: to leave a value as it is may be the whole point.
            return is_required(object, name);
        }
        self.repair(node, member, level, depth);
        true
    }

    /// Tries each alternative of `anyOf` and `oneOf` on a copy, and keeps the result if there is only one.
    fn repair_by_branch(&mut self, part: Node<'_>, value: &mut Value, level: Repair, depth: usize) {
        if let Some(branch) = part.branches().find(|branch| self.fits(*branch, value, depth)) {
            return self.repair(branch, value, Repair::Integers, depth);
        }
        let mut repaired = Vec::new();
        let mut partly_repaired = Vec::new();
        for branch in part.branches() {
            let Some(mut attempt) = self.copy(value, depth) else { return };
            self.repair(branch, &mut attempt, level, depth);
            if self.fits(branch, &attempt, depth) {
                repaired.push(attempt);
            } else if branch.parts().iter().all(|part| part.admits(&attempt)) {
                partly_repaired.push(attempt);
            }
        }
        if self.budget == 0 {
            return;
        }
        // If just one branch has the right type, its repairs are kept, so that only true faults are listed.
        let meanings = if repaired.is_empty() && partly_repaired.len() == 1 { partly_repaired } else { repaired };
        if let Some(meaning) = unambiguous(meanings) {
            *value = meaning;
        }
    }

    /// What `value` stands for among the values that `part` admits, if that is only one.
    fn convert(&mut self, part: Node<'_>, value: &Value, depth: usize) -> Option<Value> {
        let mut meanings = match value {
            Value::String(text) => meanings_of_text(part, text.trim()),
            // A float is not quoted, as its digits are gone: 1.1 may have been the version "1.10".
            Value::Number(number) if !number.is_f64() => vec![number.to_string().into()],
            Value::Bool(flag) => vec![flag.to_string().into()],
            _ => Vec::new(),
        };
        // A string is never put in a list: it may be several items, such as a command line. `{}` may be none.
        let is_one_item =
            value.is_number() || value.is_boolean() || value.as_object().is_some_and(|object| !object.is_empty());
        if is_one_item && part.takes("array") {
            let mut item = self.copy(value, depth)?;
            let item_node = part.item(0);
            if let Some(node) = item_node {
                self.repair(node, &mut item, Repair::All, depth + 1);
            }
            if item_node.is_none_or(|node| self.fits(node, &item, depth + 1)) {
                meanings.push(Value::Array(vec![item]));
            }
        }
        meanings.retain(|meaning| part.admits(meaning));
        unambiguous(meanings)
    }

    /// A copy of `value`, if the budget allows it.
    fn copy(&mut self, value: &Value, depth: usize) -> Option<Value> {
        let cost = measure(value, MAX_DEPTH)?.bytes;
        if self.spend(cost, depth) { Some(value.clone()) } else { None }
    }

    /// Whether `value` has the shape that `node` asks for. Once the budget is spent everything fits,
    /// so that nothing more is changed.
    fn fits(&mut self, node: Node<'_>, value: &Value, depth: usize) -> bool {
        if !self.spend(1, depth) {
            return self.budget == 0;
        }
        node.parts().into_iter().all(|part| {
            part.admits(value)
                && (value != "" || part.takes_empty_text())
                && self.contents_fit(part, value, depth + 1)
                && self.fits_a_branch(part, value, depth + 1)
        })
    }

    fn contents_fit(&mut self, part: Node<'_>, value: &Value, depth: usize) -> bool {
        let mut fits = |node: Option<Node<'_>>, value| node.is_none_or(|node| self.fits(node, value, depth));
        match value {
            Value::Array(items) => items.iter().enumerate().all(|(index, item)| fits(part.item(index), item)),
            Value::Object(object) => {
                part.required().all(|name| object.contains_key(name))
                    && object.iter().all(|(name, member)| fits(part.property(name), member))
            }
            _ => true,
        }
    }

    fn fits_a_branch(&mut self, part: Node<'_>, value: &Value, depth: usize) -> bool {
        let has_branches = part.branches().next().is_some();
        !has_branches || part.branches().any(|branch| self.fits(branch, value, depth))
    }
}

fn is_required(object: Node<'_>, name: &str) -> bool {
    object.required().any(|required| required == name)
}

/// What a string may stand for: the JSON in it, or a boolean or a listed string in another case.
fn meanings_of_text(part: Node<'_>, text: &str) -> Vec<Value> {
    let mut meanings = Vec::new();
    if let Some(decoded) = json::parse_exactly(text) {
        let is_usable = match &decoded {
            Value::Number(number) if number.is_f64() => part.takes("number") || whole_float(number).is_some(),
            other => !other.is_string(),
        };
        if is_usable {
            meanings.push(decoded);
        }
    }
    if text.eq_ignore_ascii_case("true") {
        meanings.push(Value::Bool(true));
    } else if text.eq_ignore_ascii_case("false") {
        meanings.push(Value::Bool(false));
    }
    if !part.choices().is_empty() {
        let lowercase = text.to_lowercase();
        for choice in part.choices() {
            if choice.as_str().is_some_and(|choice| choice.to_lowercase() == lowercase) {
                meanings.push(choice.clone());
            }
        }
    }
    meanings
}

/// The one value that all `meanings` are; `None` if there are none, or if they differ.
fn unambiguous(mut meanings: Vec<Value>) -> Option<Value> {
    meanings.dedup();
    if meanings.len() == 1 { meanings.pop() } else { None }
}
