//! What is wrong with a value, in words that a model can act on.
//!
//! A message never quotes a text that was sent: it may be a secret, and the sender has it anyway.

use std::collections::{BTreeSet, HashMap};

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use crate::node::{self, Node};
use crate::suggest::{hint, shorten};
use crate::{describe, effort};

/// A longer list is cut off here.
const MAX_FAULTS: usize = 50;
/// A value of more bytes gets only its first fault. The validator builds every error before it
/// yields one, and a large value may have millions.
const LARGE_VALUE: usize = 256 << 10;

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
    /// A list of one fault, which concerns the whole value and no field of it.
    pub(crate) fn whole(reason: impl ToString) -> Vec<Self> {
        vec![Self { path: Vec::new(), is_missing: false, text: reason.to_string() }]
    }

    /// `complaint` continues a sentence that starts with the field's name.
    pub(crate) fn at(path: Vec<String>, complaint: &str) -> Self {
        Self { text: format!("{} {complaint}", field_name(&path)), path, is_missing: false }
    }
}

/// The faults of `value`, whose JSON has about `bytes` bytes.
pub(crate) fn list(root: Node<'_>, validator: &Validator, value: &Value, bytes: usize) -> Vec<Fault> {
    if !effort::is_modest(root, value, bytes) {
        return innermost(root, value);
    }
    let errors: Vec<_> = if bytes > LARGE_VALUE {
        validator.validate(value).err().into_iter().collect()
    } else {
        validator.iter_errors(value).collect()
    };
    let mut faults = Vec::new();
    for error in errors {
        explain(root, value, &error, &mut faults);
        if faults.len() > MAX_FAULTS {
            faults.truncate(MAX_FAULTS);
            faults.extend(Fault::whole("there are more faults than these"));
            break;
        }
    }
    faults.dedup_by(|a, b| a.text == b.text);
    faults
}

/// The one fault of the innermost part of `value` that no schema for its place accepts.
fn innermost(root: Node<'_>, value: &Value) -> Vec<Fault> {
    /// Each place on the way takes one validator for each of its schemas.
    const MOST_VALIDATORS: usize = 64;
    let mut validators = HashMap::new();
    let mut accepts = |node: Node<'_>, value: &Value| {
        let place = std::ptr::from_ref(node.schema);
        if validators.len() < MOST_VALIDATORS && !validators.contains_key(&place) {
            validators.insert(place, node.validator());
        }
        validators.get(&place).and_then(Option::as_ref).is_none_or(|validator| validator.is_valid(value))
    };
    let (mut path, mut part, mut schemas) = (Vec::new(), value, vec![root]);
    loop {
        let nodes = node::with_alternatives(schemas.iter().copied());
        let mut members: Box<dyn Iterator<Item = (String, &Value)>> = match part {
            Value::Array(items) => Box::new(items.iter().enumerate().map(|(index, item)| (index.to_string(), item))),
            Value::Object(members) => Box::new(members.iter().map(|(key, member)| (key.clone(), member))),
            _ => Box::new(std::iter::empty()),
        };
        let wrong = members.find_map(|(key, member)| {
            let inner = node::own_schemas(&nodes, &key);
            (!inner.is_empty() && !inner.iter().any(|node| accepts(*node, member))).then_some((key, member, inner))
        });
        let Some((key, member, inner)) = wrong else {
            let is_of_its_type = nodes.iter().any(|node| node.types().next().is_some() && node.admits(part));
            let complaint = if is_of_its_type {
                format!("fits none of the forms that are allowed; it takes {}", describe::expected(&nodes))
            } else {
                describe::mismatch(&nodes, part)
            };
            return vec![Fault::at(path, &complaint)];
        };
        path.push(key);
        (part, schemas) = (member, inner);
    }
}

