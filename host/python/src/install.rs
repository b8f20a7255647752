//! Installs, updates and removes the plugins of a root.

use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use serde::Deserialize;
use toolbay::Root;
use toolbay_store::{Error, Options, Store};
use toolbay_system::with_causes;

use crate::build::{Recipe, isolation};
use crate::errors::{InstallError, from_host, parse};
use crate::exit::{Visit, without_gil};
use crate::logs;
use crate::mailbox::Inbox;

/// Good for one operation.
#[pyclass(frozen, module = "toolbay._native")]
pub struct Installer {
    store: Store,
    /// What the callback raised, which counts as a no.
    raised: Arc<Mutex<Option<PyErr>>>,
}

#[derive(Deserialize)]
struct Keywords {
    signer: Option<String>,
    sha256: Option<String>,
    isolation: Option<String>,
    settings: Vec<(String, String)>,
}

fn options(json: &str) -> PyResult<Options> {
    let given: Keywords = parse(json)?;
    let mut options = Options::default();
    options.signer = given.signer;
    options.sha256 = given.sha256;
    options.isolation = given.isolation.as_deref().map(isolation).transpose()?;
    options.set = given.settings;
    Ok(options)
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
    /// `approve` gets the text of each question, and whether it is routine. It runs on the caller's thread.
    #[new]
    fn new(recipe: Recipe, outside_calls: &Inbox, approve: Py<PyAny>) -> PyResult<Self> {
        let no_root =
            || InstallError::new_err("plugins are installed in a root; make the host with one, as in Host(\".\")");
        let root = Root::at(recipe.root.as_ref().ok_or_else(no_root)?).map_err(from_host)?;
        let raised = Arc::new(Mutex::new(None));
        let keep = Arc::clone(&raised);
        let program = recipe.worker.clone();
        let store = Store::new(root, recipe.builders(&outside_calls.0)?)
            .bundled_with(&program)
            .on_notice(|notice| tracing::warn!("{notice}"))
            .on_question(move |question| {
                let _visit = Visit::begin_detached();
                let agreed = Python::attach(|py| {
                    approve.call1(py, (question.to_string(), question.is_routine()))?.is_truthy(py)
                });
                agreed.map_err(|error| *keep.lock() = Some(error)).unwrap_or(false)
            });
        Ok(Self { store, raised })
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

    fn remove(&self, py: Python<'_>, name: &str, purge: bool) -> PyResult<()> {
        self.run(py, |store| if purge { store.purge(name) } else { store.remove(name) })
    }
}
