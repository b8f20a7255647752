//! A host, or a view of one. Whatever may wait does so without the GIL.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use toolbay::{Call, Catalog, Error, Host};
use toolbay_system::locks::Mutex;

use crate::build::HostOptions;
use crate::changes::Changes;
use crate::errors::{Process, RequestError, from_host, parse};
use crate::exit::{Visit, without_gil};
use crate::mailbox::Inbox;
use crate::result::CallResult;
use crate::signal::block_on;
use crate::task::{Options, Task};
use crate::{describe, json, logs};

#[pyclass(frozen, module = "toolbay._native")]
pub struct NativeHost {
    host: Host,
    /// Shared with its views.
    is_closed: Arc<AtomicBool>,
    process: Process,
    /// The last catalog that Python asked for, and what Python made of it.
    described: Mutex<Option<(Arc<Catalog>, Py<PyAny>)>>,
}

/// The keywords of `Host.view`.
#[derive(Deserialize)]
struct ViewOptions {
    user: Option<String>,
    conversation: Option<String>,
    values: Map<String, Value>,
    include: Option<Vec<String>>,
    exclude: Vec<String>,
}

impl NativeHost {
    fn of(host: Host, is_closed: Arc<AtomicBool>) -> Self {
        Self { host, is_closed, process: Process::current(), described: Mutex::default() }
    }

    #[inline]
    fn host(&self) -> PyResult<&Host> {
        self.process.check()?;
        if self.is_closed.load(Ordering::Relaxed) { Err(from_host(Error::ShutDown)) } else { Ok(&self.host) }
    }

    fn change(&self, py: Python<'_>, change: impl FnOnce(&Host) -> Result<(), Error> + Send) -> PyResult<()> {
        let host = self.host()?;
        let changed = without_gil(py, || change(host));
        logs::flush(py)?;
        changed.map_err(from_host)
    }
}

#[pymethods]
impl NativeHost {
    #[new]
    fn new(py: Python<'_>, host_options: HostOptions, outside_calls: &Inbox) -> PyResult<Self> {
        let builder = host_options.builder(&outside_calls.mailbox)?;
        let built = without_gil(py, || builder.build());
        logs::flush(py)?;
        Ok(Self::of(built.map_err(from_host)?, Arc::default()))
    }

    /// A blocking call with no options, on a host with no callbacks.
    fn call(&self, py: Python<'_>, tool: String, arguments: &Bound<'_, PyAny>) -> PyResult<CallResult> {
        let call = Call::new(tool, json::arguments(arguments)?).prefer_sync();
        let result = block_on(py, pin!(self.host()?.run(call)))?;
        logs::flush(py)?;
        Ok(CallResult(result))
    }

    /// Any other call. `options` is a dict of its keywords.
    fn start(
        &self,
        tool: String,
        arguments: &Bound<'_, PyAny>,
        options: &Bound<'_, PyAny>,
        is_blocking: bool,
    ) -> PyResult<Task> {
        let mut call = Call::new(tool, json::arguments(arguments)?);
        if is_blocking {
            call = call.prefer_sync();
        }
        let options: Options = parse(&json::arguments(options)?)?;
        Task::new(self.host()?.clone(), call, options)
    }

    /// What `read` makes of the catalog's JSON. It runs once for each catalog.
    fn catalog(&self, py: Python<'_>, read: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        let catalog = self.host()?.catalog();
        if let Some((seen, described)) = &*self.described.lock()
            && Arc::ptr_eq(seen, &catalog)
        {
            return Ok(described.clone_ref(py));
        }
        let _visit = Visit::begin(py);
        let described = read.call1((describe::catalog(&self.host, &catalog).to_string(),))?.unbind();
        // Dropping a Python value may run any code, so that is left until the lock is free.
        let outdated = self.described.lock().replace((catalog, described.clone_ref(py)));
        drop(outdated);
        Ok(described)
    }

    fn definitions(&self, dialect: &str) -> PyResult<String> {
        Ok(json!(self.host()?.definitions(describe::dialect(dialect)?)).to_string())
    }

    fn root(&self) -> PathBuf {
        self.host.root().path().to_owned()
    }

    /// The user of a view.
    fn user(&self) -> Option<&str> {
        self.host.view_user()
    }

    fn view(&self, options: &str) -> PyResult<Self> {
        let ViewOptions { user, conversation, values, include, exclude } = parse(options)?;
        let mut view = self.host()?.view().exclude(exclude);
        if let Some(user) = user {
            view = view.user(user);
        }
        if let Some(conversation) = conversation {
            view = view.conversation(conversation);
        }
        if let Some(tools) = include {
            view = view.include(tools);
        }
        for (name, value) in values {
            view = view.value(name, value);
        }
        Ok(Self::of(view.into(), Arc::clone(&self.is_closed)))
    }

    fn emit(&self, name: &str, data: &str) -> PyResult<()> {
        self.host()?.emit(name, parse::<Box<RawValue>>(data)?);
        Ok(())
    }

    fn lost_events(&self, toolkit: &str) -> PyResult<u64> {
        Ok(self.host()?.lost_events(toolkit))
    }

    /// The JSON that one of MCP's requests for resources and prompts gives.
    fn request(&self, py: Python<'_>, method: &str, name: &str, arguments: &str) -> PyResult<String> {
        let host = self.host()?;
        let answered = match method {
            "resources" => block_on(py, pin!(host.resources()))?.map(Value::from),
            "resource_templates" => block_on(py, pin!(host.resource_templates()))?.map(Value::from),
            "prompts" => block_on(py, pin!(host.prompts()))?.map(Value::from),
            "read_resource" => block_on(py, pin!(host.read_resource(name)))?,
            "get_prompt" => block_on(py, pin!(host.get_prompt(name, parse(arguments)?)))?,
            _ => return Err(PyValueError::new_err(format!("there is no request `{method}`"))),
        };
        Ok(answered.map_err(|error| RequestError::new_err(error.to_string()))?.to_string())
    }

    fn reload(&self, py: Python<'_>) -> PyResult<()> {
        self.change(py, Host::reload)
    }

    fn set_enabled(&self, py: Python<'_>, toolkit: &str, enabled: bool) -> PyResult<()> {
        self.change(py, |host| if enabled { host.enable(toolkit) } else { host.disable(toolkit) })
    }

    fn configure(&self, py: Python<'_>, toolkit: &str, config: &str) -> PyResult<()> {
        let values: Map<String, Value> = parse(config)?;
        self.change(py, |host| host.configure(toolkit, move |table| table.config.extend(values.clone())))
    }

    fn settings_schema(&self, py: Python<'_>, toolkit: &str) -> PyResult<String> {
        let host = self.host()?;
        Ok(json!(without_gil(py, || host.settings_schema(toolkit))).to_string())
    }

    fn subscribe(&self) -> PyResult<Changes> {
        Ok(Changes::of(self.host()?))
    }

    /// In a child of `fork` it does nothing, as all that runs is the parent's.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        if self.process.is_current() {
            self.is_closed.store(true, Ordering::Relaxed);
            without_gil(py, || self.host.shutdown());
            logs::flush(py)?;
        }
        Ok(())
    }
}

impl Drop for NativeHost {
    fn drop(&mut self) {
        if !self.process.is_current() {
            std::mem::forget(self.host.clone());
        }
    }
}