/// The first place in the valid, repaired `value` that takes only integers and still has a float. Such a
/// float is 2^53 or more, so whoever parsed or wrote it may have rounded it.
pub(crate) fn rounded_integer(root: Node<'_>, value: &Value) -> Option<Fault> {
    fn find(nodes: &[Node<'_>], value: &Value) -> Option<Vec<String>> {
        let find_below = |key: String, member| {
            let mut path = find(&node::children(nodes, &key), member)?;
            path.insert(0, key);
            Some(path)
        };
        let takes = |kind| nodes.iter().any(|node| node.takes(kind));
        let may_be_it = |value: &Value| value.is_array() || value.is_object() || is_large_float(value);
        match value {
            Value::Array(items) => {
                let mut candidates = items.iter().enumerate().filter(|(_, item)| may_be_it(item));
                candidates.find_map(|(index, item)| find_below(index.to_string(), item))
            }
            Value::Object(members) => {
                let mut candidates = members.iter().filter(|(_, member)| may_be_it(member));
                candidates.find_map(|(key, member)| find_below(key.clone(), member))
            }
            _ if is_large_float(value) && takes("integer") && !takes("number") => Some(Vec::new()),
            _ => None,
        }
    }
    let path = find(&node::at_path(root, &[]), value)?;
    let complaint = format!("takes an integer from {} to {}, written with all its digits", i64::MIN, u64::MAX);
    Some(Fault::at(path, &complaint))
}

fn is_large_float(value: &Value) -> bool {
    value.is_f64() && value.as_f64().is_some_and(|float| float.abs() >= 2f64.powi(53))
}

/// Adds the faults that one of the validator's errors about `whole` stands for.
fn explain(root: Node<'_>, whole: &Value, error: &ValidationError<'_>, faults: &mut Vec<Fault>) {
    let pointer = error.instance_path().as_str();
    let path: Vec<String> = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect();
    let nodes = node::at_path(root, &path);
    let value = whole.pointer(pointer).unwrap_or(&Value::Null);
    match error.kind() {
        Kind::Required { property } => faults.push(missing_key(&path, &nodes, property.as_str().unwrap_or_default())),
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            faults.extend(unexpected.iter().take(MAX_FAULTS + 1).map(|key| unknown_key(&path, &nodes, key)));
        }
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            let faults_of = |errors: &&[ValidationError<'static>]| {
                let mut faults = Vec::new();
                for error in errors.iter().take(MAX_FAULTS + 1) {
                    explain(root, whole, error, &mut faults);
                }
                faults
            };
            let mut candidates: Vec<_> =
                possible_branches(context, pointer).iter().take(MAX_FAULTS).map(faults_of).collect();
            match candidates.len() {
                0 => faults.push(Fault::at(path, &describe::mismatch(&nodes, value))),
                1 => faults.append(&mut candidates[0]),
                _ => faults.push(one_of_several(path, &candidates)),
            }
        }
        Kind::Type { .. } | Kind::Enum { .. } | Kind::Constant { .. } => {
            faults.push(Fault::at(path, &describe::mismatch(&nodes, value)));
        }
        Kind::FalseSchema => match value {
            // This is how the validator reports an object that may have no keys at all.
            Value::Object(object) if error.schema_path().as_str().ends_with("/additionalProperties") => {
                faults.extend(object.keys().take(MAX_FAULTS + 1).map(|key| unknown_key(&path, &nodes, key)));
            }
            _ => faults.push(Fault::at(path, "is not allowed")),
        },
        _ => {
            let reason = shorten(&error.masked_with("it").to_string(), 300);
            faults.push(Fault::at(path, &format!("is not allowed: {reason}")));
        }
    }
}

fn missing_key(parent: &[String], nodes: &[Node<'_>], key: &str) -> Fault {
    let takes = describe::expected(&node::children(nodes, key));
    let fault = Fault::at(join(parent, key), &format!("is missing; it takes {takes}"));
    Fault { is_missing: true, ..fault }
}

fn unknown_key(parent: &[String], nodes: &[Node<'_>], key: &str) -> Fault {
    let known: BTreeSet<_> = nodes.iter().flat_map(|node| node.names()).collect();
    Fault::at(join(parent, key), &format!("is not known; {}", hint(key, known.iter().copied())))
}

fn join(parent: &[String], key: &str) -> Vec<String> {
    let mut path = parent.to_vec();
    path.push(key.to_owned());
    path
}

/// `candidates` has the faults of the value under each form that it may be meant to have.
fn one_of_several(path: Vec<String>, candidates: &[Vec<Fault>]) -> Fault {
    let lacks_only_keys = candidates.iter().flatten().all(|fault| fault.is_missing);
    let mut ways: Vec<String> = Vec::new();
    for faults in candidates {
        let parts =
            faults.iter().map(|fault| if lacks_only_keys { field_name(&fault.path) } else { fault.text.clone() });
        let way = parts.collect::<Vec<_>>().join(" and ");
        if !ways.contains(&way) {
            ways.push(way);
        }
    }
    let complaint = if lacks_only_keys {
        format!("needs {}", ways.join(", or "))
    } else {
        format!("fits none of its forms: {}", ways.join("; or else "))
    };
    Fault::at(path, &shorten(&complaint, 1000))
}

/// The errors of each alternative that has the type and the tag of the value at `pointer`. A tag is a field with a `const`.
fn possible_branches<'a>(
    branches: &'a [Vec<ValidationError<'static>>],
    pointer: &str,
) -> Vec<&'a [ValidationError<'static>]> {
    let rules_out = |error: &ValidationError<'_>| {
        let below = error.instance_path().as_str().get(pointer.len()..).unwrap_or_default();
        let levels_below = below.matches('/').count();
        match error.kind() {
            Kind::Type { .. } | Kind::Enum { .. } => levels_below == 0,
            Kind::Constant { .. } => levels_below <= 1,
            _ => false,
        }
    };
    branches.iter().filter(|errors| !errors.iter().any(rules_out)).map(Vec::as_slice).collect()
}

/// Such as `` `orders[2].id` ``.
fn field_name(path: &[String]) -> String {
    if path.is_empty() {
        return "the object".to_owned();
    }
    let mut name = String::new();
    for key in path {
        if name.is_empty() {
            name = shorten(key, 64);
        } else if let Ok(index) = key.parse::<usize>() {
            name += &format!("[{index}]");
        } else {
            name += &format!(".{}", shorten(key, 64));
        }
    }
    format!("`{name}`")
}
