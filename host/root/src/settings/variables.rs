//! `${NAME}`: from the environment, or else from `.toolbay/.env`.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde_json::Value;
use toolbay_system::{Piece, is_variable_name, looks_secret, pieces, variables_in};

use crate::{Error, Secrets};

/// Why a text cannot be filled in. It continues a sentence that names the key.
#[derive(Debug, thiserror::Error)]
pub(super) enum ExpandError {
    #[error("has a `${{` that starts no `${{NAME}}`; write `$${{` for a literal `${{`")]
    NoName,
    #[error("needs ${{{0}}}, which is not set; set it in the environment or in .toolbay/.env")]
    NotSet(String),
}

/// `text` with each `${NAME}` filled in, given the text of `.env`; `None` if one is not set. A faulty line of
/// `.env` sets nothing, and the others still count.
pub fn expand(variables: &str, text: &str) -> Option<String> {
    let assignments = variables.lines().filter_map(|line| assignment(line.trim()));
    let from_file = assignments.map(|(name, value)| (name.to_owned(), value)).collect();
    Variables { from_file, secrets: &Secrets::default(), is_for_showing: false }.expand(text).ok()
}

/// What the text of `.env` sets, whatever the environment does.
pub fn variables_in_file(text: &str) -> HashMap<String, String> {
    Variables::load(".env".as_ref(), text, &Secrets::default()).map(|read| read.from_file).unwrap_or_default()
}

/// The variables that the settings `text` needs for its toolkits: each `${NAME}`, and each that a grant passes on.
pub fn variables_named(text: &str) -> BTreeSet<String> {
    let settings: Value = toml_edit::de::from_str(text).unwrap_or_default();
    let tables = settings["toolkits"].as_object().into_iter().flat_map(|tables| tables.values());
    let mut names = BTreeSet::new();
    for table in tables.filter(|table| table["enabled"] != false).chain([&settings["defaults"], &settings["audit"]]) {
        names.extend(variables_in(&table.to_string()).map(str::to_owned));
        let passed = ["allow", "also_allow"].into_iter().filter_map(|key| table[key]["env"].as_array()).flatten();
        names.extend(passed.filter_map(Value::as_str).map(str::to_owned));
    }
    // Every client passes on these two.
    names.retain(|name| is_variable_name(name) && name != "PATH" && name != "HOME");
    names
}

pub(super) struct Variables<'a> {
    from_file: HashMap<String, String>,
    secrets: &'a Secrets,
    /// The text is for a person, so a variable that is not set or may be secret stays as it is written.
    pub(super) is_for_showing: bool,
}

impl<'a> Variables<'a> {
    /// The crates for this format expand `$` inside values and quote a bad line in their errors;
    /// both are wrong for a file of secrets.
    pub(super) fn load(file: &Path, text: &str, secrets: &'a Secrets) -> Result<Self, Error> {
        let mut from_file = HashMap::new();
        for (index, line) in text.lines().map(str::trim).enumerate() {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let (name, value) = assignment(line).ok_or_else(|| Error::Settings {
                file: file.to_owned(),
                line: Some(index + 1),
                message: "write NAME=value or NAME=\"value\", on one line".to_owned(),
            })?;
            from_file.insert(name.to_owned(), value);
        }
        Ok(Self { from_file, secrets, is_for_showing: false })
    }

    pub(super) fn expand(&self, text: &str) -> Result<String, ExpandError> {
        let mut expanded = String::new();
        for piece in pieces(text) {
            match piece {
                Piece::Text(text) => expanded.push_str(text),
                Piece::NoName => return Err(ExpandError::NoName),
                Piece::Variable(name) => {
                    let (inherited, own) = (std::env::var(name).ok(), self.from_file.get(name).cloned());
                    // Toolbay stored such a secret for this root, and the process may have another root's.
                    let value = if name.starts_with("TOOLBAY_") { own.or(inherited) } else { inherited.or(own) };
                    if self.is_for_showing
                        && value.as_ref().is_none_or(|value| looks_secret(name) || value.contains(['@', '?']))
                    {
                        expanded.push_str(&format!("${{{name}}}"));
                        continue;
                    }
                    let value = value.ok_or_else(|| ExpandError::NotSet(name.to_owned()))?;
                    if name != "HOME" {
                        self.secrets.add(name, &value);
                    }
                    expanded.push_str(&value);
                }
            }
        }
        Ok(expanded)
    }
}

/// The name and the value on a line of `.env`.
fn assignment(line: &str) -> Option<(&str, String)> {
    let (name, raw) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    let name = name.trim();
    if !is_variable_name(name) {
        return None;
    }
    let value = match raw.trim().chars().next() {
        Some('"' | '\'') => quoted_value(raw.trim())?,
        // A word processor's quotes would become part of the value.
        Some('“' | '‘') => return None,
        _ => {
            let comment = [" #", "\t#"].into_iter().filter_map(|start| raw.find(start)).min();
            raw[..comment.unwrap_or(raw.len())].trim().to_owned()
        }
    };
    Some((name, value))
}

/// `text` starts with a quote. Only a comment may follow the closing one.
fn quoted_value(text: &str) -> Option<String> {
    let mut chars = text.chars();
    let quote = chars.next()?;
    let mut value = String::new();
    loop {
        match chars.next()? {
            c if c == quote => break,
            '\\' if quote == '"' => match chars.next()? {
                'n' => value.push('\n'),
                c @ ('"' | '\\') => value.push(c),
                c => value.extend(['\\', c]),
            },
            c => value.push(c),
        }
    }
    let rest = chars.as_str().trim();
    (rest.is_empty() || rest.starts_with('#')).then_some(value)
}
