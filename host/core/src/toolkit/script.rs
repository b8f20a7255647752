//! Tells the `mcp` plugin how to run a toolkit that is written in Python or TypeScript.

use std::path::Path;

use serde_json::{Value, json};
use toolbay_root::lockfile::Script;

use super::StartError;

/// The toolkit reads its own settings from this variable, as JSON.
const SETTINGS: &str = "TOOLBAY_SETTINGS";

/// `folder` is the plugin's, and `settings` are those that the user gave the toolkit.
pub(super) fn config_for_mcp(script: &Script, folder: &Path, mut settings: Value) -> Result<Value, StartError> {
    let start = script.environment.start().ok_or(StartError::NoEnvironment)?;
    for (key, schema) in script.settings["properties"].as_object().into_iter().flatten() {
        if let (None, Some(default)) = (settings.get(key), schema.get("default")) {
            settings[key] = default.clone();
        }
    }
    let sources = folder.join(Script::SOURCES);
    let entry = sources.join(&script.entry);
    let mut config = json!({"command": ([vec![start.program], start.args].concat()), "env": start.env});
    config["env"][SETTINGS] = settings.to_string().into();
    if script.is_python() {
        let path = std::env::join_paths([sources.join("src"), sources]).unwrap_or_default();
        config["env"]["PYTHONPATH"] = path.to_string_lossy().into();
        config["python"] = entry.to_string_lossy().into();
    } else {
        config["args"] = json!([entry.to_string_lossy()]);
    }
    Ok(config)
}
