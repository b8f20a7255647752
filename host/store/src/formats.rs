//! Reads JSON, TOML or YAML, and changes one value in it, keeping its comments and its layout.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde::Serialize;
use serde_json::{Value, json};
use toml_edit::ser::ValueSerializer;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::error::{Error, Result};

const UNUSUAL: &str = "its layout is unusual";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Json,
    Toml,
    Yaml,
}

impl Format {
    pub(crate) fn of(file: &Path) -> Self {
        match file.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("toml") => Self::Toml,
            Some("yaml" | "yml") => Self::Yaml,
            _ => Self::Json,
        }
    }

    pub(crate) fn read(self, file: &Path, text: &str) -> Result<Value> {
        self.parse(text).map_err(|why| Error::Invalid(format!("{} is not valid {why}", file.display())))
    }

    /// An error does not quote the text, which may hold secrets.
    fn parse(self, text: &str) -> Result<Value, String> {
        let (name, parsed) = match self {
            Self::Json => {
                let parsed = jsonc_parser::parse_to_serde_value(text, &ParseOptions::default());
                ("JSON", parsed.map_err(|error| (error.to_string(), error.line_display())))
            }
            Self::Toml => {
                let explain = |error: toml_edit::de::Error| {
                    let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
                    let line = before.matches('\n').count() + 1;
                    (format!("{} on line {line}", error.message()), line)
                };
                ("TOML", toml_edit::de::from_str(text).map_err(explain))
            }
            Self::Yaml => {
                // Goose takes `yes`, `no` and `on` as text.
                let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
                let explain = |error: serde_saphyr::Error| {
                    (error.to_string(), error.location().map_or(1, |at| at.line() as usize))
                };
                ("YAML", serde_saphyr::from_str_with_options(text, options).map_err(explain))
            }
        };
        parsed.map(|value: Value| if value.is_null() { json!({}) } else { value }).map_err(|(why, line)| {
            let line = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
            let advice = if line.contains(['“', '”']) {
                "; it has curly quotes, and needs straight ones"
            } else if line.contains('\\') {
                "; write each backslash of a path twice"
            } else {
                ""
            };
            format!("{name}: {why}{advice}")
        })
    }

    /// `text` with `value` at `path`, or nothing there. It fails unless all else reads back the same.
    pub(crate) fn with_value(self, text: &str, path: &[&str], value: Option<&Value>) -> Result<String, String> {
        let (key, tables) = path.split_last().ok_or(UNUSUAL)?;
        let mut expected = self.parse(text)?;
        let mut table = expected.as_object_mut().ok_or(UNUSUAL)?;
        for name in tables {
            let inner = table.entry(*name).or_insert(Value::Null);
            if inner.is_null() {
                *inner = json!({});
            }
            table = inner.as_object_mut().ok_or(format!("its `{name}` is no table"))?;
        }
        if table.get(*key) == value {
            return Ok(text.to_owned());
        }
        table.shift_remove(*key);
        table.extend(value.map(|value| ((*key).to_owned(), value.clone())));

        let lines = text.replace("\r\n", "\n");
        let changed = match self {
            Self::Json => set_in_json(&lines, tables, key, value),
            Self::Toml => value.and_then(|value| set_in_toml(&lines, tables, key, value)),
            Self::Yaml => value.map(|value| set_in_yaml(&lines, path, value)),
        };
        let changed =
            changed.map(|changed| if text.contains("\r\n") { changed.replace('\n', "\r\n") } else { changed });
        changed.filter(|changed| self.parse(changed).is_ok_and(|read| read == expected)).ok_or(UNUSUAL.to_owned())
    }
}

fn set_in_json(text: &str, tables: &[&str], key: &str, value: Option<&Value>) -> Option<String> {
    let document = CstRootNode::parse(text, &ParseOptions::default()).ok()?;
    let table = tables.iter().fold(document.object_value_or_set(), |table, name| table.object_value_or_set(name));
    match (table.get(key), value.map(to_json_node)) {
        (Some(old), Some(value)) => old.set_value(value),
        (Some(old), None) => old.remove(),
        (None, value) => _ = table.append(key, value?),
    }
    Some(document.to_string())
}

