//! Installs, updates and removes the plugins of a root.

use std::sync::Arc;

use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::json;
use toolbay::Root;
use toolbay_store::{Error, Options, Store};
use toolbay_system::locks::Mutex;
use toolbay_system::with_causes;

use crate::build::{HostOptions, isolation};
use crate::errors::{InstallError, from_host, parse};
use crate::exit::{Visit, without_gil};
use crate::logs;
use crate::mailbox::Inbox;

/// Good for one operation.
#[pyclass(frozen, module = "toolbay._native")]
pub struct Installer {
    store: Store,
    root: Root,
    /// What the callback raised, which counts as a no.
    raised: Arc<Mutex<Option<PyErr>>>,
}

#[derive(Deserialize)]
struct Keywords {
    signer: Option<String>,
    sha256: Option<String>,
    isolation: Option<String>,
    settings: Vec<(String, String)>,
    unset: Vec<String>,
}

fn options(json: &str) -> PyResult<Options> {
    let given: Keywords = parse(json)?;
    let mut options = Options::default();
    options.signer = given.signer;
    options.sha256 = given.sha256;
    options.isolation = given.isolation.as_deref().map(isolation).transpose()?;
    options.set = given.settings;
    options.unset = given.unset;
    Ok(options)
}

fn as_keyword(settings: &[(&str, Option<&str>)]) -> String {
    let pair = |(key, value): &(&str, Option<&str>)| match value {
        Some(value) => format!("{key:?}: {value:?}"),
        None => format!("{key:?}: None"),
    };
    let pairs: Vec<_> = settings.iter().map(pair).collect();
    format!("settings={{{}}}", pairs.join(", "))
}

impl Installer {
    fn run<T: Send>(&self, py: Python<'_>, operation: impl FnOnce(&Store) -> Result<T, Error> + Send) -> PyResult<T> {
        let done = without_gil(py, || operation(&self.store));
        logs::flush(py)?;
        if let Some(raised) = self.raised.lock().take() {
            return Err(raised);
        }
        done.map_err(|error| match error {
            Error::Host(error) => from_host(error),
            other => InstallError::new_err(with_causes(&other)),
        })
    }
}

#[pymethods]
impl Installer {
    /// `approve` gets the text of each question, whether it is routine, and its plugin as JSON. It runs on the caller's thread.
    #[new]
    fn new(host_options: HostOptions, outside_calls: &Inbox, approve: Py<PyAny>) -> PyResult<Self> {
        let no_root =
            || InstallError::new_err("plugins are installed in a root; make the host with one, as in Host(\".\")");
        let root = Root::at(host_options.root.as_ref().ok_or_else(no_root)?).map_err(from_host)?;
        let raised = Arc::new(Mutex::new(None));
        let keep = Arc::clone(&raised);
        let program = host_options.worker.clone();
        let store = Store::new(root.clone(), host_options.builders(&outside_calls.mailbox)?)
            .bundled_with(&program)
            .spell_settings(as_keyword)
            .on_notice(|notice| tracing::warn!("{notice}"))
            .on_question(move |question| {
                let _visit = Visit::begin_detached();
                let agreed = Python::attach(|py| {
                    approve
                        .call1(
                            py,
                            (
                                question.to_string(),
                                question.is_routine(),
                                question.plugin().map(|it| json!(it).to_string()),
                            ),
                        )?
                        .is_truthy(py)
                });
                agreed.map_err(|error| *keep.lock() = Some(error)).unwrap_or(false)
            });
        Ok(Self { store, root, raised })
    }

    /// Returns the plugin's name.
    fn install(&self, py: Python<'_>, source: &str, keywords: &str) -> PyResult<String> {
        let options = options(keywords)?;
        Ok(self.run(py, |store| store.install(source, &options))?.name)
    }

    /// False if it was up to date.
    fn update(&self, py: Python<'_>, name: &str, source: Option<&str>, keywords: &str) -> PyResult<bool> {
        let options = options(keywords)?;
        Ok(self.run(py, |store| store.update(name, source, &options))?.is_some())
    }

    /// Returns the version.
    fn rollback(&self, py: Python<'_>, name: &str, keywords: &str) -> PyResult<String> {
        let options = options(keywords)?;
        Ok(self.run(py, |store| store.rollback_with(name, &options))?.version)
    }

    fn configure(&self, py: Python<'_>, toolkit: &str, keywords: &str) -> PyResult<()> {
        let options = options(keywords)?;
        self.run(py, |store| store.configure(toolkit, &options))
    }

    fn allow(&self, py: Python<'_>, toolkit: &str, grants: &str, remove: bool) -> PyResult<()> {
        let grants = parse(grants)?;
        self.run(
            py,
            |store| if remove { store.disallow(toolkit, &grants) } else { store.allow(toolkit, &grants).map(drop) },
        )
    }

    fn inspect(&self, py: Python<'_>, source: &str) -> PyResult<String> {
        Ok(json!(self.run(py, |store| store.inspect(source))?).to_string())
    }

    fn search(&self, py: Python<'_>, words: Vec<String>) -> PyResult<String> {
        Ok(json!(self.run(py, |store| store.search(&words))?).to_string())
    }

    fn log(&self, toolkit: Option<&str>) -> String {
        json!(toolbay_root::log::read_log(&self.root, toolkit)).to_string()
    }

    fn remove(&self, py: Python<'_>, name: &str, purge: bool) -> PyResult<()> {
        self.run(py, |store| if purge { store.purge(name) } else { store.remove(name) })
    }
}
