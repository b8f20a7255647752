//! The package's exceptions, which are defined in Python.

use std::sync::atomic::{AtomicUsize, Ordering};

use pyo3::exceptions::PyValueError;
use pyo3::{PyErr, PyResult, import_exception};
use serde::de::DeserializeOwned;
use toolbay_system::with_causes;

import_exception!(toolbay._errors, ClosedError);
import_exception!(toolbay._errors, ForkedError);
import_exception!(toolbay._errors, InstallError);
import_exception!(toolbay._errors, RequestError);
import_exception!(toolbay._errors, SettingsError);
import_exception!(toolbay._errors, ToolkitError);

/// One more in a child of `fork` than in its parent.
static GENERATION: AtomicUsize = AtomicUsize::new(0);

pub fn note_fork() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
}

/// The process in which something was made.
#[derive(Clone, Copy)]
pub struct Process(usize);

impl Process {
    pub fn current() -> Self {
        Self(GENERATION.load(Ordering::Relaxed))
    }

    pub fn is_current(self) -> bool {
        self.0 == Self::current().0
    }

    pub fn check(self) -> PyResult<()> {
        if self.is_current() { Ok(()) } else { Err(from_host(toolbay::Error::Forked)) }
    }
}

pub fn from_host(error: toolbay::Error) -> PyErr {
    let text = with_causes(&error);
    match error {
        toolbay::Error::Forked => ForkedError::new_err(text),
        toolbay::Error::ShutDown => ClosedError::new_err("the host has been closed; make a new one"),
        toolbay::Error::Toolkit { .. } => ToolkitError::new_err(text),
        _ => SettingsError::new_err(text),
    }
}

/// Reads JSON that the Python side has made of what its caller gave.
pub fn parse<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))
}
