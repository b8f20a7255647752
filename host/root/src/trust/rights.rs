//! What a root's settings and lock file give each toolkit. What the app sets in code is no part of it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolbay_abi::Permissions;
use toolbay_system::{looks_secret, sha256};

use super::choices::Choices;
use crate::lockfile::{Lock, Locked, Texts};
use crate::settings::{self, ChangedTools, Settings, ToolkitSettings};
use crate::{Error, Isolation, Root, Secrets};

/// The settings outside any toolkit's table that say where data goes, or who may call.
const HOST_KEYS: [(&str, &str); 6] = [
    ("audit", "file"),
    ("agent", "base_url"),
    ("agent", "api_key"),
    ("serve", "token"),
    ("serve", "allowed_hosts"),
    ("serve", "allowed_origins"),
];

/// More of those. They have a hash only while they are set, as an older record has none for them.
const OPTIONAL_HOST_TABLES: [&str; 3] = ["indexes", "serve.clients", "serve.oauth"];

/// The keys of those tables that give no right, or that have a hash of their own. A change to any other is a gain.
const KNOWN_KEYS: [(&str, &[&str]); 2] = [
    (
        "agent",
        &[
            "base_url",
            "api_key",
            "model",
            "system",
            "temperature",
            "max_tokens",
            "context_size",
            "max_loops",
            "max_tool_calls",
        ],
    ),
    (
        "serve",
        &[
            "token",
            "allowed_hosts",
            "allowed_origins",
            "clients",
            "oauth",
            "max_body",
            "max_connections",
            "max_calls",
            "max_calls_per_client",
            "max_sessions",
            "drain",
        ],
    ),
];
const PROVIDER: &str = "the provider of [agent]";
const TOKEN_IN_FILE: &str = "TOOLBAY_TOKEN in .env";
pub(super) const OTHER_CONFIG: &str = "its `config` has changed";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RootRights {
    /// For each table, and each installed plugin.
    pub(super) toolkits: BTreeMap<String, Rights>,
    /// For a toolkit that has neither.
    pub(super) others: Rights,
    /// A hash for each of [`HOST_KEYS`].
    host: BTreeMap<String, String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Rights {
    /// A hash of all that it is made from. While that is the same, only the environment can differ, which is the
    /// user's own.
    pub(super) written: String,
    /// Set for an instance that has another name than its plugin.
    pub(super) plugin: Option<String>,
    /// A hash of its entry in the lock file, without the grants; empty if it has none.
    origin: String,
    pub(super) is_enabled: bool,
    pub(super) is_confined: bool,
    /// The isolation that the settings name, if that is less than the sandbox.
    named_isolation: Option<String>,
    pub(super) grants: Permissions,
    prefix: String,
    include: Option<Vec<String>>,
    /// Entries that hold it back, such as "`add` in `confirm`".
    limits: BTreeSet<String>,
    no_confirm: Vec<String>,
    variables: BTreeSet<String>,
    /// A hash of its `config`.
    config: String,
    /// Whether its `config` names no code, holds no secret, and can lead it nowhere beyond its grants. `[defaults]` does
    /// not confine a built-in.
    #[serde(skip)]
    is_config_confined: bool,
    /// Whether the root gives tools to a client or a toolkit by their names, so that another name can gain a caller.
    #[serde(skip)]
    is_reached_by_name: bool,
    /// Whether its table has a mistake, so that only a part of it is known.
    #[serde(skip)]
    pub(super) is_partial: bool,
    /// Whether it is sandboxed, and that mistake is only an unset variable in its `config`, as in a fresh clone.
    #[serde(skip)]
    pub(super) lacks_only_a_secret: bool,
}

/// The files, read.
struct Files<'a> {
    root: &'a Root,
    settings: Settings,
    /// The settings with no variable filled in.
    raw: Value,
    variables: HashMap<String, String>,
    lock: Lock,
    choices: Choices,
    has_rules_by_name: bool,
}

