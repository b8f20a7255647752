//! Edits a toolkit's table in the settings, keeping the user's comments and layout.

use serde_json::Value;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};
use toolbay::Isolation;
use toolbay::internal::{Texts, looks_secret};

use crate::error::{Error, Result};
use crate::{Description, Setting};

/// Marks what `remove` switched off, so that an install can switch it on again.
const REMOVED: &str = " # its plugin was removed";

fn edit(texts: &mut Texts, change: impl FnOnce(&mut DocumentMut) -> Option<()>) -> Result<()> {
    let invalid =
        || Error::Unfit("cannot edit .toolbay/config.toml; `toolbay status` says what is wrong with it".to_owned());
    let mut document: DocumentMut = texts.settings.parse().map_err(|_| invalid())?;
    let before = document.to_string();
    change(&mut document).ok_or_else(invalid)?;
    let after = document.to_string();
    if after != before {
        texts.settings = after;
    }
    Ok(())
}

/// The tables of every toolkit of a plugin.
fn tables_of<'a>(document: &'a mut DocumentMut, plugin: &'a str) -> impl Iterator<Item = &'a mut dyn TableLike> {
    let tables =
        document.get_mut("toolkits").and_then(Item::as_table_like_mut).into_iter().flat_map(TableLike::iter_mut);
    tables
        .filter(move |(name, table)| table.get("plugin").and_then(Item::as_str).unwrap_or(name.get()) == plugin)
        .filter_map(|(_, table)| table.as_table_like_mut())
}

/// A table without its plugin would be an error, and deleting it would lose the user's work.
pub(crate) fn switch_off(texts: &mut Texts, plugin: &str) -> Result<()> {
    edit(texts, |document| {
        // An inline table can hold no comment.
        let all = document.get("toolkits").and_then(Item::as_table);
        let is_others = |name: &str, table: &Item| table.get("plugin").and_then(Item::as_str).unwrap_or(name) != plugin;
        let has_room =
            all.is_some_and(|all| all.iter().all(|(name, table)| table.is_table() || is_others(name, table)));
        let mark = if has_room { REMOVED } else { "" };
        for table in
            tables_of(document, plugin).filter(|table| table.get("enabled").and_then(Item::as_bool) != Some(false))
        {
            table.insert("enabled", toml_edit::Value::from(false).decorated(" ", mark).into());
        }
        Some(())
    })
}

pub(crate) fn switch_on(texts: &mut Texts, plugin: &str) -> Result<()> {
    edit(texts, |document| {
        let is_marked =
            |item: &Item| item.as_value().and_then(|value| value.decor().suffix()?.as_str()) == Some(REMOVED);
        tables_of(document, plugin)
            .filter(|table| table.get("enabled").is_some_and(is_marked))
            .for_each(|table| drop(table.remove("enabled")));
        Some(())
    })
}

/// Puts in `shown` what the plugin's tables override, so that nobody is promised a sandbox that the settings take away.
pub(crate) fn overridden(texts: &Texts, mut shown: Description) -> Description {
    let (mut document, name) = (texts.settings.parse::<DocumentMut>().unwrap_or_default(), shown.name.clone());
    for table in tables_of(&mut document, &name) {
        let mode = table.get("isolation").and_then(Item::as_str).map(|mode| texts.expand(mode));
        match mode.as_ref().map(Option::as_deref) {
            // A variable that is not set yet may come to say anything.
            Some(Some("none") | None) => shown.isolation = Isolation::None,
            Some(Some("process")) => shown.isolation = shown.isolation.min(Isolation::Process),
            _ => {}
        }
        shown.has_own_grants |= table.contains_key("allow");
    }
    shown
}

/// What `schema` requires, and the settings lack.
pub(crate) fn missing(texts: &Texts, toolkit: &str, schema: &Value) -> Vec<Setting> {
    let document = texts.settings.parse::<DocumentMut>().unwrap_or_default();
    let is_set = |key: &str| {
        ["toolkits", toolkit, "config", key]
            .into_iter()
            .try_fold(document.as_item(), |table, key| table.get(key))
            .is_some()
    };
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let describe = |name: &str| Setting {
        name: name.to_owned(),
        description: schema["properties"][name]["description"].as_str().map(str::to_owned),
        is_secret: is_secret(schema, &[name]),
    };
    required.filter(|name| !is_set(name)).map(describe).collect()
}

fn is_secret(schema: &Value, path: &[&str]) -> bool {
    let own = path.iter().fold(schema, |schema, key| &schema["properties"][key]);
    own["writeOnly"] == true
        || own["format"] == "password"
        || path.iter().any(|key| looks_secret(key) || *key == "headers")
}

/// Sets `prefix`, or a dotted key of `config`. The value is written as text, which the host's repair converts.
pub(crate) fn set(texts: &mut Texts, toolkit: &str, schema: &Value, key: &str, value: &str) -> Result<()> {
    let in_config: Vec<_> = key.strip_prefix("config.").unwrap_or(key).split('.').collect();
    let path = if key == "prefix" { vec![key] } else { [&["config"], &in_config[..]].concat() };
    let value = match is_secret(schema, &in_config) && !value.replace("$${", "").contains("${") {
        true => {
            let (name, secret) = (format!("{toolkit}_{}", in_config.join("_")), value.replace("$${", "${"));
            format!("${{{}}}", keep_secret(&mut texts.variables, &name, &secret))
        }
        false => value.to_owned(),
    };
    edit(texts, |document| {
        // New tables go below the comments that end the file.
        let closing = document.trailing().as_str().unwrap_or_default().to_owned();
        let is_new = document.get("toolkits").and_then(|all| all.get(toolkit)).is_none();
        let (mut parent, mut own) = (Table::new(), Table::new());
        parent.set_implicit(true);
        if is_new && document.get("toolkits").is_none_or(Item::is_table) && !closing.trim().is_empty() {
            own.decor_mut().set_prefix(format!("{}\n\n", closing.trim_end()));
            document.set_trailing("");
        }
        let all = document.entry("toolkits").or_insert(parent.into());
        let own = if all.is_table() { Item::Table(own) } else { InlineTable::new().into() };
        let (last, above) = path.split_last()?;
        let mut table = all.as_table_like_mut()?.entry(toolkit).or_insert(own).as_table_like_mut()?;
        for key in above {
            table = table.entry(key).or_insert(InlineTable::new().into()).as_table_like_mut()?;
        }
        let mut value = toml_edit::Value::from(value);
        table.get(last).and_then(Item::as_value).into_iter().for_each(|old| *value.decor_mut() = old.decor().clone());
        *table.entry(last).or_insert(Item::None) = value.into();
        Some(())
    })
}

/// Returns the variable's name. An old value is never overwritten, as the running version may use it.
fn keep_secret(variables: &mut String, about: &str, value: &str) -> String {
    let stem = format!("TOOLBAY_{}", about.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
    let quoted = format!(
        "\"{}\"",
        value.replace('\\', "\\\\").replace('"', "\\\"").replace("\r\n", "\n").replace(['\n', '\r'], "\\n")
    );
    let mut name = stem.clone();
    for number in 2.. {
        if variables.lines().any(|line| line == format!("{name}={quoted}")) {
            break;
        } else if !variables.contains(&name) {
            *variables = format!("{}\n{name}={quoted}\n", variables.trim_end()).trim_start().to_owned();
            break;
        }
        name = format!("{stem}_{number}");
    }
    name
}
