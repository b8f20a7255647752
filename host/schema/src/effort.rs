//! How much work the validator would have to list a value's faults.
//!
//! It tries every alternative of an `anyOf`, and keeps a copy of the value for each that fails. Where the
//! alternatives lead back to that `anyOf`, its time and memory multiply with each level of the value.

use serde_json::Value;

use crate::node::Node;
use crate::size::measure;

/// Deeper than any value within the limits leads. It stops the recursion on a schema that refers to itself.
const MAX_DEPTH: usize = 400;
/// One error takes about as much memory as this much JSON does once it is parsed.
const ERROR_BYTES: usize = 8;

/// Whether that work is in proportion to `value`, whose JSON has about `bytes` bytes.
pub(crate) fn is_modest(root: Node<'_>, value: &Value, bytes: usize) -> bool {
    let mut budget = 1_000_000 + 4 * bytes;
    spend(root, value, 0, &mut budget).is_some()
}

/// `None` once the budget is spent. It counts schemas visited and bytes copied.
fn spend(node: Node<'_>, value: &Value, depth: usize, budget: &mut usize) -> Option<()> {
    *budget = budget.checked_sub(if depth < MAX_DEPTH { 1 } else { usize::MAX })?;
    let one = |keyword: &str| node.schema.get(keyword).map(|schema| node.at(schema));
    let named = |keyword: &str| {
        let schemas = node.schema.get(keyword).and_then(Value::as_object).into_iter().flatten();
        schemas.map(move |(_, schema)| node.at(schema))
    };
    for branch in node.branches() {
        *budget = budget.checked_sub(ERROR_BYTES + measure(value, MAX_DEPTH)?.bytes)?;
        spend(branch, value, depth + 1, budget)?;
    }
    let conditional = ["not", "if", "then", "else"].into_iter().filter_map(one).chain(named("dependentSchemas"));
    for part in node.list("allOf").iter().map(|part| node.at(part)).chain(node.target()).chain(conditional) {
        spend(part, value, depth + 1, budget)?;
    }
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                for inner in [node.item(index), one("contains"), one("unevaluatedItems")].into_iter().flatten() {
                    spend(inner, item, depth + 1, budget)?;
                }
            }
        }
        Value::Object(members) => {
            for (name, member) in members {
                let declared = node.schema["properties"].get(name).map(|schema| node.at(schema));
                let own = declared.or(one("additionalProperties")).or(one("unevaluatedProperties"));
                for inner in own.into_iter().chain(named("patternProperties")) {
                    spend(inner, member, depth + 1, budget)?;
                }
            }
        }
        _ => {}
    }
    Some(())
}
