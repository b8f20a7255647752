//! A plugin, started with its own settings.

use std::sync::Arc;

use serde_json::Value;
use toolbay_abi::message::Setup;
use toolbay_schema::{Checker, Fault, Repair};

use super::definitions::Definitions;
use super::{Recipe, Spec, StartError};
use crate::model::Root;
use crate::runner::{AliveGuard, Factory, Runner};
use crate::service::{self, HostServices, Services};

/// Whoever holds it keeps it running.
pub(crate) struct Instance {
    pub(crate) runner: Arc<dyn Runner>,
    pub(crate) services: Arc<Services>,
    pub(crate) recipe: Recipe,
    pub(super) definitions: Definitions,
    settings_schema: Option<Value>,
}

impl Instance {
    /// If `spec` is for this very build, and its `config` is not valid, the error that a start would end in.
    pub(crate) fn would_refuse(&self, name: &str, spec: &Spec) -> Option<StartError> {
        if !self.recipe.plugin.is_same_build(&spec.recipe.plugin) {
            return None;
        }
        check_config(name, spec, self.settings_schema.as_ref()).err()
    }
}

/// A plugin that is loaded and whose settings are valid. Nothing of a toolkit exists yet.
pub(crate) struct Prepared {
    name: String,
    recipe: Recipe,
    factory: Box<dyn Factory>,
    settings_schema: Option<Value>,
    config: Value,
}

impl Prepared {
    /// Checks the `config` of the toolkit `name` against the plugin's `schema`.
    pub(crate) fn new(
        name: &str,
        spec: &Spec,
        factory: Box<dyn Factory>,
        schema: Option<Value>,
    ) -> Result<Self, StartError> {
        let config = check_config(name, spec, schema.as_ref())?;
        Ok(Self { name: name.to_owned(), recipe: spec.recipe.clone(), factory, settings_schema: schema, config })
    }

    pub(crate) fn start(
        self,
        root: &Root,
        services: &HostServices,
        guard: AliveGuard,
    ) -> Result<Arc<Instance>, StartError> {
        let Self { name, recipe, factory, settings_schema, config } = self;
        let services = Arc::new(services.for_toolkit(&name, recipe.grants.as_ref())?);
        let mut setup = Setup::default();
        setup.root = root.path().to_owned();
        setup.data_dir = recipe.plugin.file().map(|file| file.copy.folder().to_owned());
        setup.instance = name;
        setup.config = config;
        setup.log_level = service::log_level();
        let setup = serde_json::to_vec(&setup).map_err(StartError::UnsendableSetup)?;

        let runner = factory.create(&setup, Arc::clone(&services) as _, guard)?;
        let definitions = Definitions::parse(&runner.definitions()?)?;
        Ok(Arc::new(Instance { runner, services, recipe, definitions, settings_schema }))
    }
}

fn check_config(name: &str, spec: &Spec, schema: Option<&Value>) -> Result<Value, StartError> {
    let config = Value::Object(spec.recipe.config.clone());
    let Some(schema) = schema else { return Ok(config) };
    let checker = Checker::new(schema.clone()).map_err(StartError::SettingsSchema)?;
    // Repair lets "${PORT}", which is always text, stand for a number.
    checker.check(config, Repair::All).map_err(|faults| invalid_config(name, spec, &faults))
}

fn invalid_config(name: &str, spec: &Spec, faults: &[Fault]) -> StartError {
    let list = faults.iter().map(|fault| fault.text.as_str()).collect::<Vec<_>>().join(", and ");
    // A missing key has no line of its own.
    let first_wrong = faults.iter().find(|fault| !fault.is_missing);
    let is_untouched = spec.recipe.config.is_empty() && spec.settings.plugin.is_none();
    if is_untouched && first_wrong.is_none() {
        return StartError::Unconfigured { toolkit: name.to_owned(), missing: list };
    }
    let path = first_wrong.or(faults.first()).map(|fault| fault.path.join(".")).unwrap_or_default();
    StartError::Settings { key: format!("config.{path}"), message: format!("in `config`, {list}") }
}
