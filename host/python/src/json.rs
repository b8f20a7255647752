//! A call's arguments as JSON text. `json.dumps` alone would take longer than all the rest of a call.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};
use serde::ser::{Error, Serialize, SerializeMap, Serializer};

use crate::exit::Visit;

/// Also ends a list that holds itself.
const DEEPEST: usize = 32;

/// Text is taken to be JSON already.
pub fn arguments(given: &Bound<'_, PyAny>) -> PyResult<String> {
    if given.is_none() {
        return Ok("{}".to_owned());
    }
    if given.is_exact_instance_of::<PyDict>()
        && let Ok(json) = serde_json::to_string(&Plain { value: given, depth: 0 })
    {
        return Ok(json);
    }
    let _visit = Visit::begin(given.py());
    given.py().import("toolbay._json")?.call_method1("arguments", (given,))?.extract()
}

/// Writes the built-in types that JSON has, and fails on all else.
struct Plain<'a, 'py> {
    value: &'a Bound<'py, PyAny>,
    depth: usize,
}

impl Serialize for Plain<'_, '_> {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        let Self { value, depth } = *self;
        let not_plain = || S::Error::custom("not plain");
        if let Ok(text) = value.cast_exact::<PyString>() {
            json.serialize_str(text.to_str().map_err(|_| not_plain())?)
        } else if value.is_exact_instance_of::<PyInt>() {
            json.serialize_i64(value.extract().map_err(|_| not_plain())?)
        } else if let Ok(flag) = value.cast_exact::<PyBool>() {
            json.serialize_bool(flag.is_true())
        } else if let Ok(number) = value.cast_exact::<PyFloat>()
            && number.value().is_finite()
        {
            json.serialize_f64(number.value())
        } else if value.is_none() {
            json.serialize_none()
        } else if depth == DEEPEST {
            Err(not_plain())
        } else if let Ok(list) = value.cast_exact::<PyList>() {
            let items: Vec<_> = list.iter().collect();
            json.collect_seq(items.iter().map(|value| Plain { value, depth: depth + 1 }))
        } else if let Ok(dict) = value.cast_exact::<PyDict>() {
            let mut object = json.serialize_map(None)?;
            for (key, value) in dict {
                let key = key.cast_exact::<PyString>().ok().and_then(|key| key.to_str().ok()).ok_or_else(not_plain)?;
                object.serialize_entry(key, &Plain { value: &value, depth: depth + 1 })?;
            }
            object.end()
        } else {
            Err(not_plain())
        }
    }
}

/// The Python value of some JSON.
pub fn to_python<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    let _visit = Visit::begin(py);
    py.import("json")?.call_method1("loads", (serde_json::json!(value).to_string(),))
}
