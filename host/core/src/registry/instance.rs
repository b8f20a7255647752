//! A plugin, started with its own settings.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use toolbay_abi::message::Setup;
use toolbay_abi::{Permissions, ToolDefinition};

use super::Sources;
use crate::backend::reach::Reach;
use crate::backend::services::{self, Services};
use crate::backend::{Backend, Factory};
use crate::limits::{RESULT_BYTES, TOOLS_PER_TOOLKIT};
use crate::load::Plugin;
use crate::settings::Secrets;
use crate::{Isolation, ToolkitSettings};
use toolbay_schema::suggest::shorten;
use toolbay_schema::{Checker, Repair};

/// All that an instance is made from. While it stays the same, the instance keeps its state.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub(super) plugin: Arc<Plugin>,
    pub(super) config: Map<String, Value>,
    pub(super) isolation: Isolation,
    /// Empty unless it is sandboxed.
    pub(super) allow: Permissions,
    pub(super) max_memory: usize,
}

impl PartialEq for Recipe {
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (&self.plugin, &other.plugin);
        (a.hash(), &a.manifest.name, &self.config, self.isolation)
            == (b.hash(), &b.manifest.name, &other.config, other.isolation)
            && (&self.allow, self.max_memory) == (&other.allow, other.max_memory)
    }
}

pub(super) enum Refusal {
    /// Nobody has tried to configure it, which is no failure.
    Unconfigured(String),
    Failed(String),
}

impl From<String> for Refusal {
    fn from(cause: String) -> Self {
        Self::Failed(cause)
    }
}

/// A plugin that is loaded and whose settings are valid. Nothing of a toolkit exists yet.
pub(super) struct Prepared {
    recipe: Recipe,
    factory: Box<dyn Factory>,
    config: Value,
}

pub(crate) struct Instance {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) services: Arc<Services>,
    pub(crate) recipe: Recipe,
    pub(super) tools: Vec<Defined>,
    pub(super) instructions: Option<String>,
    /// The name of each tool that is left out, and why.
    pub(super) rejected: Vec<(String, String)>,
}

pub(super) struct Defined {
    pub(super) definition: ToolDefinition,
    pub(super) checker: Arc<Checker>,
}

impl Recipe {
    pub(super) fn prepare(
        self,
        factory: Box<dyn Factory>,
        schema: Option<Value>,
        name: &str,
        settings: &ToolkitSettings,
    ) -> Result<Prepared, Refusal> {
        let mut config = Value::Object(self.config.clone());
        if let Some(schema) = schema {
            let checker = Checker::new(schema).map_err(|cause| format!("its settings schema {cause}"))?;
            // Repair lets "${PORT}", which is always text, stand for a number.
            config = checker.check(config, Repair::All).map_err(|faults| {
                let list = faults.iter().map(|fault| fault.text.as_str()).collect::<Vec<_>>().join(", and ");
                if self.config.is_empty() && settings.plugin.is_none() && faults.iter().all(|fault| fault.is_missing) {
                    return Refusal::Unconfigured(format!(
                        "{list}; set it in `config` under [toolkits.{name}] in .toolbay/config.toml"
                    ));
                }
                let first = faults
                    .iter()
                    .min_by_key(|fault| fault.is_missing)
                    .map(|fault| fault.path.join("."))
                    .unwrap_or_default();
                settings.locate(&format!("config.{first}"), &format!("in `config`, {list}")).into()
            })?;
        }
        Ok(Prepared { recipe: self, factory, config })
    }
}

#[derive(Deserialize)]
struct Definitions<'a> {
    /// Read one by one, so that a bad tool costs only itself.
    #[serde(borrow)]
    tools: Vec<&'a RawValue>,
    instructions: Option<String>,
}

impl Prepared {
    pub(super) fn start(self, name: &str, sources: &Sources, secrets: &Secrets) -> Result<Arc<Instance>, String> {
        let mut setup = Setup::default();
        setup.root = sources.root.path().to_owned();
        setup.data_dir = self.recipe.plugin.file().map(|file| file.copy.folder().to_owned());
        (setup.instance, setup.config, setup.log_level) = (name.to_owned(), self.config, services::log_level());
        let setup =
            serde_json::to_vec(&setup).map_err(|error| format!("cannot name the root to the plugin: {error}"))?;
        let Recipe { allow, isolation, .. } = &self.recipe;
        let reach = Some(Reach::new(&allow.net)?).filter(|_| *isolation == Isolation::Sandbox && !allow.sockets);
        let services = Services::new(name, secrets.clone(), reach);
        let explain = |cause: String| {
            self.recipe.explain_denial(name, &cause).map_or(cause.clone(), |hint| format!("{cause}. {hint}"))
        };
        let (backend, json) = self.factory.create(&setup, Arc::clone(&services) as _).map_err(explain)?;

        if json.len() > RESULT_BYTES {
            return Err(format!("its definitions are larger than the limit of {} MiB", RESULT_BYTES >> 20));
        }
        let Definitions { tools: listed, instructions } =
            serde_json::from_slice(&json).map_err(|error| format!("its definitions are invalid: {error}"))?;
        if listed.len() > TOOLS_PER_TOOLKIT {
            return Err(format!(
                "it defines {} tools, and the limit is {TOOLS_PER_TOOLKIT}; split the plugin",
                listed.len()
            ));
        }
        let (mut tools, mut rejected, mut names) = (Vec::new(), Vec::new(), HashSet::new());
        for json in listed.into_iter().map(RawValue::get) {
            match define(json, &mut names) {
                Ok(tool) => tools.push(tool),
                Err(cause) => {
                    let named = serde_json::from_str::<Map<String, Value>>(json).unwrap_or_default();
                    rejected.push((shorten(named.get("name").and_then(Value::as_str).unwrap_or("?"), 80), cause));
                }
            }
        }
        Ok(Arc::new(Instance { backend, services, recipe: self.recipe, tools, instructions, rejected }))
    }
}

fn define(json: &str, names: &mut HashSet<String>) -> Result<Defined, String> {
    let mut definition: ToolDefinition =
        serde_json::from_str(json).map_err(|error| format!("its definition is invalid: {error}"))?;
    if !ToolDefinition::is_valid_name(&definition.name) {
        return Err(format!("{}; rename it in the plugin", ToolDefinition::NAME_RULE));
    }
    if !names.insert(definition.name.clone()) {
        return Err("the plugin defines it twice, and the first counts".to_owned());
    }
    if definition.description.trim().is_empty() {
        return Err("it has no description; give it one in the plugin".to_owned());
    }
    let checker =
        Checker::for_tool(&mut definition.input_schema).map_err(|cause| format!("its input schema {cause}"))?;
    if let Some(schema) = &mut definition.output_schema {
        Checker::for_tool(schema).map_err(|cause| format!("its output schema {cause}"))?;
    }
    Ok(Defined { definition, checker: Arc::new(checker) })
}
