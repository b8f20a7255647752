//! A server's entry, between a client's own keys and those that most clients use.

use serde_json::{Map, Value, json};
use toolbay_system::is_variable_name;

use super::table::{CLIENTS, Client};

/// In Gemini's rules these mean its own tools, and not a server's.
const GEMINIS_TOOLS: &str = "run_shell_command write_file read_file read_many_files replace glob search_file_content \
    grep_search list_directory web_fetch google_web_search save_memory write_todos";

/// How a client is to start Toolbay.
pub struct Launch {
    /// An absolute path.
    pub command: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// The names of those that the client must pass on.
    pub variables: Vec<String>,
}

/// The servers in the settings of any client, with the usual keys.
pub(crate) fn servers_in(settings: &Value) -> Map<String, Value> {
    // Gemini's list has the usual name, and its reading takes in that of the others.
    let readers = CLIENTS.iter().filter(|client| client.list != "mcpServers" || client.name == "gemini");
    readers.flat_map(|client| client.servers_in(settings)).collect()
}

impl Client {
    fn key<'a>(&self, usual: &'a str) -> &'a str {
        self.keys.iter().find(|(name, _)| *name == usual).map_or(usual, |(_, own)| own)
    }

    pub(super) fn entry_for(&self, launch: &Launch) -> Value {
        let mut entry: Value = serde_json::from_str(self.also).unwrap_or_default();
        if self.key("args") == "command" {
            entry["command"] = json!([std::slice::from_ref(&launch.command), &launch.args].concat());
        } else {
            entry[self.key("command")] = json!(launch.command);
            entry["args"] = json!(launch.args);
        }
        if self.key("passed") != "passed" && !launch.variables.is_empty() {
            entry[self.key("passed")] = json!(launch.variables);
            return entry;
        }
        for name in &launch.variables {
            entry[self.key("env")][name] = json!(self.reference.replace("NAME", name));
        }
        entry
    }

    pub(super) fn servers_in(&self, settings: &Value) -> Map<String, Value> {
        let mut servers = settings[self.list].as_object().cloned().unwrap_or_default();
        if self.list == "mcp" {
            // VS Code and Gemini keep other things under this key.
            servers.retain(|_, entry| entry["type"] == "local" || entry["type"] == "remote");
        }
        // These are parts of the client itself.
        servers.retain(|_, entry| !["builtin", "platform", "frontend"].iter().any(|kind| entry["type"] == *kind));
        for (name, entry) in &mut servers {
            let Some(fields) = entry.as_object_mut() else { continue };
            for (usual, own) in self.keys.iter().filter(|(_, own)| *own != "command") {
                if let Some(value) = fields.shift_remove(*own) {
                    fields.insert((*usual).to_owned(), value);
                }
            }
            spell_out_variables(fields);
            match self.name {
                "gemini" => read_as_gemini(name, entry, settings),
                "opencode" => read_as_opencode(name, entry, settings),
                "zed" => read_as_zed(name, entry, settings),
                // For Goose, an empty list means all.
                "goose" if entry["includeTools"] == json!([]) => entry["includeTools"] = Value::Null,
                _ => {}
            }
        }
        servers
    }
}

/// Codex and Goose have keys that name variables.
fn spell_out_variables(fields: &mut Map<String, Value>) {
    let reference = |name: &Value| format!("${{{}}}", name.as_str().unwrap_or_default());
    let mut added = Vec::new();
    for name in fields.shift_remove("passed").unwrap_or_default().as_array().into_iter().flatten() {
        let name = name.get("name").unwrap_or(name);
        added.push(("env", name.as_str().unwrap_or_default().to_owned(), reference(name)));
    }
    if let Some(name) = fields.shift_remove("bearer_token_env_var") {
        added.push(("headers", "Authorization".to_owned(), format!("Bearer {}", reference(&name))));
    }
    for (header, name) in fields.shift_remove("env_http_headers").unwrap_or_default().as_object().into_iter().flatten()
    {
        added.push(("headers", header.clone(), reference(name)));
    }
    for (table, key, value) in added {
        if let Some(table) = fields.entry(table).or_insert(json!({})).as_object_mut() {
            table.entry(key).or_insert(json!(value));
        }
    }
}

