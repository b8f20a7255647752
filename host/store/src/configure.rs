//! Edits a toolkit's table in the settings, keeping the user's comments and layout.

use std::collections::BTreeMap;

use serde_json::Value;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};
use toolbay::Permissions;
use toolbay_root::lockfile::Texts;
use toolbay_system::{has_a_secret_word, is_secret_field};

use crate::env_file::store_secret;
use crate::error::{Error, Result};
use crate::{Setting, guess};

/// Marks what `remove` switched off, so that an install can switch it on again.
const REMOVED: &str = " # its plugin was removed";

/// Applies `change`, which returns `None` if the settings have something else where it needs a table.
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

/// A toolkit's plugin is the one that its table names, or else the one of its own name.
fn plugin_of<'a>(toolkit: &'a str, table: &'a Item) -> &'a str {
    table.get("plugin").and_then(Item::as_str).unwrap_or(toolkit)
}

/// The tables of every toolkit of a plugin.
fn tables_of<'a>(document: &'a mut DocumentMut, plugin: &str) -> Vec<&'a mut dyn TableLike> {
    let Some(toolkits) = document.get_mut("toolkits").and_then(Item::as_table_like_mut) else { return Vec::new() };
    toolkits
        .iter_mut()
        .filter(|(name, table)| plugin_of(name.get(), table) == plugin)
        .filter_map(|(_, table)| table.as_table_like_mut())
        .collect()
}

/// Whether the tables of a plugin can all hold a comment, which an inline table cannot.
fn can_hold_comments(document: &DocumentMut, plugin: &str) -> bool {
    let Some(toolkits) = document.get("toolkits").and_then(Item::as_table) else { return false };
    toolkits.iter().filter(|(name, table)| plugin_of(name, table) == plugin).all(|(_, table)| table.is_table())
}

/// Disables the toolkits of a plugin that is removed. An enabled table without its plugin would be an error, and
/// deleting the table would lose the user's work.
pub(crate) fn switch_off(texts: &mut Texts, plugin: &str) -> Result<()> {
    edit(texts, |document| {
        let comment = if can_hold_comments(document, plugin) { REMOVED } else { "" };
        for table in tables_of(document, plugin) {
            if table.get("enabled").and_then(Item::as_bool) != Some(false) {
                table.insert("enabled", toml_edit::Value::from(false).decorated(" ", comment).into());
            }
        }
        Some(())
    })
}

/// Undoes [`switch_off`]. A toolkit that the user disabled stays so.
pub(crate) fn switch_on(texts: &mut Texts, plugin: &str) -> Result<()> {
    edit(texts, |document| {
        for table in tables_of(document, plugin) {
            if table.get("enabled").and_then(comment_after) == Some(REMOVED) {
                table.remove("enabled");
            }
        }
        Some(())
    })
}

fn comment_after(item: &Item) -> Option<&str> {
    item.as_value()?.decor().suffix()?.as_str()
}

/// The tables of a plugin by their toolkits' names, as they are written.
pub(crate) fn tables(texts: &Texts, plugin: &str) -> BTreeMap<String, Value> {
    let settings: Value = toml_edit::de::from_str(&texts.settings).unwrap_or_default();
    let all = settings["toolkits"].as_object().into_iter().flatten();
    let own = all.filter(|(name, table)| table["plugin"].as_str().unwrap_or(name) == plugin);
    own.map(|(name, table)| (name.clone(), table.clone())).collect()
}

/// Whether the user runs the plugin only under other names, and has set nothing under its own.
pub(crate) fn has_only_instances(texts: &Texts, plugin: &str) -> bool {
    let tables = tables(texts, plugin);
    tables.keys().any(|name| name != plugin) && tables.get(plugin).is_none_or(|own| own.get("config").is_none())
}

/// What `schema` requires, and the settings lack.
pub(crate) fn missing(texts: &Texts, toolkit: &str, schema: &Value) -> Vec<Setting> {
    let document = texts.settings.parse::<DocumentMut>().unwrap_or_default();
    let config = document.get("toolkits").and_then(|toolkits| toolkits.get(toolkit)?.get("config"));
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    required
        .filter(|name| config.and_then(|config| config.get(name)).is_none())
        .map(|name| Setting {
            name: name.to_owned(),
            description: schema["properties"][name]["description"].as_str().map(str::to_owned),
            is_secret: is_secret(schema, &[name]),
        })
        .collect()
}

fn is_secret(schema: &Value, path: &[&str]) -> bool {
    let property = path.iter().fold(schema, |schema, key| &schema["properties"][key]);
    path.iter().any(|key| is_secret_field(key, property) || *key == "headers")
}

