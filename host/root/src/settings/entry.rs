//! One key of the settings with its line, read as the type that it should have.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value as Json;
use toml_edit::{Item, Value};
use toolbay_schema::suggest::hint;

use super::variables::{ExpandError, Variables};
use crate::text::line_at;

pub(super) struct Source<'a> {
    pub(super) text: &'a str,
    pub(super) variables: Variables<'a>,
}

pub(super) struct Mistake {
    pub(super) line: usize,
    pub(super) message: String,
    /// The variable that is not set, if that is the mistake.
    pub(super) unset_variable: Option<String>,
}

pub(super) type Read<T> = Result<T, Mistake>;

pub(super) struct Entry<'a> {
    pub(super) key: &'a str,
    pub(super) line: usize,
    node: Node<'a>,
    source: &'a Source<'a>,
}

#[derive(Clone, Copy)]
enum Node<'a> {
    Table(&'a dyn toml_edit::TableLike),
    Tables(&'a toml_edit::ArrayOfTables),
    Value(&'a Value),
}

impl<'a> Node<'a> {
    fn of(value: &'a Value) -> Self {
        value.as_inline_table().map_or(Self::Value(value), |table| Self::Table(table))
    }
}

impl<'a> Entry<'a> {
    pub(super) fn root(table: &'a toml_edit::Table, source: &'a Source<'a>) -> Self {
        Self { key: "", line: 1, node: Node::Table(table), source }
    }

    fn child(&self, key: &'a str, span: Option<std::ops::Range<usize>>, node: Node<'a>) -> Self {
        let line = span.map_or(self.line, |span| line_at(self.source.text, span.start));
        Self { key, line, node, source: self.source }
    }

    pub(super) fn mistake(&self, what: impl std::fmt::Display) -> Mistake {
        Mistake { line: self.line, message: format!("`{}` {what}", self.key), unset_variable: None }
    }

    pub(super) fn unknown(&self, known: &[&str]) -> Mistake {
        self.mistake(format_args!("is not a setting here; {}", hint(self.key, known.iter().copied())))
    }

    fn value(&self) -> Option<&'a Value> {
        if let Node::Value(value) = self.node { Some(value) } else { None }
    }

    pub(super) fn table(&self) -> Read<Vec<Self>> {
        let Node::Table(table) = self.node else {
            return Err(self.mistake("takes a table, such as { key = \"value\" }"));
        };
        let entries = table.iter().filter_map(|(key, item)| {
            let node = match item {
                Item::Table(table) => Node::Table(table),
                Item::ArrayOfTables(tables) => Node::Tables(tables),
                other => Node::of(other.as_value()?),
            };
            Some(self.child(key, table.key(key).and_then(toml_edit::Key::span), node))
        });
        Ok(entries.collect())
    }

    fn items(&self) -> Option<Vec<Self>> {
        if let Node::Tables(tables) = self.node {
            return Some(tables.iter().map(|table| self.child(self.key, table.span(), Node::Table(table))).collect());
        }
        let values = self.value()?.as_array()?;
        Some(values.iter().map(|value| self.child(self.key, value.span(), Node::of(value))).collect())
    }

    pub(super) fn map<T>(&self, read: impl Fn(&Self) -> Read<T>) -> Read<BTreeMap<String, T>> {
        self.table()?.iter().map(|entry| Ok((entry.key.to_owned(), read(entry)?))).collect()
    }

    pub(super) fn flag(&self) -> Read<bool> {
        self.value().and_then(Value::as_bool).ok_or_else(|| self.mistake("takes true or false, without quotes"))
    }

    pub(super) fn text(&self) -> Read<String> {
        let text = self.value().and_then(Value::as_str).ok_or_else(|| self.mistake("takes text in quotes"))?;
        self.source.variables.expand(text).map_err(|what| match &what {
            ExpandError::NotSet(name) => Mistake { unset_variable: Some(name.clone()), ..self.mistake(&what) },
            ExpandError::NoName => self.mistake(what),
        })
    }

    pub(super) fn names(&self) -> Read<Vec<String>> {
        self.items()
            .ok_or_else(|| self.mistake("takes a list, such as [\"one\", \"two\"]"))?
            .iter()
            .map(Self::text)
            .collect()
    }

    /// A number, or text that `parse` makes one of. It must be above 0.
    fn amount(&self, parse: impl Fn(&str) -> Option<f64>, takes: &str) -> Read<f64> {
        let amount = match self.value() {
            Some(Value::Integer(number)) => Some(*number.value() as f64),
            Some(Value::Float(number)) => Some(*number.value()),
            Some(Value::String(_)) => {
                let text = self.text()?;
                text.trim().parse().ok().or_else(|| parse(text.trim()))
            }
            _ => None,
        };
        amount
            .filter(|amount| *amount > 0.0 && amount.is_finite())
            .ok_or_else(|| self.mistake(format_args!("takes {takes}")))
    }

    pub(super) fn count(&self) -> Read<usize> {
        self.whole(|_| None, "a whole number above 0")
    }

    pub(super) fn size(&self) -> Read<usize> {
        self.whole(|text| Some(text.parse::<bytesize::ByteSize>().ok()?.0 as f64), "a size above 0, such as \"64KiB\"")
    }

    fn whole(&self, parse: impl Fn(&str) -> Option<f64>, takes: &str) -> Read<usize> {
        let amount = self.amount(parse, takes)?;
        if amount.fract() == 0.0 { Ok(amount as usize) } else { Err(self.mistake(format_args!("takes {takes}"))) }
    }

    /// A bare number means seconds.
    pub(super) fn duration(&self) -> Read<Duration> {
        let parse = |text: &str| Some(humantime::parse_duration(text).ok()?.as_secs_f64());
        let seconds = self.amount(parse, "a time above 0, such as \"30s\", \"5m\" or \"1h\"")?;
        Duration::try_from_secs_f64(seconds).map_err(|_| self.mistake("is too long a time"))
    }

    pub(super) fn json(&self) -> Read<Json> {
        if let Some(items) = self.items() {
            return items.iter().map(Self::json).collect();
        }
        Ok(match self.value() {
            Some(Value::String(_)) => self.text()?.into(),
            Some(Value::Integer(number)) => (*number.value()).into(),
            Some(Value::Float(number)) if number.value().is_finite() => (*number.value()).into(),
            Some(Value::Float(_)) => return Err(self.mistake("takes a finite number")),
            Some(Value::Boolean(flag)) => (*flag.value()).into(),
            Some(Value::Datetime(time)) => time.value().to_string().into(),
            _ => Json::Object(
                self.table()?.iter().map(|entry| Ok((entry.key.to_owned(), entry.json()?))).collect::<Read<_>>()?,
            ),
        })
    }

    /// Notes the line of each key below this one, and of each text in a list.
    pub(super) fn note_lines(&self, path: &str, lines: &mut BTreeMap<String, usize>) {
        lines.insert(path.to_owned(), self.line);
        let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
        for entry in self.table().unwrap_or_default() {
            entry.note_lines(&below(entry.key), lines);
        }
        for item in self.items().unwrap_or_default() {
            if let Some(text) = item.value().and_then(Value::as_str) {
                lines.insert(below(text), item.line);
            }
        }
    }
}

/// The line that [`Entry::note_lines`] noted for `path`, or else for the nearest key above it.
pub(super) fn line_of(lines: &BTreeMap<String, usize>, mut path: &str) -> Option<usize> {
    while !path.is_empty() && !lines.contains_key(path) {
        path = path.rsplit_once('.').map_or("", |(above, _)| above);
    }
    lines.get(path).copied()
}
