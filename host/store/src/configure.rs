//! Edits a toolkit's table in the settings, keeping the user's comments and layout.

use std::collections::BTreeMap;

use serde_json::Value;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};
use toolbay::Permissions;
use toolbay_root::lockfile::Texts;
use toolbay_system::{is_harmless_in_a_query, is_secret_field, looks_random};

use crate::Setting;
use crate::error::{Error, Result};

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

fn has_a_secret_field(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            fields.iter().any(|(key, field)| is_secret(&Value::Null, &[key]) || has_a_secret_field(field))
        }
        Value::Array(items) => items.iter().any(has_a_secret_field),
        Value::String(text) => url_may_hold_a_secret(text),
        _ => false,
    }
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
        match serde_json::from_str(value) {
            Ok(items) => return set_list(texts, toolkit, field, items),
            Err(_) if !value.trim_start().starts_with('[') => {
                return set_list(texts, toolkit, field, vec![value.to_owned()]);
            }
            Err(_) => {}
        }
    }
    // In the settings, `$${` stands for a literal `${`.
    let refers_to_variable =
        toolbay_system::pieces(value).iter().any(|piece| !matches!(piece, toolbay_system::Piece::Text(_)));
    let is_an_object_with_one = serde_json::from_str(value).is_ok_and(|json| has_a_secret_field(&json));
    let has_a_secret = is_secret(schema, &config_path) || url_may_hold_a_secret(value) || is_an_object_with_one;
    let value = if has_a_secret && !refers_to_variable {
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

pub(crate) fn url_may_hold_a_secret(text: &str) -> bool {
    let Some(url) = url::Url::parse(text).ok().filter(url::Url::has_host) else { return false };
    let has_a_token_as_user = url.scheme().starts_with("http") && !url.username().is_empty();
    url.password().is_some()
        || has_a_token_as_user
        || url.query().is_some_and(|query| !query.split('&').all(is_harmless_in_a_query))
        || url.path().split('/').chain([url.username()]).any(looks_random)
}

/// The text of `.env` without the lines that set one of `names`.
pub(crate) fn without_variables(variables: &str, names: &[&str]) -> String {
    let is_kept = |line: &&str| line.split_once('=').is_none_or(|(name, _)| !names.contains(&name));
    variables.split_inclusive('\n').filter(is_kept).collect()
}

/// The variables in `text` that hold a secret which Toolbay has stored.
pub(crate) fn stored_secrets(text: &str) -> Vec<&str> {
    toolbay_system::variables_in(text).filter(|name| name.starts_with("TOOLBAY_")).collect()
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

/// The variable that holds the secret `label`.
pub(crate) fn variable_name(label: &str) -> String {
    format!("TOOLBAY_{}", label.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

/// Adds a secret to the text of `.env`, and returns its variable's name. A name with another value is not reused,
/// as the running version may need that value: the new one gets a number.
pub(crate) fn store_secret(variables: &mut String, label: &str, secret: &str) -> String {
    let stem = variable_name(label);
    let mut name = stem.clone();
    for number in 2.. {
        if variables.lines().any(|line| line == assignment(&name, secret)) {
            break;
        }
        if !variables.contains(&name) {
            append_variable(variables, &name, secret);
            break;
        }
        name = format!("{stem}_{number}");
    }
    name
}

pub(crate) fn append_variable(variables: &mut String, name: &str, value: &str) {
    *variables = format!("{}\n{}\n", variables.trim_end(), assignment(name, value)).trim_start().to_owned();
}

fn assignment(name: &str, value: &str) -> String {
    let escaped = value.replace('\\', "\\\\").replace('"', "\\\"").replace("\r\n", "\n").replace(['\n', '\r'], "\\n");
    format!("{name}=\"{escaped}\"")
}