/// Whether the setting at `path` may hold a secret if it has `value`. A plugin describes its own keys. Those that the user
/// makes up, as in a table of variables, must be known to be harmless.
fn may_be_secret(schema: &Value, path: &[&str], value: &Value) -> bool {
    let name = path.last().copied().unwrap_or_default();
    let property = path.iter().fold(schema, |schema, key| &schema["properties"][key]);
    match value {
        _ if is_secret(schema, path) => true,
        Value::Object(fields) => {
            fields.iter().any(|(key, field)| may_be_secret(schema, &[path, &[key]].concat(), field))
        }
        Value::Array(items) => items.iter().any(|item| may_be_secret(schema, path, item)),
        Value::String(text) if path.len() > 1 && property.is_null() => guess::is_secret(name, text),
        Value::String(text) => has_a_secret_word(name) || guess::url_may_hold_a_secret(text),
        _ => false,
    }
}

/// The list `field` of a toolkit, with its secrets moved to `.env`.
fn without_secrets(variables: &mut String, toolkit: &str, field: &str, items: &[String]) -> Vec<String> {
    let mut rewritten = Vec::new();
    let mut before = "";
    for item in items {
        let is_a_command = ["command", "args"].contains(&field);
        let (name, value) = if is_a_command { guess::name_and_value(before, item) } else { (field, item.as_str()) };
        if guess::url_may_hold_a_secret(value) || (is_a_command && guess::is_secret(name, value)) {
            let variable = store_secret(variables, &format!("{toolkit}_{field}"), value);
            rewritten.push(format!("{}${{{variable}}}", &item[..item.len() - value.len()]));
        } else {
            rewritten.push(item.clone());
        }
        before = item;
    }
    rewritten
}

/// Takes the keys `unset` out, and sets `values`. A key that the table has under an old name keeps that, so that the
/// version before still runs.
pub(crate) fn apply(
    texts: &mut Texts,
    toolkit: &str,
    found: &toolbay::internal::Findings,
    unset: &[String],
    values: &[(String, String)],
) -> Result<()> {
    let settings: Value = toml_edit::de::from_str(&texts.settings).unwrap_or_default();
    let renamed = found.renamed_settings.iter();
    let in_use: Vec<_> =
        renamed.filter(|(old, _)| settings["toolkits"][toolkit]["config"].get(old).is_some()).collect();
    let as_written =
        |key: &String| in_use.iter().find(|(_, new)| *new == key).map_or(key.clone(), |(old, _)| (*old).clone());
    let mut schema = found.settings_schema.clone().unwrap_or_default();
    for (old, new) in &in_use {
        schema["properties"][*old] = schema["properties"][*new].clone();
    }
    for key in unset {
        unset_setting(texts, toolkit, &as_written(key))?;
    }
    for (key, value) in values {
        set(texts, toolkit, &schema, &as_written(key), value)?;
    }
    Ok(())
}

/// Sets `prefix`, or a dotted key of `config`. The value is written as text, which a host converts to the type in
/// the schema. A secret goes to `.env`, and the settings get a `${NAME}` that refers to it.
pub(crate) fn set(texts: &mut Texts, toolkit: &str, schema: &Value, key: &str, value: &str) -> Result<()> {
    let config_path: Vec<_> = key.strip_prefix("config.").unwrap_or(key).split('.').collect();
    let path = if key == "prefix" { vec![key] } else { [&["config"], &config_path[..]].concat() };
    // Only a list as such stands for one grant an item.
    if let [field] = config_path[..]
        && takes_list(&schema["properties"][field])
        && !is_secret(schema, &config_path)
        && !value.contains("${")
    {
        let is_one_item = !value.trim_start().starts_with('[');
        let items = if is_one_item { Some(vec![value.to_owned()]) } else { serde_json::from_str(value).ok() };
        if let Some(items) = items {
            let items = without_secrets(&mut texts.variables, toolkit, field, &items);
            return set_list(texts, toolkit, field, items);
        }
    }
    // In the settings, `$${` stands for a literal `${`.
    let refers_to_variable =
        toolbay_system::pieces(value).iter().any(|piece| !matches!(piece, toolbay_system::Piece::Text(_)));
    let as_json = serde_json::from_str(value).ok().filter(|json: &Value| json.is_object() || json.is_array());
    let value = if !refers_to_variable && may_be_secret(schema, &config_path, &as_json.unwrap_or(value.into())) {
        let label = format!("{toolkit}_{}", config_path.join("_"));
        let variable = store_secret(&mut texts.variables, &label, &value.replace("$${", "${"));
        format!("${{{variable}}}")
    } else {
        value.to_owned()
    };
    write(texts, toolkit, &path, value.into())
}

/// `text` in a form that the settings read as it is.
pub(crate) fn literal(text: &str) -> String {
    text.replace("${", "$${")
}

fn takes_list(field: &Value) -> bool {
    let is_list =
        field["type"] == "array" || field["type"].as_array().is_some_and(|types| types.contains(&"array".into()));
    is_list && field["items"]["type"] == "string"
}

/// Sets a key of `config` to a list of texts.
pub(crate) fn set_list(texts: &mut Texts, toolkit: &str, key: &str, items: Vec<String>) -> Result<()> {
    write(texts, toolkit, &["config", key], items.into_iter().collect())
}

