//! A misspelt name in `confirm` or `exclude` would silently drop a safeguard, so each is an error.
//!
//! A toolkit whose tools change may lack one only for now. It runs, and its status names the tool, unless that looks
//! like a misspelling of a mounted server's.

use serde_json::Map;
use toolbay_abi::pattern::matches;
use toolbay_root::settings::ToolkitSettings;
use toolbay_schema::suggest::{hint, nearest};

use super::StartError;
use super::definitions::Definitions;

/// Returns what a toolkit whose tools change is let off with.
pub(super) fn check(
    definitions: &Definitions,
    settings: &ToolkitSettings,
    is_mounted: bool,
) -> Result<Option<String>, StartError> {
    let unknown = check_tools(definitions, settings).and_then(|()| check_user_fields(definitions, settings)).err();
    let note = match unknown {
        Some(error) if !definitions.features.dynamic || (is_mounted && nearly_guards_a_tool(definitions, settings)) => {
            return Err(error);
        }
        unknown => unknown.map(|error| error.located_in(settings)),
    };
    if let Some(name) = settings.no_confirm.iter().find(|name| settings.confirm.contains(name)) {
        let message = format!("`{name}` is in both `confirm` and `no_confirm`; keep one");
        return Err(StartError::Settings { key: format!("no_confirm.{name}"), message });
    }
    Ok(note)
}

/// Whether a safeguard names no tool, but nearly one that no safeguard names.
fn nearly_guards_a_tool(definitions: &Definitions, settings: &ToolkitSettings) -> bool {
    let guarded: Vec<&str> = settings.exclude.iter().chain(&settings.confirm).map(String::as_str).collect();
    let mut unknown = guarded.iter().filter(|name| !definitions.names().any(|known| matches(name, known)));
    unknown.any(|name| {
        let is_alike = |known: &&str| !guarded.contains(known) && known.len().abs_diff(name.len()) <= 2;
        nearest(name, definitions.names().filter(is_alike)).is_some()
    })
}

fn check_tools(definitions: &Definitions, settings: &ToolkitSettings) -> Result<(), StartError> {
    let lists: [(&str, Vec<&String>); 8] = [
        ("include", settings.include.iter().flatten().collect()),
        ("exclude", settings.exclude.iter().collect()),
        ("confirm", settings.confirm.iter().collect()),
        ("no_confirm", settings.no_confirm.iter().collect()),
        ("return_direct", settings.return_direct.iter().collect()),
        ("external", settings.external.iter().collect()),
        ("user_input", settings.user_input.keys().collect()),
        ("cache", settings.cache.keys().collect()),
    ];
    for (key, names) in lists {
        let takes_patterns = ["include", "exclude", "confirm"].contains(&key);
        for name in names {
            if !definitions.names().any(|known| known == name || (takes_patterns && matches(name, known))) {
                let hint = hint(name, definitions.names());
                let message = format!("`{key}` names `{name}`, which is no tool of this toolkit; {hint}");
                return Err(StartError::Settings { key: format!("{key}.{name}"), message });
            }
        }
    }
    Ok(())
}

fn check_user_fields(definitions: &Definitions, settings: &ToolkitSettings) -> Result<(), StartError> {
    for defined in &definitions.tools {
        let tool = &defined.definition.name;
        let Some(fields) = settings.user_input.get(tool) else { continue };
        let properties = defined.definition.input_schema["properties"].as_object();
        let arguments: Vec<&str> = properties.into_iter().flat_map(Map::keys).map(String::as_str).collect();
        if let Some(field) = fields.iter().find(|field| !arguments.contains(&field.as_str())) {
            let message = format!("`{tool}` has no argument `{field}`; {}", hint(field, arguments));
            return Err(StartError::Settings { key: format!("user_input.{tool}.{field}"), message });
        }
    }
    Ok(())
}