fn read_as_gemini(name: &str, entry: &mut Value, settings: &Value) {
    let lists = |key: &str, older_key: &str| {
        let list = settings["mcp"][key].as_array().or(settings[older_key].as_array());
        list.map(|names| names.iter().any(|listed| listed == name))
    };
    if lists("excluded", "excludeMCPServers") == Some(true) || lists("allowed", "allowMCPServers") == Some(false) {
        entry["enabled"] = json!(false);
    }
    // One with brackets is a command of the client's shell.
    let excluded = [&settings["tools"]["exclude"], &settings["excludeTools"]].into_iter().filter_map(Value::as_array);
    for tool in excluded.flatten().filter_map(Value::as_str).filter(|tool| !tool.contains('(')) {
        match [format!("{name}__"), format!("mcp_{name}_")].iter().find_map(|server| tool.strip_prefix(server)) {
            Some(own) => push(entry, "disabledTools", own),
            None if GEMINIS_TOOLS.split(' ').any(|own| own == tool) || tool.ends_with("Tool") => {}
            None if !tool.contains("__") && !tool.starts_with("mcp_") => push(entry, "disabledTools", tool),
            None => {}
        }
    }
    // A secret may start with `$` too, but would hardly be in capitals.
    rewrite_texts(entry, &|text| match text.rsplit_once('$') {
        Some((start @ ("" | "Bearer "), name)) if is_variable_name(name) && name == name.to_uppercase() => {
            format!("{start}${{{name}}}")
        }
        _ => text.to_owned(),
    });
}

fn read_as_opencode(name: &str, entry: &mut Value, settings: &Value) {
    // As `${file:…}`, that is refused with its reason.
    rewrite_texts(entry, &|text| text.replace("{env:", "${env:").replace("{file:", "${file:"));
    let rules = ["tools", "permission"].iter().filter_map(|key| settings[key].as_object()).flatten();
    for (pattern, rule) in rules.filter(|(_, rule)| **rule != true && *rule != "allow") {
        let (start, is_a_pattern) =
            pattern.split_once('*').map_or((pattern.as_str(), false), |(start, _)| (start, true));
        let tools = format!("{name}_");
        if let Some(tool) = pattern.strip_prefix(&tools) {
            push(entry, if rule == "ask" { "confirmTools" } else { "disabledTools" }, tool);
        } else if is_a_pattern && tools.starts_with(start) {
            if rule == "ask" { push(entry, "confirmTools", "*") } else { entry["enabled"] = json!(false) }
        }
    }
}

fn read_as_zed(name: &str, entry: &mut Value, settings: &Value) {
    if let Value::Object(command) = entry["command"].clone() {
        for (usual, own) in [("command", "path"), ("args", "args"), ("env", "env")] {
            entry[usual] = command.get(own).cloned().unwrap_or_default();
        }
    }
    let profile = &settings["agent"]["profiles"][settings["agent"]["default_profile"].as_str().unwrap_or("write")];
    let tools = profile["context_servers"][name]["tools"].as_object().into_iter().flatten();
    tools.filter(|(_, is_on)| **is_on == false).for_each(|(tool, _)| push(entry, "disabledTools", tool));
}

fn push(entry: &mut Value, key: &str, tool: &str) {
    let mut tools = entry[key].as_array().cloned().unwrap_or_default();
    tools.push(json!(tool));
    entry[key] = tools.into();
}

fn rewrite_texts(value: &mut Value, rewrite: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = rewrite(text),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite_texts(item, rewrite)),
        Value::Object(fields) => fields.values_mut().for_each(|field| rewrite_texts(field, rewrite)),
        _ => {}
    }
}
