//! The precautions that Claude Code keeps apart from its servers' entries.

use std::path::Path;

use serde_json::Value;
use toolbay_abi::pattern::matches;
use toolbay_root::read_text;

use super::Mount;
use crate::error::{Error, Result};

#[derive(Default)]
pub(super) struct Precautions {
    /// The names of servers.
    switched_off: Vec<String>,
    /// Rules such as `mcp__SERVER` and `mcp__SERVER__TOOL`, which may have a `*`.
    denied: Vec<String>,
    asked_for: Vec<String>,
}

impl Precautions {
    /// Those in the `settings` of `file`, and if that is one of Claude Code's, in its others.
    pub(super) fn read(file: &Path, settings: &Value, workspace: &Path) -> Result<Self> {
        let mut precautions = Self::default();
        precautions.add(settings, workspace);
        if !file.ends_with(".mcp.json") && !file.ends_with(".claude.json") {
            return Ok(precautions);
        }
        let home = dirs::home_dir().unwrap_or_default();
        let beside = [workspace.join(".claude/settings.json"), workspace.join(".claude/settings.local.json")];
        for other in beside.into_iter().chain([home.join(".claude/settings.json"), home.join(".claude.json")]) {
            let read = jsonc_parser::parse_to_serde_value(&read_text(&other)?, &jsonc_parser::ParseOptions::default());
            let read: Value = read.map_err(|error| {
                Error::Invalid(format!("{} may switch servers off, and is not valid JSON: {error}", other.display()))
            })?;
            precautions.add(&read, workspace);
        }
        Ok(precautions)
    }

    /// From the top of `settings`, and from under the project `workspace`.
    fn add(&mut self, settings: &Value, workspace: &Path) {
        let projects = settings["projects"].as_object().into_iter().flatten();
        let own = projects.filter(|(folder, _)| dunce::canonicalize(folder).is_ok_and(|real| real == workspace));
        for table in own.map(|(_, project)| project).chain([settings]) {
            self.switched_off.extend(texts(&table["disabledMcpServers"]));
            self.switched_off.extend(texts(&table["disabledMcpjsonServers"]));
            self.denied.extend(texts(&table["permissions"]["deny"]));
            self.asked_for.extend(texts(&table["permissions"]["ask"]));
        }
    }

    /// Gives `mount` those that are for the server `given`.
    pub(super) fn apply(&self, given: &str, mount: &mut Mount) {
        mount.is_disabled |= self.switched_off.iter().any(|off| off == given);
        for tools in tools_in(&self.denied, given) {
            if tools == "*" {
                mount.is_disabled = true;
            } else {
                mount.exclude.push(tools);
            }
        }
        mount.confirm.extend(tools_in(&self.asked_for, given));
    }
}

fn texts(list: &Value) -> impl Iterator<Item = String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned)
}

/// The tools of `server` that `rules` name, with `*` for all of them.
fn tools_in(rules: &[String], server: &str) -> Vec<String> {
    let server = server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let mut tools = Vec::new();
    for rule in rules.iter().filter_map(|rule| rule.strip_prefix("mcp__")) {
        // A server's own name may have two underscores.
        let (servers, tool) = match rule.strip_prefix(&format!("{server}__")) {
            Some(tool) => (server.as_str(), tool),
            None if rule == server => (rule, "*"),
            None => rule.split_once("__").unwrap_or((rule, "*")),
        };
        if matches(servers, &server) && !tools.iter().any(|known| known == tool) {
            tools.push(tool.to_owned());
        }
    }
    tools
}