fn to_json_node(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_json_node).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, field)| (key.clone(), to_json_node(field))).collect())
        }
    }
}

fn set_in_toml(text: &str, tables: &[&str], key: &str, value: &Value) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for name in tables {
        let mut new = Table::new();
        new.set_implicit(true);
        table = table.entry(name).or_insert(new.into()).as_table_like_mut()?;
    }
    let mut new = value.serialize(ValueSerializer::new()).ok()?;
    if let Some(old) = table.get_mut(key).and_then(Item::as_value_mut) {
        *new.decor_mut() = old.decor().clone();
        *old = new;
    } else {
        table.insert(key, Item::Value(new).into_table().map_or_else(|item| item, Item::Table));
    }
    Some(document.to_string())
}

/// For block mappings, as Goose writes them. JSON is YAML too, so a new value takes one line.
fn set_in_yaml(text: &str, path: &[&str], value: &Value) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let depth_of = |line: &str| line.len() - line.trim_start().len();
    let has_content = |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with('#') && line != "---";
    let (mut start, mut end, mut depth) = (0, lines.len(), 0);
    for (at, key) in path.iter().enumerate() {
        depth = lines[start..end].iter().find(|line| has_content(line)).map_or(depth, |line| depth_of(line));
        let is_its_line = |line: &String| {
            depth_of(line) == depth
                && line.split_once(':').is_some_and(|(name, _)| name.trim().trim_matches(['"', '\'']) == *key)
        };
        let found = lines[start..end].iter().position(is_its_line).map(|offset| start + offset);
        let line = found.unwrap_or(if at == 0 { end } else { start });
        let head = format!("{}{key}:", " ".repeat(depth));
        if found.is_none() {
            lines.insert(line, head.clone());
            end += 1;
        }
        // The items of a list may be as deep as its key.
        let is_inside =
            |text: &String| !has_content(text) || depth_of(text) > depth || text.trim_start().starts_with("- ");
        end = line + 1 + lines[line + 1..end].iter().take_while(|text| is_inside(text)).count();
        if at + 1 == path.len() {
            let comments: Vec<String> = lines.drain(line + 1..end).filter(|text| !has_content(text)).collect();
            let remark = lines[line].find(" #").map(|at| lines[line][at..].to_owned()).unwrap_or_default();
            let new = match value.as_object() {
                Some(fields) => fields
                    .iter()
                    .fold(head, |text, (key, field)| format!("{text}\n{}  {key}: {field}", " ".repeat(depth))),
                None => format!("{head} {value}{remark}"),
            };
            lines.splice(line..=line, [new].into_iter().chain(comments));
        } else if lines[line].ends_with(": {}") {
            lines[line] = head;
        }
        (start, depth) = (line + 1, depth + 2);
    }
    lines.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn any_text_is_set_in_each_format_and_the_comments_stay() {
        let files = [
            (Format::Json, "// one\n{\"a\": {\"b\": {\"c\": [1],}, // two\n}}"),
            (Format::Toml, "# one\r\n[a.b]\r\nc = [1] # two\r\n"),
            (Format::Yaml, "# one\na:\n    b:\n        c:\n        - 1\n# two\nz: no"),
        ];
        let paths = prop::sample::select(vec![&["a", "b", "c"][..], &["a", "b", "d"], &["a", "e"], &["f", "g"]]);
        let checked =
            TestRunner::deterministic().run(&(paths, "[ -~é\n]{0,8}", any::<bool>()), |(path, text, is_a_table)| {
                let value = if is_a_table { json!({"k": [text]}) } else { json!(text) };
                for (format, before) in files {
                    let after = format.with_value(before, path, Some(&value));
                    // The file's own line ends would change such a text, so it is refused.
                    if format == Format::Toml && text.contains('\n') && after.is_err() {
                        continue;
                    }
                    let after = after.unwrap();
                    assert!(after.contains(" one") && after.contains(" two"), "{after}");
                    assert_eq!(format.parse(&after).unwrap().pointer(&format!("/{}", path.join("/"))), Some(&value));
                }
                Ok(())
            });
        checked.unwrap();
    }
}
