//! `toolbay.Result`.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::json;
use toolbay::{Failure, Pending, ToolResult};

use crate::errors::parse;
use crate::exit::Visit;
use crate::json::to_python;

/// How a call ended. A failure is a result too, with text that is written for a model.
///
/// Make one for a hook to return, or for an external tool.
#[pyclass(frozen, eq, name = "Result", module = "toolbay")]
#[derive(Clone, PartialEq)]
pub struct CallResult(pub toolbay::CallResult);

#[pymethods]
impl CallResult {
    #[new]
    #[pyo3(signature = (text, *, is_error = false, structured = None))]
    fn new(py: Python<'_>, text: String, is_error: bool, structured: Option<Bound<'_, PyAny>>) -> PyResult<Self> {
        let mut result = if is_error { ToolResult::error(text) } else { ToolResult::text(text) };
        if let Some(value) = structured {
            let _visit = Visit::begin(py);
            let json: String = py.import("toolbay._json")?.call_method1("dumps", (value,))?.extract()?;
            result.structured_content = Some(parse(&json)?);
        }
        Ok(Self(result.into()))
    }

    /// What a hook returns to stop a call.
    #[staticmethod]
    fn refused(reason: String) -> Self {
        Self(toolbay::CallResult::refused(reason))
    }

    /// This call, with the app's own result in place of the host's.
    fn completed(&self, result: &Self) -> Self {
        Self(self.0.clone().completed(result.0.clone().into_result()))
    }

    /// All its blocks as text. An image or a sound appears as a short note.
    #[getter]
    fn text(&self) -> String {
        self.0.to_text()
    }

    /// Whether the call failed, for whatever reason.
    #[getter]
    fn is_error(&self) -> bool {
        self.0.is_error
    }

    /// Which kind of failure it is; `None` for a success.
    #[getter]
    fn failure(&self) -> Option<&'static str> {
        self.0.failure().map(Failure::name)
    }

    /// The answer as JSON, if the tool gave that.
    #[getter]
    fn structured<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.0.structured_content)
    }

    /// Its blocks, in MCP's form.
    #[getter]
    fn content<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.0.content)
    }

    /// Whether a block is an image, a sound or a binary file.
    #[getter]
    fn has_media(&self) -> bool {
        self.0.content.iter().any(|content| match content {
            toolbay::Content::Resource { resource, .. } => resource.blob.is_some(),
            other => matches!(other, toolbay::Content::Image { .. } | toolbay::Content::Audio { .. }),
        })
    }

    /// Values for the app, which the model is not to see.
    #[getter]
    fn artifacts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        if self.0.artifacts.is_empty() { Ok(PyDict::new(py).into_any()) } else { to_python(py, &self.0.artifacts) }
    }

    /// What the call waits for, if the tool did not run because the app must act first.
    #[getter]
    fn pending<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let fields = match self.0.pending() {
            Some(Pending::Confirmation { arguments, .. }) => json!(["confirmation", arguments, null]),
            Some(Pending::Input { arguments, schema, .. }) => json!(["input", arguments, schema]),
            Some(Pending::External { arguments, .. }) => json!(["external", arguments, null]),
            _ => return Ok(None),
        };
        let fields = to_python(py, &fields)?;
        let _visit = Visit::begin(py);
        let pending = py.import("toolbay._types")?.getattr("Pending")?;
        pending.call1((fields.get_item(0)?, fields.get_item(1)?, fields.get_item(2)?)).map(Some)
    }

    /// Whether this is a success that should end an agent's run.
    #[getter]
    fn return_direct(&self) -> bool {
        self.0.return_direct()
    }

    /// Whether it came from the cache.
    #[getter]
    fn is_cached(&self) -> bool {
        self.0.is_cached()
    }

    /// Whether `max_output` cut its text.
    #[getter]
    fn is_cut(&self) -> bool {
        self.0.is_cut()
    }

    /// The name that was called.
    #[getter]
    fn tool(&self) -> &str {
        self.0.tool()
    }

    /// The id that the call was given.
    #[getter]
    fn id(&self) -> Option<&str> {
        self.0.id()
    }

    fn __str__(&self) -> String {
        self.text()
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let text = self.text().into_pyobject(py)?.repr()?;
        Ok(match self.failure() {
            Some(failure) => format!("Result({text}, failure='{failure}')"),
            None => format!("Result({text})"),
        })
    }
}
