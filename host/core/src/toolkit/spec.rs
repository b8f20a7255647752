//! What a toolkit is made from.

use std::sync::Arc;

use serde_json::{Map, Value};
use toolbay_abi::Permissions;
use toolbay_abi::host::settings_in;
use toolbay_root::Isolation;
use toolbay_root::settings::{ChangedTools, Controls, ToolkitSettings};
use toolbay_sandbox::Grants;
use toolbay_system::expand_home;

use crate::load::{Code, Plugin};

pub(crate) const DEFAULT_MAX_MEMORY: usize = 1 << 30;

/// Everything that decides how one toolkit runs.
#[derive(Clone)]
pub(crate) struct Spec {
    pub(crate) start_options: StartOptions,
    /// With the defaults filled in. Shared, as it is large, and a spec is copied for each start.
    pub(crate) settings: Arc<ToolkitSettings>,
}

/// What an instance is made from. While it stays the same, the instance keeps running, and so keeps its state.
#[derive(Clone)]
pub(crate) struct StartOptions {
    pub(crate) plugin: Arc<Plugin>,
    /// As the plugin gets it.
    pub(crate) config: Map<String, Value>,
    pub(crate) isolation: Isolation,
    /// `None` unless it is sandboxed.
    pub(crate) grants: Option<Permissions>,
    /// Its services, tools, events and state, which the host limits wherever it runs.
    pub(crate) host_grants: Permissions,
    /// What the sandbox enforces. Without one, the SDK still follows what they say of paths.
    pub(crate) paths: Grants,
    /// `None` in this process.
    pub(crate) max_memory: Option<usize>,
    /// `None` in this process too.
    pub(crate) idle_timeout: Option<std::time::Duration>,
    /// Whether a tool that has changed is held back.
    pub(crate) holds_changes: bool,
    /// Under a ceiling, the only variables of which an error may tell that the app has them.
    pub(crate) grantable_variables: Option<Vec<String>>,
}

impl Spec {
    pub(crate) fn new(plugin: Arc<Plugin>, table: &ToolkitSettings, defaults: &Controls) -> Self {
        let isolation = isolation_of(&plugin, table, defaults);
        let mut settings = table.clone();
        settings.controls = table.controls.or(defaults);
        let mut config = table.config.clone();
        for (old, new) in &plugin.manifest.renamed_settings {
            if let Some(value) = config.shift_remove(old) {
                config.entry(new).or_insert(value);
            }
        }
        let config = with_home_expanded(&config, &plugin.manifest.permissions);
        let accepted = match &plugin.installed {
            Some(installed) => Some(&installed.allow),
            None if isolation == Isolation::Sandbox => None,
            // Whoever runs a plugin with all their rights trusts it with what it asks for, unless `allow` says less.
            None => Some(&plugin.manifest.permissions),
        };
        let grants = table.grants(accepted);
        let host_grants = grants.for_the_host();
        let holds_changes = changed_tools(&plugin, table) == ChangedTools::Hold;
        let mut paths = Grants {
            allow: grants.clone(),
            protect: table.protect.clone(),
            hide: table.hide.clone(),
            ..Grants::default()
        };
        if let Some(start) = plugin.script().and_then(|script| script.environment.start()) {
            paths.allow.read.extend(start.read);
        }
        let mut start_options = StartOptions {
            plugin,
            config,
            isolation,
            grants: None,
            host_grants,
            paths,
            max_memory: None,
            idle_timeout: None,
            holds_changes,
            grantable_variables: None,
        };
        if isolation != Isolation::None {
            start_options.idle_timeout = settings.controls.idle_timeout;
            start_options.max_memory = Some(settings.controls.max_memory.unwrap_or(DEFAULT_MAX_MEMORY));
        }
        if isolation == Isolation::Sandbox {
            start_options.grants = Some(grants);
        }
        Self { start_options, settings: Arc::new(settings) }
    }

    pub(crate) fn changed_tools(&self) -> ChangedTools {
        changed_tools(&self.start_options.plugin, &self.settings)
    }

    /// What the sandbox of the toolkit `name` is told; `None` if it has none.
    pub(crate) fn sandbox_grants(&self, name: &str) -> Option<Grants> {
        self.start_options
            .grants
            .is_some()
            .then(|| Grants { toolkit: name.to_owned(), ..self.start_options.paths.clone() })
    }

