//! One of the app's services, as a function from JSON to JSON.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::model::{CallScope, Tool};

/// Who calls a service. The host says so, and the plugin can set none of it.
#[derive(Clone)]
pub struct Caller {
    pub(super) toolkit: Arc<str>,
    pub(crate) call: Option<Arc<CallScope>>,
}

impl Caller {
    /// The toolkit's name.
    pub fn toolkit(&self) -> &str {
        &self.toolkit
    }

    /// The tool that is running; `None` in a constructor, a listener, a resource or background work.
    pub fn tool(&self) -> Option<&Tool> {
        self.call.as_ref()?.tool.as_deref()
    }

    /// The person for whom the toolkit is working. `None` outside a call, and a toolkit can always leave its
    /// call out, so give that case the fewest rights.
    pub fn user(&self) -> Option<&str> {
        self.call.as_ref()?.context.user.as_deref()
    }

    /// The conversation that the call belongs to.
    pub fn conversation(&self) -> Option<&str> {
        self.call.as_ref()?.context.conversation.as_deref()
    }

    /// All the values that the app gave the call.
    pub fn values(&self) -> Option<&Map<String, Value>> {
        Some(&self.call.as_ref()?.context.values)
    }

    /// A value that the app gave the call.
    pub fn value(&self, name: &str) -> Option<&Value> {
        self.call.as_ref()?.context.values.get(name)
    }
}

impl std::fmt::Debug for Caller {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Caller").field("toolkit", &self.toolkit).field("user", &self.user()).finish_non_exhaustive()
    }
}

/// The JSON of a service's output, or the text of its error.
pub(super) type Output = Result<Vec<u8>, String>;

pub(crate) type AppFunctions = BTreeMap<String, AppFunction>;

type Function<T> = Arc<dyn Fn(Caller, &[u8]) -> T + Send + Sync>;

#[derive(Clone)]
pub(crate) enum AppFunction {
    Async(Function<BoxFuture<'static, Output>>),
    Blocking(Function<Output>),
}

impl AppFunction {
    pub(crate) fn from_async<I, O, E, F>(name: &str, service: impl Fn(Caller, I) -> F + Send + Sync + 'static) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        E: Display,
        F: Future<Output = Result<O, E>> + Send + 'static,
    {
        let name = name.to_owned();
        Self::Async(Arc::new(move |caller, json| {
            let started = read_input(&name, json).map(|input| service(caller, input));
            Box::pin(async move { write_output(started?.await) })
        }))
    }

    pub(crate) fn from_blocking<I: DeserializeOwned, O: Serialize, E: Display>(
        name: &str,
        service: impl Fn(Caller, I) -> Result<O, E> + Send + Sync + 'static,
    ) -> Self {
        let name = name.to_owned();
        Self::Blocking(Arc::new(move |caller, json| write_output(service(caller, read_input(&name, json)?))))
    }
}

fn read_input<I: DeserializeOwned>(service: &str, json: &[u8]) -> Result<I, String> {
    serde_json::from_slice(json).map_err(|error| format!("the service `{service}` takes other input: {error}"))
}

fn write_output(output: Result<impl Serialize, impl Display>) -> Output {
    // The alternate form prints an anyhow error with its causes.
    let output = output.map_err(|error| format!("{error:#}"))?;
    serde_json::to_vec(&output).map_err(|error| format!("the service's output is not JSON: {error}"))
}
