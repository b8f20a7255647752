//! Makes a host from the arguments of `toolbay.Host`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::{Map, Value};
use toolbay::{Host, HostBuilder, Isolation, Permissions};

use crate::callbacks::{self, PythonHook};
use crate::errors::parse;
use crate::mailbox::Mailbox;

/// A `toolbay._options.HostOptions`.
#[derive(Clone, FromPyObject)]
pub struct HostOptions {
    pub root: Option<PathBuf>,
    trust: bool,
    plugins: Vec<PathBuf>,
    first_party: Vec<String>,
    pub(crate) worker: PathBuf,
    isolation: Option<String>,
    /// JSON.
    max_permissions: String,
    idle_timeout: Option<f64>,
    /// JSON: the settings of each toolkit.
    config: String,
    audit: Option<PathBuf>,
    watch: bool,
    hooks: usize,
    services: Vec<String>,
}

pub fn isolation(name: &str) -> PyResult<Isolation> {
    let modes = [Isolation::None, Isolation::Process, Isolation::Sandbox];
    let unknown =
        || PyValueError::new_err(format!("there is no isolation `{name}`; there are none, process and sandbox"));
    modes.into_iter().find(|mode| mode.to_string() == name).ok_or_else(unknown)
}

/// A manifest may have keys that only a later Toolbay knows. Here, one is a mistake.
fn ceiling(json: &str) -> PyResult<Option<Permissions>> {
    let known: Vec<&str> = Permissions::default().slots().iter().map(|(key, _)| *key).collect();
    let given: Option<Map<String, Value>> = parse(json)?;
    if let Some(key) = given.iter().flat_map(Map::keys).find(|key| !known.contains(&key.as_str())) {
        return Err(PyValueError::new_err(format!("`max_permissions` has no `{key}`; it has {}", known.join(", "))));
    }
    parse(json)
}

impl HostOptions {
    /// Returns a function that makes builders, each without a root, a watcher or an audit file.
    pub fn builders(&self, outside_calls: &Arc<Mailbox>) -> PyResult<impl Fn() -> HostBuilder + Send + Sync + use<>> {
        let mode = self.isolation.as_deref().map(isolation).transpose()?;
        let config: BTreeMap<String, Map<String, Value>> = parse(&self.config)?;
        let most = ceiling(&self.max_permissions)?;
        let idle_timeout = self.idle_timeout.map(std::time::Duration::try_from_secs_f64).transpose().ok();
        let idle_timeout = idle_timeout.filter(|time| time.is_none_or(|time| !time.is_zero()));
        let idle_timeout =
            idle_timeout.ok_or_else(|| PyValueError::new_err("`idle_timeout` takes seconds above zero"))?;
        let host_options = self.clone();
        let outside_calls = Arc::clone(outside_calls);
        Ok(move || {
            let mut builder = Host::builder().worker_program(&host_options.worker);
            for folder in &host_options.plugins {
                builder = builder.plugins(folder);
            }
            builder = toolbay::internal::confine(builder.trust(host_options.trust), &host_options.first_party, mode);
            if let Some(most) = &most {
                builder = builder.max_permissions(most.clone());
            }
            builder = builder.defaults(move |defaults| defaults.idle_timeout = idle_timeout.or(defaults.idle_timeout));
            for (toolkit, values) in config.clone() {
                builder = builder.configure(&toolkit, move |table| table.config.extend(values.clone()));
            }
            for index in 0..host_options.hooks {
                builder = builder.hook(PythonHook(index));
            }
            for name in &host_options.services {
                let own_name = name.clone();
                let outside_calls = Arc::clone(&outside_calls);
                builder = builder.service(name, move |caller, input| {
                    callbacks::service(own_name.clone(), caller, input, Arc::clone(&outside_calls))
                });
            }
            builder
        })
    }

    pub fn builder(&self, outside_calls: &Arc<Mailbox>) -> PyResult<HostBuilder> {
        let mut builder = self.builders(outside_calls)?().watch(self.watch);
        if let Some(root) = &self.root {
            builder = builder.root(root);
        }
        if let Some(file) = &self.audit {
            builder = builder.audit(file);
        }
        Ok(builder)
    }
}