    /// Whether nothing differs, and the plugin's file has not even been touched.
    pub(crate) fn has_same_inputs(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.start_options.plugin, &other.start_options.plugin)
            && self.start_options == other.start_options
            && self.settings.means_the_same(&other.settings)
    }

    /// Whether this may give the toolkit fewer rights than `old` did.
    pub(crate) fn is_tighter_than(&self, old: &Self) -> bool {
        let (now, before) = (&self.start_options.paths, &old.start_options.paths);
        if (self.start_options.holds_changes && !old.start_options.holds_changes)
            || now.protect.iter().any(|glob| !before.protect.contains(glob))
            || now.hide.iter().any(|glob| !before.hide.contains(glob))
        {
            return true;
        }
        match (&self.start_options.grants, &old.start_options.grants) {
            (Some(grants), Some(old_grants)) => {
                self.settings.allow != old.settings.allow || !old_grants.missing_from(grants).is_empty()
            }
            _ => {
                // A new build may ask for less by itself. Only what the user took away counts.
                let has_new_terms = self.settings.allow != old.settings.allow
                    || self.settings.also_allow != old.settings.also_allow
                    || self.start_options.config != old.start_options.config;
                let has_lost_one =
                    !old.start_options.host_grants.missing_from(&self.start_options.host_grants).is_empty();
                self.start_options.isolation > old.start_options.isolation || (has_new_terms && has_lost_one)
            }
        }
    }
}

fn changed_tools(plugin: &Plugin, table: &ToolkitSettings) -> ChangedTools {
    // A Python file's tools are the user's own edits.
    let are_anothers = plugin.manifest.track_changes && !table.config.contains_key("python");
    table.changed_tools.unwrap_or(if are_anothers { ChangedTools::Hold } else { ChangedTools::Accept })
}

fn isolation_of(plugin: &Plugin, table: &ToolkitSettings, defaults: &Controls) -> Isolation {
    // `[defaults]` does not confine a built-in.
    if matches!(plugin.code, Code::Builtin(_)) {
        return table.controls.isolation.unwrap_or(Isolation::None);
    }
    let asked = if plugin.manifest.worker { Isolation::Process } else { Isolation::None };
    table.isolation(defaults, plugin.installed.as_ref().map(|installed| installed.isolation), asked)
}

/// A setting that names a granted path may begin with `~`, which a plugin without `HOME` could not follow.
fn with_home_expanded(config: &Map<String, Value>, asked: &Permissions) -> Map<String, Value> {
    let mut config = config.clone();
    for (key, value) in &mut config {
        let mut paths = asked.read.iter().chain(&asked.write);
        if !paths.any(|entry| entry.starts_with("{config.") && settings_in(entry).first() == Some(&key.as_str())) {
            continue;
        }
        let values = match value {
            Value::Array(items) => items.as_mut_slice(),
            single => std::slice::from_mut(single),
        };
        for value in values {
            if let Value::String(text) = value
                && text.starts_with('~')
            {
                *text = expand_home(text.as_str().into()).display().to_string();
            }
        }
    }
    config
}

impl StartOptions {
    /// Whether its start waits for someone else's server, whose tools are remembered from then on.
    pub(crate) fn mounts_a_server(&self) -> bool {
        self.plugin.name() == "mcp" && self.isolation != Isolation::None && !self.config.contains_key("python")
    }

    /// A hash of what names its code. Whoever accepts new code accepts its tools.
    pub(super) fn code(&self) -> String {
        let named = match self.plugin.name() {
            "mcp" => serde_json::json!([self.config.get("command"), self.config.get("url")]),
            _ => serde_json::json!(self.plugin.hash()),
        };
        toolbay_system::sha256(named.to_string().as_bytes())
    }

    /// Where the user adds a grant for `toolkit`. An `allow` would replace those of an installed plugin.
    pub(crate) fn place_for_grants(&self, toolkit: &str) -> String {
        let key = if self.plugin.installed.is_some() { "also_allow" } else { "allow" };
        format!("`{key}` under [toolkits.{toolkit}]")
    }

    pub(crate) fn is_exclusive(&self) -> bool {
        self.plugin.manifest.exclusive
    }
}

impl PartialEq for StartOptions {
    fn eq(&self, other: &Self) -> bool {
        self.plugin.is_same_build(&other.plugin)
            && self.config == other.config
            && self.isolation == other.isolation
            && self.grants == other.grants
            && self.host_grants == other.host_grants
            && self.paths == other.paths
            && self.max_memory == other.max_memory
            && self.idle_timeout == other.idle_timeout
            && self.holds_changes == other.holds_changes
    }
}