impl RootRights {
    pub(super) fn of(root: &Root, texts: &Texts) -> Result<Self, Error> {
        let mut files = Files {
            root,
            settings: settings::read(root, &texts.settings, &texts.variables, &Secrets::default())?,
            raw: toml_edit::de::from_str(&texts.settings).map_err(|error| Error::Settings {
                file: root.settings(),
                line: None,
                message: error.message().to_owned(),
            })?,
            variables: settings::variables_in_file(&texts.variables),
            lock: texts.parse_lock(root)?,
            choices: Choices::read(root),
            has_rules_by_name: false,
        };
        files.has_rules_by_name = files.gives_tools_by_name();
        let names = files.settings.toolkits.keys().chain(files.lock.plugins.keys());
        let host = HOST_KEYS.map(|(table, key)| (format!("`{key}` of [{table}]"), files.hash(&files.raw[table][key])));
        let mut host = BTreeMap::from(host);
        for table in OPTIONAL_HOST_TABLES {
            if let Some(value) = table.split('.').try_fold(&files.raw, |outer, key| outer.get(key)) {
                host.insert(format!("[{table}]"), files.hash(value));
            }
        }
        for (table, known) in KNOWN_KEYS {
            for (key, value) in files.raw[table].as_object().into_iter().flatten() {
                if !known.contains(&key.as_str()) {
                    host.insert(format!("`{key}` of [{table}]"), files.hash(value));
                }
            }
        }
        if let Some(model) = files.raw["agent"]["model"].as_str() {
            host.insert(PROVIDER.to_owned(), files.hash(&json!(model.split(':').next())));
        }
        if let Some(token) = files.variables.get("TOOLBAY_TOKEN") {
            host.insert(TOKEN_IN_FILE.to_owned(), sha256(token.as_bytes()));
        }
        // What a variable there holds is sent to the model's provider.
        let for_the_agent = variables_in(&files.raw["agent"]);
        if !for_the_agent.is_empty() {
            host.insert("the set of variables in [agent]".to_owned(), files.hash(&json!(for_the_agent)));
        }
        Ok(Self {
            toolkits: names.map(|name| (name.clone(), files.rights(name))).collect(),
            others: files.rights(""),
            host,
        })
    }

    pub(super) fn add_what_version_0_1_left_out(&mut self, now: &Self) {
        for key in [PROVIDER, TOKEN_IN_FILE] {
            self.host.extend(now.host.get(key).map(|hash| (key.to_owned(), hash.clone())));
        }
        for (name, rights) in &mut self.toolkits {
            if rights.written == now.get(name).written {
                *rights = now.get(name).clone();
            }
        }
    }

    pub(super) fn get(&self, toolkit: &str) -> &Rights {
        self.toolkits.get(toolkit).unwrap_or(&self.others)
    }

    /// The toolkits of a plugin.
    pub(super) fn names_for(&self, plugin: &str) -> BTreeSet<String> {
        let instances = self.toolkits.iter().filter(|(_, rights)| rights.plugin.as_deref() == Some(plugin));
        instances.map(|(name, _)| name.clone()).chain([plugin.to_owned()]).collect()
    }

    /// What each toolkit that either knows has gained since `before`, if anything.
    pub(super) fn gains(&self, before: &Self) -> BTreeMap<String, Vec<String>> {
        let names = self.toolkits.keys().chain(before.toolkits.keys());
        names.map(|name| (name.clone(), self.get(name).gains(before.get(name)))).collect()
    }

    pub(super) fn changed_host_keys(&self, before: &Self) -> Vec<String> {
        let keys: BTreeSet<&String> = self.host.keys().chain(before.host.keys()).collect();
        keys.into_iter().filter(|key| self.host.get(*key) != before.host.get(*key)).cloned().collect()
    }
}

/// What the `raw` settings have for one of [`RootRights::changed_host_keys`], if that holds no secret.
pub(super) fn value_of_host_key<'a>(raw: &'a Value, changed: &str) -> Option<&'a Value> {
    let mut plain_keys = HOST_KEYS.iter().filter(|(_, key)| !looks_secret(key));
    let (table, key) = match changed {
        PROVIDER => ("agent", "model"),
        "[indexes]" => return raw.get("indexes"),
        _ => *plain_keys.find(|(table, key)| changed == format!("`{key}` of [{table}]"))?,
    };
    raw[table].get(key)
}

