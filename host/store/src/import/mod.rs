//! Works out tables of the `mcp` plugin for what people already have. Nothing here changes a root.
//!
//! | Module | Does |
//! |---|---|
//! | `client` | reads the servers in an MCP client's settings |
//! | `claude_code` | reads the rules that this client keeps in other files |
//! | `values` | rewrites a client's variables, and moves secrets to `.env` |
//! | `command`, `needs` | guess what a server's command needs of the sandbox |
//! | `known` | what well-known servers need beyond that |
//! | `launchers` | what a command needs that downloads its server, and cannot become an install |
//! | `python` | finds the interpreter for a file of tools |

mod claude_code;
pub(crate) mod client;
mod command;
pub(crate) mod known;
mod launchers;
mod needs;
pub(crate) mod python;
mod values;

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use toml_edit::ser::ValueSerializer;
use toolbay::{Isolation, Permissions, ToolDefinition};
use toolbay_plugin::bridge::tool_names;
use toolbay_root::lockfile::Texts;

use crate::candidate::one_line;
use crate::configure;
use crate::error::{Error, Result};
use crate::servers::Package;

pub(crate) const PLUGIN: &str = "mcp";

/// One toolkit to add. Its texts are as the settings have them, with `${NAME}` for a variable.
#[derive(Default)]
pub(crate) struct Mount {
    pub(crate) name: String,
    pub(crate) config: Config,
    /// Set if it is to be installed, and so has `args` and no `command`.
    pub(crate) package: Option<Package>,
    /// What a Python file needs, if it has no environment. It then has no `command`.
    pub(crate) requirements: Vec<String>,
    pub(crate) grants: Permissions,
    pub(crate) is_disabled: bool,
    /// As the server names them.
    pub(crate) exclude: Vec<String>,
    /// The only ones to offer, if its client had such a list.
    pub(crate) include: Option<Vec<String>>,
    pub(crate) confirm: Vec<String>,
    /// Its first start downloads it.
    pub(crate) is_slow_to_start: bool,
    /// What the user should know of it.
    pub(crate) notes: Vec<String>,
}

/// The settings of the `mcp` plugin.
#[derive(Default, Serialize)]
pub(crate) struct Config {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) python: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) command: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) args: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cwd: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) url: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) headers: BTreeMap<String, String>,
}

/// A toolkit's name for whatever a client or a file calls it.
pub(crate) fn toolkit_name(given: &str) -> String {
    let parts = given.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_');
    let mut name = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_");
    name.truncate(48);
    // Two names in another script must not become one.
    if name.is_empty() {
        name = format!("server_{}", &toolbay_system::sha256(given.as_bytes())[..6]);
    }
    if ToolDefinition::is_valid_name(&name) { name } else { format!("server_{name}").trim_end_matches('_').to_owned() }
}

impl Mount {
    /// The host's names for the tools to exclude. A name ends in a hash if it would be that of another tool, which
    /// only the names that are `offered` show.
    pub(crate) fn excluded_among(&self, offered: &[String]) -> Vec<String> {
        let mut names = Vec::new();
        for tool in &self.exclude {
            let alone = host_name(tool);
            let beside_another = tool_names(&[tool, &alone]).remove(0);
            names.push(if offered.contains(&beside_another) { beside_another } else { alone });
        }
        names
    }

    /// Adds its table to the settings.
    pub(crate) fn write(&self, texts: &mut Texts, isolation: Option<Isolation>) -> Result<()> {
        let mut set = |path: &[&str], value: toml_edit::Value| configure::write(texts, &self.name, path, value);
        set(&["plugin"], PLUGIN.into())?;
        if self.is_disabled {
            set(&["enabled"], false.into())?;
        }
        if let Some(isolation) = isolation {
            set(&["isolation"], isolation.to_string().into())?;
        }
        let config = to_toml(&self.config)?;
        if config.as_inline_table().is_none_or(|table| !table.is_empty()) {
            set(&["config"], config)?;
        }
        if self.is_slow_to_start {
            set(&["config", "start_timeout"], 170.into())?;
            set(&["timeout"], "3m".into())?;
        }
        if !self.exclude.is_empty() {
            set(&["exclude"], self.excluded_among(&[]).into_iter().collect())?;
        }
        if let Some(include) = &self.include {
            set(&["include"], include.iter().map(|tool| host_name(tool)).collect())?;
        }
        if !self.confirm.is_empty() {
            set(&["confirm"], self.confirm.iter().map(|tool| host_name(tool)).collect())?;
        }
        // The user's own edits need no accepting.
        if self.config.python.is_some() {
            set(&["changed_tools"], "accept".into())?;
        }
        if self.grants != Permissions::default() {
            set(&["also_allow"], to_toml(&self.grants)?)?;
        }
        Ok(())
    }
}

/// A pattern stays as it is.
fn host_name(tool: &str) -> String {
    if tool.contains('*') { tool.to_owned() } else { tool_names(&[tool]).remove(0) }
}

fn to_toml(value: &impl Serialize) -> Result<toml_edit::Value> {
    value.serialize(ValueSerializer::new()).map_err(|error| Error::Invalid(format!("cannot write a table: {error}")))
}

impl fmt::Display for Mount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Nothing is cut short: a stranger's file could hide what matters at the end of a long command.
        let whole = |text: &str| text.replace(char::is_control, " ");
        let Config { python, command, args, env, url, .. } = &self.config;
        write!(f, "{}{}", self.name, if self.is_disabled { "  (stays switched off)" } else { "" })?;
        match (url, python) {
            (Some(url), _) => write!(f, "\n  reaches  {}", whole(url))?,
            (_, Some(file)) if command.is_empty() => {
                write!(f, "\n  runs     {}\n  installs {}", whole(file), whole(&self.requirements.join(", ")))?;
            }
            (_, Some(file)) => write!(f, "\n  runs     {}, with {}", whole(file), whole(&command.join(" ")))?,
            _ => {
                let words = self.package.iter().map(Package::to_string).chain(command.iter().chain(args).cloned());
                write!(f, "\n  runs     {}", whole(&words.collect::<Vec<_>>().join(" ")))?;
            }
        }
        for (name, value) in env.iter().chain(&self.config.headers) {
            write!(f, "\n  with     {}={}", one_line(name), whole(value))?;
        }
        for grant in self.grants.grants() {
            write!(f, "\n  may      {}", whole(&grant.to_string()))?;
        }
        self.notes.iter().try_for_each(|note| write!(f, "\n  note     {}", whole(note)))
    }
}
