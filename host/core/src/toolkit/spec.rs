//! What a toolkit is made from.

use std::sync::Arc;

use serde_json::{Map, Value};
use toolbay_abi::Permissions;

use crate::load::{Code, Plugin};
use crate::model::Isolation;
use crate::settings::{Controls, ToolkitSettings};

const DEFAULT_MAX_MEMORY: usize = 1 << 30;

/// Everything that decides how one toolkit runs.
#[derive(Clone)]
pub(crate) struct Spec {
    pub(crate) recipe: Recipe,
    /// With the defaults filled in. Shared, as it is large, and a spec is copied for each start.
    pub(crate) settings: Arc<ToolkitSettings>,
}

/// What an instance is made from. While it stays the same, the instance keeps running, and so keeps its state.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub(crate) plugin: Arc<Plugin>,
    pub(crate) config: Map<String, Value>,
    pub(crate) isolation: Isolation,
    /// `None` unless it is sandboxed.
    pub(crate) grants: Option<Permissions>,
    /// `None` in this process.
    pub(crate) max_memory: Option<usize>,
}

impl Spec {
    pub(crate) fn new(plugin: Arc<Plugin>, table: &ToolkitSettings, defaults: &Controls) -> Self {
        let isolation = table.controls.isolation.unwrap_or_else(|| default_isolation(&plugin, defaults));
        let settings = ToolkitSettings { controls: table.controls.or(defaults), ..table.clone() };
        let mut recipe = Recipe { plugin, config: table.config.clone(), isolation, grants: None, max_memory: None };
        if isolation != Isolation::None {
            recipe.max_memory = Some(settings.controls.max_memory.unwrap_or(DEFAULT_MAX_MEMORY));
        }
        if isolation == Isolation::Sandbox {
            recipe.grants = Some(match (&table.allow, &recipe.plugin.installed) {
                (Some(allow), _) => allow.clone(),
                (None, Some(installed)) => installed.allow.filled_in(&table.config),
                (None, None) => Permissions::default(),
            });
        }
        Self { recipe, settings: Arc::new(settings) }
    }

    /// Whether nothing differs, and the plugin's file has not even been touched.
    pub(crate) fn has_same_inputs(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.recipe.plugin, &other.recipe.plugin)
            && self.recipe == other.recipe
            && self.settings.means_the_same(&other.settings)
    }

    /// Whether this may give the toolkit fewer rights than `old` did.
    pub(crate) fn is_tighter_than(&self, old: &Self) -> bool {
        match (&self.recipe.grants, &old.recipe.grants) {
            (Some(grants), Some(old_grants)) => {
                self.settings.allow != old.settings.allow || !old_grants.missing_from(grants).is_empty()
            }
            _ => self.recipe.isolation > old.recipe.isolation,
        }
    }
}

/// The isolation of a toolkit whose own table names none.
fn default_isolation(plugin: &Plugin, defaults: &Controls) -> Isolation {
    if matches!(plugin.code, Code::Builtin(_)) {
        return Isolation::None;
    }
    let asked = if plugin.manifest.worker { Isolation::Process } else { Isolation::None };
    let chosen = defaults.isolation.unwrap_or(asked);
    match &plugin.installed {
        // The defaults can strengthen an installed plugin's isolation, but only its own table can weaken it.
        Some(installed) => chosen.max(installed.isolation),
        None => chosen,
    }
}

impl Recipe {
    pub(crate) fn is_exclusive(&self) -> bool {
        self.plugin.manifest.exclusive
    }
}

impl PartialEq for Recipe {
    fn eq(&self, other: &Self) -> bool {
        self.plugin.is_same_build(&other.plugin)
            && self.config == other.config
            && self.isolation == other.isolation
            && self.grants == other.grants
            && self.max_memory == other.max_memory
    }
}