impl Files<'_> {
    fn rights(&self, name: &str) -> Rights {
        let no_table = ToolkitSettings::default();
        let table = self.settings.toolkits.get(name).unwrap_or(&no_table);
        let raw = &self.raw["toolkits"][name];
        let locked = self.lock.plugins.get(table.plugin.as_deref().unwrap_or(name));
        let consent = locked.map(|locked| self.choices.isolation(self.root, locked.consent_key()));
        let consent = self.choices.for_imported(self.root, name, table.plugin.as_deref()).or(consent);
        let by_default = if locked.is_none() { self.settings.defaults.isolation } else { None };
        let named_isolation = table.controls.isolation.or(by_default);
        let own_isolation = table.controls.isolation.or(consent);
        let isolation = table.isolation(&self.settings.defaults, consent, Isolation::None);
        let origin = locked.map(|locked| Locked { allow: Permissions::default(), ..locked.clone() });
        let mut origin = origin.map(|origin| json!(origin));
        let mut written = vec![raw.clone(), self.raw["defaults"]["isolation"].clone(), json!(locked), json!(consent)];
        if let Some(server) = self.lock.servers.get(name) {
            origin = Some(json!([origin, server]));
            written.push(json!(server));
        }
        Rights {
            written: self.hash(&written.into()),
            plugin: table.plugin.clone().filter(|plugin| plugin != name),
            origin: origin.map(|origin| self.hash(&origin)).unwrap_or_default(),
            is_enabled: table.enabled != Some(false),
            // What is not known must not count as agreed to.
            is_confined: isolation == Isolation::Sandbox || table.fault.is_some(),
            named_isolation: named_isolation
                .filter(|named| *named != Isolation::Sandbox)
                .map(|named| named.to_string()),
            grants: table.grants(locked.map(|locked| &locked.allow)),
            prefix: table.prefix.clone(),
            include: table.include.clone(),
            limits: limits(table),
            no_confirm: table.no_confirm.clone(),
            variables: variables_in(raw),
            config: self.hash(&raw["config"]),
            is_config_confined: own_isolation == Some(Isolation::Sandbox)
                && table.plugin.as_deref().unwrap_or(name) != "mcp"
                && variables_in(&raw["config"]).is_empty(),
            is_reached_by_name: self.has_rules_by_name,
            is_partial: table.fault.is_some(),
            lacks_only_a_secret: isolation == Isolation::Sandbox
                && table.unset_variable.is_some()
                && raw
                    .as_object()
                    .into_iter()
                    .flatten()
                    .all(|(key, value)| key == "config" || variables_in(value).is_empty()),
        }
    }

    fn gives_tools_by_name(&self) -> bool {
        let calls_tools = |(name, table): (&String, &ToolkitSettings)| {
            let locked = self.lock.plugins.get(table.plugin.as_deref().unwrap_or(name));
            !table.grants(locked.map(|locked| &locked.allow)).tools.is_empty()
        };
        ["clients", "oauth"].iter().any(|key| !self.raw["serve"][key].is_null())
            || self.settings.toolkits.iter().any(calls_tools)
            || self.lock.plugins.values().any(|locked| locked.allow.tools.iter().any(|tool| !tool.starts_with('{')))
    }

    /// With the values that `.env` gives to the variables in it.
    fn hash(&self, value: &Value) -> String {
        let filled_in: Vec<_> = variables_in(value).iter().map(|name| self.variables.get(name)).collect();
        let mut whole = json!([value, filled_in]);
        whole.sort_all_objects();
        sha256(whole.to_string().as_bytes())
    }
}

fn limits(table: &ToolkitSettings) -> BTreeSet<String> {
    let mut limits = BTreeSet::new();
    let lists = [
        ("protect", &table.protect),
        ("hide", &table.hide),
        ("confirm", &table.confirm),
        ("exclude", &table.exclude),
        ("external", &table.external),
    ];
    for (key, entries) in lists {
        limits.extend(entries.iter().map(|entry| format!("`{entry}` in `{key}`")));
    }
    if table.changed_tools.is_none_or(|policy| policy == ChangedTools::Hold) {
        limits.insert("`hold` in `changed_tools`".to_owned());
    }
    for (tool, fields) in &table.user_input {
        limits.extend(fields.iter().map(|field| format!("`{field}` of `{tool}` in `user_input`")));
    }
    limits
}

fn variables_in(value: &Value) -> BTreeSet<String> {
    toolbay_system::variables_in(&value.to_string()).map(str::to_owned).collect()
}

impl Rights {
    /// Each way in which these go beyond `before`, in words.
    pub(super) fn gains(&self, before: &Self) -> Vec<String> {
        if self.written == before.written {
            return Vec::new();
        }
        let offers_more = match (&self.include, &before.include) {
            (Some(now), Some(before)) => now.iter().any(|tool| !before.contains(tool)),
            (now, before) => now.is_none() && before.is_some(),
        };
        let has_lost_its_sandbox = before.is_confined && !self.is_confined;
        let is_gone = self.origin.is_empty() && !before.origin.is_empty();
        let has_other_isolation = self.named_isolation.is_some() && self.named_isolation != before.named_isolation;
        let changes = [
            (self.plugin != before.plugin, "it is an instance of another plugin"),
            (self.origin != before.origin && !self.origin.is_empty(), "the lock file has another version or source"),
            (self.is_enabled && !before.is_enabled, "it is switched on"),
            (has_lost_its_sandbox && !is_gone, "it is no longer sandboxed"),
            (
                has_lost_its_sandbox && is_gone,
                "it has left the lock file, so a library of that name is no longer sandboxed",
            ),
            (has_other_isolation && !has_lost_its_sandbox, "its `isolation` is set to less than the sandbox"),
            (self.config != before.config && !self.is_config_confined, OTHER_CONFIG),
            (self.prefix != before.prefix && self.is_reached_by_name, "its tools have another `prefix`"),
            (offers_more, "it offers more tools"),
        ];
        let mut gains: Vec<String> =
            changes.iter().filter(|(holds, _)| *holds).map(|(_, what)| (*what).into()).collect();
        gains.extend(self.grants.missing_from(&before.grants).iter().map(|grant| format!("it may {grant}")));
        gains.extend(before.limits.difference(&self.limits).map(|limit| format!("it has lost {limit}")));
        let unasked = self.no_confirm.iter().filter(|tool| !before.no_confirm.contains(tool));
        gains.extend(unasked.map(|tool| format!("`{tool}` runs unasked")));
        gains.extend(self.variables.difference(&before.variables).map(|name| format!("it gets the variable {name}")));
        gains
    }
}