/// Adds to `allow` or `also_allow` of a toolkit what is not there yet.
pub(crate) fn add_grants(texts: &mut Texts, toolkit: &str, key: &str, grants: &Permissions) -> Result<()> {
    edit(texts, |document| {
        let table =
            toolkit_table(document, toolkit)?.entry(key).or_insert(InlineTable::new().into()).as_table_like_mut()?;
        for grant in grants.grants() {
            let Some(entry) = grant.entry().map(literal) else {
                table.insert(grant.key(), true.into());
                continue;
            };
            let list = table.entry(grant.key()).or_insert(toml_edit::Array::new().into()).as_array_mut()?;
            if !list.iter().any(|there| there.as_str() == Some(&entry)) {
                list.push(entry);
            }
        }
        if let Some(inline) = toolkit_table(document, toolkit)?
            .get_mut(key)?
            .as_inline_table_mut()
            .filter(|it| !it.to_string().contains('\n'))
        {
            inline.fmt();
        }
        Some(())
    })
}

/// Takes from `allow` and `also_allow` of a toolkit each entry for which `is_unwanted` holds, given its key.
pub(crate) fn remove_grants(texts: &mut Texts, toolkit: &str, is_unwanted: impl Fn(&str, &str) -> bool) -> Result<()> {
    edit(texts, |document| {
        let Some(table) =
            document.get_mut("toolkits").and_then(|all| all.as_table_like_mut()?.get_mut(toolkit)?.as_table_like_mut())
        else {
            return Some(());
        };
        for (_, grants) in table.iter_mut().filter(|(key, _)| ["allow", "also_allow"].contains(&key.get())) {
            for (key, list) in grants.as_table_like_mut()?.iter_mut() {
                if let Some(list) = list.as_array_mut() {
                    list.retain(|entry| !entry.as_str().is_some_and(|entry| is_unwanted(key.get(), entry)));
                }
            }
        }
        Some(())
    })
}

/// Removes a key from a toolkit's table, or with an empty `path` the table itself. Returns whether it was there.
pub(crate) fn unset(texts: &mut Texts, toolkit: &str, path: &[&str]) -> Result<bool> {
    let before = texts.settings.clone();
    edit(texts, |document| {
        let keys = [&["toolkits", toolkit], path].concat();
        let (last, parents) = keys.split_last()?;
        let top: &mut dyn TableLike = document.as_table_mut();
        if let Some(table) = parents.iter().try_fold(top, |table, key| table.get_mut(key)?.as_table_like_mut()) {
            table.remove(last);
        }
        Some(())
    })?;
    Ok(texts.settings != before)
}

/// Removes a dotted key of `config`, which must be there.
pub(crate) fn unset_setting(texts: &mut Texts, toolkit: &str, key: &str) -> Result<()> {
    let path: Vec<&str> = ["config"].into_iter().chain(key.strip_prefix("config.").unwrap_or(key).split('.')).collect();
    if unset(texts, toolkit, if key == "prefix" { &["prefix"] } else { &path })? {
        return Ok(());
    }
    Err(Error::Unfit(format!("`{toolkit}` has no setting `{key}` to unset")))
}

pub(crate) fn write(texts: &mut Texts, toolkit: &str, path: &[&str], mut value: toml_edit::Value) -> Result<()> {
    edit(texts, |document| {
        let (last, parents) = path.split_last()?;
        let mut table = toolkit_table(document, toolkit)?;
        for key in parents {
            table = table.entry(key).or_insert(InlineTable::new().into()).as_table_like_mut()?;
        }
        if let Some(old) = table.get(last).and_then(Item::as_value) {
            *value.decor_mut() = old.decor().clone();
        }
        *table.entry(last).or_insert(Item::None) = value.into();
        Some(())
    })
}

/// The table `[toolkits.NAME]`, which is added if it is missing.
fn toolkit_table<'a>(document: &'a mut DocumentMut, toolkit: &str) -> Option<&'a mut dyn TableLike> {
    let is_new = document.get("toolkits").and_then(|toolkits| toolkits.get(toolkit)).is_none();
    let is_inline = document.get("toolkits").is_some_and(|toolkits| !toolkits.is_table());
    let new_table: Item = if is_inline {
        InlineTable::new().into()
    } else {
        let mut table = Table::new();
        // A new table goes below the comments that end the file.
        let final_comments = document.trailing().as_str().unwrap_or_default().trim_end();
        if is_new && !final_comments.is_empty() {
            table.decor_mut().set_prefix(format!("{final_comments}\n\n"));
            document.set_trailing("");
        }
        table.into()
    };
    let mut new_toolkits = Table::new();
    new_toolkits.set_implicit(true);
    let toolkits = document.entry("toolkits").or_insert(new_toolkits.into()).as_table_like_mut()?;
    toolkits.entry(toolkit).or_insert(new_table).as_table_like_mut()
}
