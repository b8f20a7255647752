//! Completes the settings that decide a plugin's grants, before anyone is asked about those.

use serde_json::Value;
use toolbay::Permissions;
use toolbay_abi::Manifest;
use toolbay_abi::host::settings_in;
use toolbay_root::lockfile::Texts;

use crate::configure;
use crate::error::Result;
use crate::guess;

/// They say where a toolchain is, or which mirror of a registry it uses.
const TOOLCHAIN_VARIABLES: [&str; 9] = [
    "RUSTUP_HOME",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "JAVA_HOME",
    "GOPROXY",
    "PIP_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "npm_config_registry",
    "NPM_CONFIG_REGISTRY",
];

/// What `shell` needs to run the user's own compilers and interpreters. Their caches go to its private folder.
pub(crate) fn for_toolchains(root: &std::path::Path) -> Permissions {
    let has_no_login = |name: &&str| std::env::var(name).is_ok_and(|value| !guess::url_may_hold_a_secret(&value));
    let mut grants = Permissions::default();
    grants.read = toolbay_sandbox::toolchains_on_path(root);
    grants.env = TOOLCHAIN_VARIABLES.into_iter().filter(has_no_login).map(str::to_owned).collect();
    grants.state = true;
    grants
}

/// Each toolkit of a plugin, with a setting that its permissions name and that its table lacks, under any name.
pub(crate) fn unset_in_grants(texts: &Texts, manifest: &Manifest) -> Vec<(String, String)> {
    let Manifest { name: plugin, permissions, renamed_settings, .. } = manifest;
    let has = |table: &Value, key: &str| {
        let mut old_keys = renamed_settings.iter().filter(|(_, new)| *new == key);
        table["config"].get(key).is_some() || old_keys.any(|(old, _)| table["config"].get(old).is_some())
    };
    let mut tables = configure::tables(texts, plugin);
    if tables.is_empty() {
        tables.insert(plugin.to_owned(), Value::Null);
    }
    let mut unset = Vec::new();
    for grant in permissions.grants() {
        for key in settings_in(grant.entry().unwrap_or_default()) {
            let lacking = tables.iter().filter(|(_, table)| !has(table, key) && table.get("allow").is_none());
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
