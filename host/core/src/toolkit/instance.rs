//! A plugin, started with its own settings.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use serde_json::Value;
use toolbay_abi::host::OwnedAnswer;
use toolbay_abi::message::Setup;
use toolbay_root::log::ToolkitLog;
use toolbay_root::login::Login;
use toolbay_root::{Root, Secrets};
use toolbay_schema::{Checker, Fault, Repair};
use toolbay_system::locks::Mutex;

use super::definitions::Definitions;
use super::{Spec, StartError, StartOptions};
use crate::model::Mishap;
use crate::runner::{AliveGuard, Factory, Outcome, RunError, Runner};
use crate::service::{self, HostServices, Services, ToolkitGrants};

/// Between two readings of a toolkit's definitions, so that one which keeps announcing changes costs little.
const READING_PAUSE: Duration = Duration::from_millis(50);
const READ_WITHIN: Duration = Duration::from_secs(60);

/// Tells the registry to look at its toolkits again.
pub(crate) type OnChange = Arc<dyn Fn() + Send + Sync>;

/// Whoever holds it keeps it running.
pub(crate) struct Instance {
    pub(crate) runner: Arc<dyn Runner>,
    pub(crate) services: Arc<Services>,
    pub(crate) start_options: StartOptions,
    /// Of the last call that failed.
    pub(crate) last_error: Mutex<Option<Mishap>>,
    pub(crate) log: ToolkitLog,
    name: String,
    /// What it defined when it started.
    first_definitions: Arc<Definitions>,
    definitions: Mutex<Arc<Definitions>>,
    settings_schema: Option<Value>,
}

impl Instance {
    /// As they were last read.
    pub(super) fn definitions(&self) -> Arc<Definitions> {
        Arc::clone(&self.definitions.lock())
    }

    /// The own names of the tools in `definitions` that it did not have when it started.
    pub(super) fn added_tools<'a>(&self, definitions: &'a Definitions) -> HashSet<&'a str> {
        let mut added = HashSet::new();
        if definitions.version != self.first_definitions.version {
            added.extend(definitions.tools.iter().map(|tool| tool.definition.name.as_str()));
            for tool in &self.first_definitions.tools {
                added.remove(tool.definition.name.as_str());
            }
        }
        added
    }

    fn read_definitions_again(&self) -> Result<(), StartError> {
        let (sender, answered) = mpsc::channel();
        let on_outcome = Box::new(move |outcome: Outcome<'_>| drop(sender.send(outcome.map(OwnedAnswer::new))));
        Arc::clone(&self.runner).definitions_again(on_outcome);
        let Ok(Ok(answer)) = answered.recv_timeout(READ_WITHIN) else { return Err(RunError::NoDefinitions.into()) };
        let mut definitions = Definitions::parse(answer.get().result().map_err(RunError::Reported)?)?;
        definitions.features.dynamic = true;
        *self.definitions.lock() = Arc::new(definitions);
        Ok(())
    }

    /// If `spec` is for this very build, and its `config` is not valid, the error that a start would end in.
    pub(crate) fn would_refuse(&self, name: &str, spec: &Spec) -> Option<StartError> {
        if !self.start_options.plugin.is_same_build(&spec.start_options.plugin) {
            return None;
        }
        check_config(name, spec, self.settings_schema.as_ref()).err()
    }
}

