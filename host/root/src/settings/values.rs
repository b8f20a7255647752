//! The settings, once they are read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Map, Value};
use toolbay_abi::Permissions;

use super::entry::line_of;
use super::section::Section;
use crate::Isolation;

/// The whole file.
#[derive(Default)]
pub struct Settings {
    /// `[defaults]`.
    pub defaults: Controls,
    /// Each `[toolkits.NAME]`.
    pub toolkits: BTreeMap<String, ToolkitSettings>,
    /// `file` of `[audit]`.
    pub audit: Option<PathBuf>,
    /// The tables of the front ends, such as `[serve]`.
    pub sections: BTreeMap<String, Section>,
}

/// The keys of `[defaults]`, which each toolkit can set too. `None` leaves the default.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Controls {
    /// How long a call may take, its wait for a slot included. Default: 60 s.
    pub timeout: Option<Duration>,
    /// The bytes of text that a result keeps. Default: 64 KiB.
    pub max_output: Option<usize>,
    /// The calls that run in a toolkit at once; the rest wait. Default: 256, and inline calls are not counted.
    pub max_concurrent: Option<usize>,
    /// The bytes of results that a toolkit's cache keeps. Default: 16 MiB.
    pub cache_size: Option<usize>,
    /// Whether to repair arguments. Default: true.
    pub repair: Option<bool>,
    /// Whether a tool that its author marked `inline` may run on the caller's thread. Default: true.
    pub inline: Option<bool>,
    /// Where the code runs.
    pub isolation: Option<Isolation>,
    /// The bytes that a worker and its children may have in use. Default: 1 GiB.
    pub max_memory: Option<usize>,
    /// How long a worker may have no work before it is stopped, until the next call. Default: for ever.
    pub idle_timeout: Option<Duration>,
}

/// For the host.
#[doc(hidden)]
impl Controls {
    pub fn or(&self, defaults: &Self) -> Self {
        Self {
            timeout: self.timeout.or(defaults.timeout),
            max_output: self.max_output.or(defaults.max_output),
            max_concurrent: self.max_concurrent.or(defaults.max_concurrent),
            cache_size: self.cache_size.or(defaults.cache_size),
            repair: self.repair.or(defaults.repair),
            inline: self.inline.or(defaults.inline),
            isolation: self.isolation.or(defaults.isolation),
            idle_timeout: self.idle_timeout.or(defaults.idle_timeout),
            max_memory: self.max_memory.or(defaults.max_memory),
        }
    }
}

/// What becomes of a tool whose definition differs from the one that the user accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangedTools {
    /// It is offered, and named in the status and the log.
    Report,
    /// It is reported, and waits for `toolbay trust NAME`. While its schema is the same, it serves as it was accepted.
    Hold,
    /// It is offered, and nothing is recorded.
    Accept,
}

/// The keys of `[toolkits.NAME]`. Tools are named without their prefix.
#[derive(Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ToolkitSettings {
    /// The plugin that this is an instance of, if that has another name.
    pub plugin: Option<String>,
    /// `Some(false)` turns the toolkit off.
    pub enabled: Option<bool>,
    /// Goes before the name of each tool.
    pub prefix: String,
    /// The only tools to offer.
    pub include: Option<Vec<String>>,
    /// Tools not to offer.
    pub exclude: Vec<String>,
    /// Tools whose calls a person must confirm.
    pub confirm: Vec<String>,
    /// Tools that run without asking, whatever their author wanted.
    pub no_confirm: Vec<String>,
    /// Tools whose result ends an agent's run.
    pub return_direct: Vec<String>,
    /// Tools that the app runs itself.
    pub external: Vec<String>,
    /// For each tool, the arguments that the user fills in.
    pub user_input: BTreeMap<String, Vec<String>>,
    /// For each tool, how long its results are reused.
    pub cache: BTreeMap<String, Duration>,
    /// What the toolkit may reach. Its services, tools, events and state hold everywhere, and the rest in the sandbox.
    pub allow: Option<Permissions>,
    /// Adds to `allow`, or else to the grants that were accepted at the install.
    pub also_allow: Option<Permissions>,
    /// Globs of what stays read-only inside its write grants: the `protect` of `allow` and of `also_allow`.
    pub protect: Vec<String>,
    /// Globs of what it cannot read either: their `hide`.
    pub hide: Vec<String>,
    /// The default is to hold if the plugin has `track_changes`, as `mcp` does, and else to accept.
    pub changed_tools: Option<ChangedTools>,
    /// The plugin's own settings.
    pub config: Map<String, Value>,
    /// What overrides the defaults.
    pub controls: Controls,
    /// The line of each key and list entry, by its dotted path inside the table.
    #[doc(hidden)]
    pub lines: BTreeMap<String, usize>,
    /// Set for a server that the lock file pins.
    #[doc(hidden)]
    pub server_version: Option<String>,
    /// When the user logged in to its remote server.
    #[doc(hidden)]
    pub logged_in_at: Option<std::time::SystemTime>,
    /// What is wrong in the table, which fails only this toolkit.
    #[doc(hidden)]
    pub fault: Option<String>,
    /// Set if all that is wrong is that variables are not set here: the first of them.
    #[doc(hidden)]
    pub unset_variable: Option<String>,
}

/// For the host.
#[doc(hidden)]
impl ToolkitSettings {
    /// Whether they differ at most in the lines on which they stand.
    pub fn means_the_same(&self, other: &Self) -> bool {
        *self == Self { lines: self.lines.clone(), ..other.clone() }
    }

    /// What it grants in the sandbox. `accepted` are the permissions of an installed plugin.
    pub fn grants(&self, accepted: Option<&Permissions>) -> Permissions {
        let mut grants = match (&self.allow, accepted) {
            (Some(allow), _) => allow.filled_in(&self.config),
            (None, Some(accepted)) => accepted.filled_in(&self.config),
            (None, None) => Permissions::default(),
        };
        if let Some(more) = &self.also_allow {
            grants.add(&more.filled_in(&self.config));
        }
        grants
    }

    /// Where it runs. `installed` is what the user chose for an installed plugin, and `asked` what its manifest wants.
    pub fn isolation(&self, defaults: &Controls, installed: Option<Isolation>, asked: Isolation) -> Isolation {
        let by_default = defaults.isolation.unwrap_or(asked);
        // The defaults can strengthen an installed plugin's isolation, but only its own table can weaken it.
        self.controls.isolation.unwrap_or(installed.map_or(by_default, |chosen| chosen.max(by_default)))
    }

    pub fn timeout(&self) -> Duration {
        self.controls.timeout.unwrap_or(Duration::from_secs(60))
    }

    /// Puts the line of `path`, or of the nearest key above it, before `message`.
    pub fn locate(&self, path: &str, message: &str) -> String {
        match line_of(&self.lines, path) {
            Some(line) => format!("config.toml, line {line}: {message}"),
            None => message.to_owned(),
        }
    }
}

impl std::fmt::Debug for ToolkitSettings {
    /// Leaves out `config`, which holds secrets.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ToolkitSettings")
            .field("plugin", &self.plugin)
            .field("controls", &self.controls)
            .finish_non_exhaustive()
    }
}
