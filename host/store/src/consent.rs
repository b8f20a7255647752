//! What a plugin could really reach, given the settings. Nobody is to agree to less than that.

use serde_json::{Map, Value};
use toolbay::internal::{Texts, expand};
use toolbay::{Isolation, Permissions};
use toolbay_abi::host::settings_in;
use toolbay_system::looks_secret;

use crate::error::Result;
use crate::{Description, configure};

/// Applies the plugin's tables to its description: their `isolation` and grants, and the values of `{config.KEY}`.
pub(crate) fn with_overrides(texts: &Texts, mut description: Description) -> Description {
    let mut tables = configure::tables(texts, &description.name);
    if tables.is_empty() {
        tables.insert(description.name.clone(), Value::Null);
    }
    // Without a table, the toolkit of the plugin's own name runs too, unless it needs settings.
    let mut real = Permissions::default();
    if !tables.contains_key(&description.name) {
        real = description.permissions.filled_in(&Map::new());
    }
    let mut open = Vec::new();
    for table in tables.values() {
        if let Some(mode) = table["isolation"].as_str() {
            match expand(&texts.variables, mode).as_deref() {
                // `None` is a variable that is not set yet, and may be set to "none" later.
                Some("none") | None => description.isolation = Isolation::None,
                Some("process") => description.isolation = description.isolation.min(Isolation::Process),
                Some(_) => {}
            }
        }
        let config = shown_config(texts, table);
        if table.get("allow").is_some() {
            description.has_own_grants = true;
        } else {
            real.add(&description.permissions.filled_in(&config));
            let is_open = |entry: &str| settings_in(entry).into_iter().any(|key| !config.contains_key(key));
            open.extend(
                description.permissions.grants().into_iter().filter(|grant| grant.entry().is_some_and(is_open)),
            );
        }
        // In a clone, someone else wrote these.
        for key in ["allow", "also_allow"] {
            let written: Permissions = serde_json::from_value(table[key].clone()).unwrap_or_default();
            real.add(&written.filled_in(&config));
        }
    }
    let mut grants = real.grants();
    for grant in open {
        if !grants.contains(&grant) {
            grants.push(grant);
        }
    }
    description.real_grants = grants.iter().map(ToString::to_string).collect();
    description
}

/// What in a table's `config` can shape a grant, with its variables filled in unless that could show a secret.
fn shown_config(texts: &Texts, table: &Value) -> Map<String, Value> {
    let mut config = Map::new();
    for (key, value) in table["config"].as_object().into_iter().flatten() {
        let shown = match value {
            Value::String(written) if !written.is_empty() => shown_text(texts, key, written).into(),
            Value::Array(items) => {
                items.iter().filter_map(Value::as_str).map(|item| shown_text(texts, key, item)).collect()
            }
            Value::Bool(_) if key == "read_only" => value.clone(),
            _ => continue,
        };
        config.insert(key.clone(), shown);
    }
    config
}

fn shown_text(texts: &Texts, key: &str, written: &str) -> String {
    let is_secret = |real: &String| {
        let mut variables = toolbay_system::variables_in(written);
        looks_secret(key) || real.contains(['@', '?']) || variables.any(looks_secret)
    };
    expand(&texts.variables, written).filter(|real| !is_secret(real)).unwrap_or_else(|| written.to_owned())
}

/// Each toolkit of a plugin, with a setting that its `permissions` name and that its table lacks.
pub(crate) fn unset_in_grants(texts: &Texts, plugin: &str, permissions: &Permissions) -> Vec<(String, String)> {
    let mut tables = configure::tables(texts, plugin);
    if tables.is_empty() {
        tables.insert(plugin.to_owned(), Value::Null);
    }
    let mut unset = Vec::new();
    for grant in permissions.grants() {
        for key in settings_in(grant.entry().unwrap_or_default()) {
            let lacking =
                tables.iter().filter(|(_, table)| table["config"].get(key).is_none() && table.get("allow").is_none());
            unset.extend(lacking.map(|(toolkit, _)| (toolkit.clone(), key.to_owned())));
        }
    }
    unset
}

/// Writes the defaults that `schema` has for the `unset` settings. A grant comes only from what the settings say,
/// so that a later version cannot widen it with another default.
pub(crate) fn write_defaults(texts: &mut Texts, unset: &[(String, String)], schema: &Value) -> Result<()> {
    for (toolkit, key) in unset {
        // It is the author's text, and must not name one of the user's variables.
        let literal = configure::literal;
        match &schema["properties"][key]["default"] {
            Value::String(text) if !text.is_empty() => {
                configure::set(texts, toolkit, &Value::Null, &format!("config.{key}"), &literal(text))?;
            }
            Value::Array(items) if !items.is_empty() && items.iter().all(Value::is_string) => {
                configure::set_list(
                    texts,
                    toolkit,
                    key,
                    items.iter().filter_map(Value::as_str).map(literal).collect(),
                )?;
            }
            _ => {}
        }
    }
    Ok(())
}