/// A plugin that is loaded and whose settings are valid. Nothing of a toolkit exists yet.
pub(crate) struct Prepared {
    name: String,
    start_options: StartOptions,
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
        let mut config = check_config(name, spec, schema.as_ref())?;
        if let (Some(script), Some(file)) = (spec.start_options.plugin.script(), spec.start_options.plugin.file()) {
            config = super::script::config_for_mcp(script, file.copy.folder(), config)?;
        }
        Ok(Self {
            name: name.to_owned(),
            start_options: spec.start_options.clone(),
            factory,
            settings_schema: schema,
            config,
        })
    }

    pub(crate) fn start(
        self,
        root: &Root,
        state_dir: Option<PathBuf>,
        log: ToolkitLog,
        host: &HostServices,
        on_change: &OnChange,
        guard: AliveGuard,
    ) -> Result<Arc<Instance>, StartError> {
        let Self { name, start_options, factory, settings_schema, config } = self;
        let paths = start_options.paths.path_rules(root.path());
        let grants = ToolkitGrants {
            root: root.path(),
            paths: &paths,
            sandbox: start_options.grants.as_ref(),
            host: &start_options.host_grants,
            place: start_options.place_for_grants(&name),
            login: login_of(root, &name, &start_options, &config),
        };
        let services = Arc::new(host.for_toolkit(&name, grants, &log)?);
        let mut setup = Setup::default();
        setup.root = root.path().to_owned();
        setup.data_dir = start_options.plugin.file().map(|file| file.copy.folder().to_owned());
        setup.instance.clone_from(&name);
        setup.services.clone_from(&services.on_offer);
        setup.state_dir = state_dir;
        setup.holds_changes = start_options.holds_changes;
        (setup.paths, setup.judges_paths) = (paths, true);
        setup.config = config;
        setup.log_level = service::log_level();
        let setup = serde_json::to_vec(&setup).map_err(StartError::UnsendableSetup)?;

        let runner = factory.create(&setup, Arc::clone(&services) as _, guard)?;
        let first_definitions = Arc::new(Definitions::parse(&runner.definitions()?)?);
        let definitions = Mutex::new(Arc::clone(&first_definitions));
        let instance = Arc::new(Instance {
            runner,
            services,
            start_options,
            last_error: Mutex::default(),
            log,
            name,
            first_definitions,
            definitions,
            settings_schema,
        });
        let reader = DefinitionsReader {
            instance: Arc::downgrade(&instance),
            secrets: host.secrets.clone(),
            on_change: Arc::clone(on_change),
        };
        let executor = host.executor.clone();
        instance.services.definitions_changed.connect(move || {
            let reader = reader.clone();
            executor.spawn_blocking(move || reader.run());
        });
        Ok(instance)
    }
}

/// Reads an instance's definitions after each change that it announces.
#[derive(Clone)]
struct DefinitionsReader {
    instance: Weak<Instance>,
    secrets: Secrets,
    on_change: OnChange,
}

impl DefinitionsReader {
    fn run(self) {
        while let Some(instance) =
            self.instance.upgrade().filter(|instance| instance.services.definitions_changed.take())
        {
            match instance.read_definitions_again() {
                Ok(()) => (self.on_change)(),
                Err(error) => {
                    let cause = self.secrets.hidden(error.to_string()).replace(char::is_control, " ");
                    tracing::warn!(
                        root = instance.log.root,
                        toolkit = instance.name,
                        "its tools stay as they were: {cause}"
                    );
                }
            }
            drop(instance);
            std::thread::sleep(READING_PAUSE);
        }
    }
}

fn check_config(name: &str, spec: &Spec, schema: Option<&Value>) -> Result<Value, StartError> {
    let config = Value::Object(spec.start_options.config.clone());
    let Some(schema) = schema else { return Ok(config) };
    let checker = Checker::new(schema.clone()).map_err(StartError::SettingsSchema)?;
    // Repair lets "${PORT}", which is always text, stand for a number.
    checker.check(config, Repair::All).map_err(|faults| invalid_config(name, spec, &faults))
}

fn invalid_config(name: &str, spec: &Spec, faults: &[Fault]) -> StartError {
    let list = faults.iter().map(|fault| fault.text.as_str()).collect::<Vec<_>>().join(", and ");
    // A missing key has no line of its own.
    let first_wrong = faults.iter().find(|fault| !fault.is_missing);
    let is_untouched = spec.start_options.config.is_empty() && spec.settings.plugin.is_none();
    if is_untouched && first_wrong.is_none() {
        return StartError::Unconfigured { toolkit: name.to_owned(), missing: list };
    }
    let path = first_wrong.or(faults.first()).map(|fault| fault.path.join(".")).unwrap_or_default();
    StartError::Settings { key: format!("config.{path}"), message: format!("in `config`, {list}") }
}

/// Only a mounted server has one.
fn login_of(root: &Root, name: &str, start_options: &StartOptions, config: &serde_json::Value) -> Option<Login> {
    if start_options.plugin.name() != "mcp" {
        return None;
    }
    let url = config.get("url")?.as_str()?.parse().ok()?;
    Login::of(root, name, url).ok()
}
