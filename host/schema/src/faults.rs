//! What is wrong with a value, in words that a model can act on.
//!
//! A message never quotes a text that was sent: it may be a secret, and the sender has it anyway.

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use super::node::Node;
use crate::suggest::{hint, shorten};

/// More than this helps nobody.
const MOST_FAULTS: usize = 50;

/// One thing that is wrong with a value.
#[derive(Debug)]
#[non_exhaustive]
pub struct Fault {
    /// The keys and indexes that lead to it.
    pub path: Vec<String>,
    /// Whether it is a required key that was left out.
    pub is_missing: bool,
    /// What is wrong and what would be right, starting with the name of the field.
    pub text: String,
}

/// The text of a refused call. `what` names the value, such as "arguments".
pub fn refusal(what: &str, tool: &str, faults: &[Fault]) -> String {
    let list: String = match faults {
        [only] => format!(" {}", only.text),
        _ => faults.iter().map(|fault| format!("\n- {}", fault.text)).collect(),
    };
    format!("Invalid {what} for `{tool}`:{list}")
}

impl Fault {
    pub(super) fn whole(text: String) -> Vec<Self> {
        vec![Self { path: Vec::new(), is_missing: false, text }]
    }
}

pub(super) fn list(root: Node<'_>, validator: &Validator, value: &Value, bytes: usize) -> Vec<Fault> {
    let mut faults = Vec::new();
    // The validator builds every error before it yields one, and a large value may have millions.
    let errors: Vec<_> = if bytes > 256 << 10 {
        validator.validate(value).err().into_iter().collect()
    } else {
        validator.iter_errors(value).collect()
    };
    for error in errors {
        explain(root, value, &error, &mut faults);
        if faults.len() > MOST_FAULTS {
            faults.truncate(MOST_FAULTS);
            faults.extend(Fault::whole("there are more faults than these".to_owned()));
            break;
        }
    }
    faults.dedup_by(|a, b| a.text == b.text);
    faults
}

fn explain(root: Node<'_>, whole: &Value, error: &ValidationError<'_>, faults: &mut Vec<Fault>) {
    let pointer = error.instance_path().as_str();
    let path: Vec<String> = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect();
    let (nodes, value) = (nodes_at(root, &path), whole.pointer(pointer).unwrap_or(&Value::Null));
    let mut add = |key: Option<&str>, is_missing: bool, text: String| {
        let path: Vec<_> = path.iter().map(String::as_str).chain(key).map(str::to_owned).collect();
        faults.push(Fault { text: format!("{} {text}", name(&path)), path, is_missing });
    };
    let unknown = |key: &str| {
        format!(
            "is not known; {}",
            hint(
                key,
                nodes.iter().flat_map(|node| node.names()).collect::<std::collections::BTreeSet<_>>().iter().copied()
            )
        )
    };
    match error.kind() {
        Kind::Required { property } => {
            let key = property.as_str().unwrap_or_default();
            add(Some(key), true, format!("is missing; it takes {}", describe(&step(&nodes, key), 0)));
        }
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            unexpected.iter().take(MOST_FAULTS + 1).for_each(|key| add(Some(key), false, unknown(key)));
        }
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => match meant_branch(context, pointer) {
            Some(errors) => errors.iter().take(MOST_FAULTS + 1).for_each(|error| explain(root, whole, error, faults)),
            None => add(None, false, mismatch(&nodes, value)),
        },
        Kind::Type { .. } | Kind::Enum { .. } | Kind::Constant { .. } => add(None, false, mismatch(&nodes, value)),
        Kind::FalseSchema => {
            match value.as_object().filter(|_| error.schema_path().as_str().ends_with("/additionalProperties")) {
                Some(object) => object.keys().take(MOST_FAULTS + 1).for_each(|key| add(Some(key), false, unknown(key))),
                None => add(None, false, "is not allowed".to_owned()),
            }
        }
        _ => add(None, false, format!("is not allowed: {}", shorten(&error.masked_with("it").to_string(), 300))),
    }
}

