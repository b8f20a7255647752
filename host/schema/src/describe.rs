//! What a schema takes and what a value is, in words for an error message.

use serde_json::Value;

use crate::node::{self, Node};
use crate::suggest::shorten;

/// Lists inside lists are described down to this depth.
const LIST_DEPTH: usize = 2;
const CHOICES_SHOWN: usize = 40;
const KEYS_SHOWN: usize = 12;

/// Such as "takes an integer, not a string", with advice for the mistakes that models often make.
pub(crate) fn mismatch(nodes: &[Node<'_>], value: &Value) -> String {
    let takes = expected(nodes);
    let takes_list_of_strings = node::children(nodes, "0").iter().any(|item| item.takes("string"));
    let has_choices = nodes.iter().any(|node| node.choices().iter().any(Value::is_string));
    match value {
        Value::String(_) if takes_list_of_strings => {
            format!("takes {takes}, not one string: give each item apart, as in [\"ls\", \"-la\"]")
        }
        Value::String(_) if has_choices => format!("takes {takes}"),
        Value::Number(_) if nodes.iter().any(|node| node.takes("string")) => {
            format!("takes {takes}: put the number in quotes")
        }
        _ => format!("takes {takes}, not {}", kind_of(value)),
    }
}

/// All that `nodes` take, such as "a string or null".
pub(crate) fn expected(nodes: &[Node<'_>]) -> String {
    expected_at(nodes, 0)
}

fn expected_at(nodes: &[Node<'_>], depth: usize) -> String {
    let mut forms = Vec::new();
    for form in nodes.iter().flat_map(|node| forms_of(*node, depth)) {
        if !forms.contains(&form) {
            forms.push(form);
        }
    }
    if forms.is_empty() { "any value".to_owned() } else { shorten(&forms.join(" or "), 1000) }
}

/// The values that `node` lists, or else its types.
fn forms_of(node: Node<'_>, depth: usize) -> Vec<String> {
    match node.choices() {
        [] => node.types().map(|kind| describe_type(node, kind, depth)).collect(),
        choices => choices.iter().take(CHOICES_SHOWN).map(|choice| shorten(&choice.to_string(), 80)).collect(),
    }
}

fn describe_type(node: Node<'_>, kind: &str, depth: usize) -> String {
    match kind {
        "array" => describe_list(node, depth),
        "object" => describe_object(node),
        "integer" => "an integer".to_owned(),
        "boolean" => "true or false".to_owned(),
        "null" => "null".to_owned(),
        other => format!("a {other}"),
    }
}

fn describe_list(node: Node<'_>, depth: usize) -> String {
    let is_tuple = node.schema.get("prefixItems").is_some();
    let items = node::children(&[node], "0");
    if depth >= LIST_DEPTH || is_tuple || items.is_empty() {
        return "a list".to_owned();
    }
    format!("a list (each item {})", expected_at(&items, depth + 1))
}

fn describe_object(node: Node<'_>) -> String {
    let describe_key = |name: &str| match node.property(name).map(Node::choices) {
        Some([tag]) => format!("`{name}` = {tag}"),
        _ => format!("`{name}`"),
    };
    let keys: Vec<_> = node.required().take(KEYS_SHOWN).map(describe_key).collect();
    if keys.is_empty() { "an object".to_owned() } else { format!("an object with {}", keys.join(", ")) }
}

/// Such as "a string".
pub(crate) fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(number) if number.is_f64() => "a decimal number",
        Value::Number(_) => "an integer",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}