/// The errors of the one alternative that has the value's type and its tag.
fn meant_branch<'a>(
    branches: &'a [Vec<ValidationError<'static>>],
    pointer: &str,
) -> Option<&'a [ValidationError<'static>]> {
    let rules_out = |error: &ValidationError<'_>| {
        let below = error.instance_path().as_str().get(pointer.len()..).unwrap_or_default().matches('/').count();
        matches!((error.kind(), below), (Kind::Type { .. } | Kind::Enum { .. }, 0) | (Kind::Constant { .. }, 0 | 1))
    };
    let mut near = branches.iter().filter(|errors| !errors.iter().any(rules_out));
    near.next().filter(|_| near.next().is_none()).map(Vec::as_slice)
}

fn name(path: &[String]) -> String {
    let step = |text: String, key: &String| match key.parse::<usize>() {
        _ if text.is_empty() => shorten(key, 64),
        Ok(index) => format!("{text}[{index}]"),
        Err(_) => format!("{text}.{}", shorten(key, 64)),
    };
    if path.is_empty() { "the object".to_owned() } else { format!("`{}`", path.iter().fold(String::new(), step)) }
}

/// Every schema that may apply at `path`, alternatives included.
fn nodes_at<'a>(root: Node<'a>, path: &[String]) -> Vec<Node<'a>> {
    path.iter().fold(widen(vec![root]), |nodes, key| step(&nodes, key))
}

fn step<'a>(nodes: &[Node<'a>], key: &str) -> Vec<Node<'a>> {
    widen(
        nodes
            .iter()
            .filter_map(|node| key.parse().ok().and_then(|index| node.item(index)).or(node.property(key)))
            .collect(),
    )
}

fn widen(start: Vec<Node<'_>>) -> Vec<Node<'_>> {
    let (mut nodes, mut open): (Vec<Node<'_>>, _) = (Vec::new(), std::collections::VecDeque::from(start));
    while let Some(node) = open.pop_front().filter(|_| nodes.len() < 256) {
        for part in node.parts() {
            if !nodes.iter().any(|known| std::ptr::eq(known.schema, part.schema)) {
                nodes.push(part);
                open.extend(part.branches());
            }
        }
    }
    nodes
}

fn mismatch(nodes: &[Node<'_>], value: &Value) -> String {
    let takes = describe(nodes, 0);
    let takes_words = step(nodes, "0").iter().any(|item| item.takes("string"));
    let has_choices = nodes.iter().any(|node| node.choices().iter().any(Value::is_string));
    match value {
        Value::String(_) if takes_words => {
            format!("takes {takes}, not one string: give each item apart, as in [\"ls\", \"-la\"]")
        }
        Value::String(_) if has_choices => format!("takes {takes}"),
        Value::Number(_) if nodes.iter().any(|node| node.takes("string")) => {
            format!("takes {takes}: put the number in quotes")
        }
        _ => format!("takes {takes}, not {}", kind_of(value)),
    }
}

fn describe(nodes: &[Node<'_>], depth: usize) -> String {
    let mut forms: Vec<String> = Vec::new();
    for node in nodes {
        let choices = node.choices().iter().take(40).map(|choice| shorten(&choice.to_string(), 80));
        let kinds = node.types().filter(|_| node.choices().is_empty()).map(|kind| match kind {
            "array" if depth < 2 => match step(&[*node], "0") {
                items if items.is_empty() || node.schema.get("prefixItems").is_some() => "a list".to_owned(),
                items => format!("a list (each item {})", describe(&items, depth + 1)),
            },
            "array" => "a list".to_owned(),
            "object" => describe_object(*node),
            "integer" => "an integer".to_owned(),
            "boolean" => "true or false".to_owned(),
            "null" => "null".to_owned(),
            other => format!("a {other}"),
        });
        for form in choices.chain(kinds) {
            if !forms.contains(&form) {
                forms.push(form);
            }
        }
    }
    if forms.is_empty() { "any value".to_owned() } else { shorten(&forms.join(" or "), 1000) }
}

fn describe_object(node: Node<'_>) -> String {
    let key = |name: &str| match node.property(name).map(Node::choices) {
        Some([tag]) => format!("`{name}` = {tag}"),
        _ => format!("`{name}`"),
    };
    let keys: Vec<_> = node.required().take(12).map(key).collect();
    if keys.is_empty() { "an object".to_owned() } else { format!("an object with {}", keys.join(", ")) }
}

pub(super) fn kind_of(value: &Value) -> &'static str {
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
