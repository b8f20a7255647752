//! The JSON that host and plugin exchange besides arguments and results: a toolkit's set-up, a call's
//! context, and the named messages in each direction. Both sides ignore fields that they do not know.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The name of the [`Log`] message.
pub const LOG: &str = "log";
/// The name of the [`Progress`] message.
pub const PROGRESS: &str = "progress";
/// The name of the [`HttpRequest`] message.
pub const HTTP: &str = "http";
/// The name of an [`HttpRequest`] whose response is read piece by piece.
pub const HTTP_OPEN: &str = "http.open";
/// The name of the [`HttpStream`] message that asks for the next bytes. None come at the end.
pub const HTTP_READ: &str = "http.read";
/// The name of the [`HttpStream`] message that drops a response.
pub const HTTP_CLOSE: &str = "http.close";
/// The name of the [`Ask`] message.
pub const ASK: &str = "ask";
/// Fails for a hidden path, which is the message's JSON.
pub const PATH_READ: &str = "path.read";
/// The name of the [`CallTool`] message.
pub const CALL: &str = "call";
/// How the name of a [`CallService`] message begins. The service's name follows.
pub const APP: &str = "app.";
/// Has the host read the toolkit's definitions again.
pub const DEFINITIONS_CHANGED: &str = "definitions.changed";
/// The name of the [`ResourceUpdated`] message.
pub const RESOURCES_UPDATED: &str = "resources.updated";

/// The name of the [`Event`] message, which goes to a plugin.
pub const EVENT: &str = "event";
/// MCP's `resources/list`, for a plugin.
pub const RESOURCES_LIST: &str = "resources.list";
/// MCP's `resources/templates/list`, for a plugin.
pub const RESOURCE_TEMPLATES_LIST: &str = "resources.templates.list";
/// MCP's `resources/read`, for a plugin. An answer with no `contents` means that it has no such resource.
pub const RESOURCES_READ: &str = "resources.read";
/// MCP's `prompts/list`, for a plugin.
pub const PROMPTS_LIST: &str = "prompts.list";
/// MCP's `prompts/get`, for a plugin.
pub const PROMPTS_GET: &str = "prompts.get";
/// MCP's `completion/complete`, for a plugin.
pub const COMPLETE: &str = "completion.complete";
/// In the `_meta` of those six, the handle under which the request can be cancelled and can send messages.
pub const META_CALL: &str = "toolbay/call";
/// In the `_meta` of those six, the request's [`CallContext`].
pub const META_CONTEXT: &str = "toolbay/context";

/// What `create_tools` is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Setup {
    /// The folder that tools work in.
    pub root: PathBuf,
    /// The folder that holds the plugin's library and the data that came with it. Only for reading.
    pub data_dir: Option<PathBuf>,
    /// The toolkit's name.
    pub instance: String,
    /// The toolkit's own settings, an object.
    pub config: Value,
    /// The most detailed level that the host logs.
    pub log_level: Level,
    /// The names of the services that the app offers.
    pub services: Vec<String>,
    /// A private folder that outlives updates, if the toolkit has the permission `state`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_dir: Option<PathBuf>,
    /// The host holds back a tool whose definition has changed, until the user accepts that.
    #[serde(skip_serializing_if = "crate::is_false")]
    pub holds_changes: bool,
    /// What the user has said of single paths.
    #[serde(skip_serializing_if = "PathRules::is_empty")]
    pub paths: PathRules,
    /// Whether the host answers [`PATH_READ`].
    #[serde(default, rename = "judgesPaths", skip_serializing_if = "crate::is_false")]
    pub judges_paths: bool,
}

/// What lifts the rules for guarded and hidden names, and what adds to them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PathRules {
    /// The real paths that are granted for reading.
    pub read: Vec<PathBuf>,
    /// Those that are granted for writing too.
    pub write: Vec<PathBuf>,
    /// Globs of what may not be changed. Each is absolute, or else a name at any depth.
    pub protect: Vec<String>,
    /// Globs of what may not be read either.
    pub hide: Vec<String>,
}

impl PathRules {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Who makes a call, and under which limits. The model cannot set any of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallContext {
    /// The caller's name for this call, such as a provider's tool call id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// The person on whose behalf it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The conversation that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
    /// Tells apart callers of one user who must not see each other's logs and questions, such as two MCP sessions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// Values that the app supplies.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub values: Map<String, Value>,
    /// How long the host waits for the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
}

impl CallContext {
    /// Whether it is the default. Comparing with that takes several times as long.
    #[doc(hidden)]
    #[inline]
    pub fn is_empty(&self) -> bool {
        let Self { call_id: None, user: None, conversation: None, client: None, values, timeout_ms: None } = self
        else {
            return false;
        };
        values.is_empty()
    }
}

/// How much a log event matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Level {
    /// Something failed.
    Error,
    /// Something may be wrong.
    Warn,
    /// Normal operation.
    #[default]
    Info,
    /// Detail for finding a fault.
    Debug,
    /// Every step; also stands for a level that this version does not know.
    #[serde(other)]
    Trace,
}

/// A plugin's log event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Log {
    /// How much it matters.
    pub level: Level,
    /// Its text.
    pub message: String,
    /// The handle of the call that it arose in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<u64>,
}

/// How far a call has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Progress {
    /// The call's handle.
    pub call: u64,
    /// How much is done. It grows with each report.
    pub progress: f64,
    /// How much there is in all, if known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<f64>,
    /// What is happening.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// A request for the host's HTTP service. The body travels as the message's bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HttpRequest {
    /// `GET` if empty.
    pub method: String,
    /// An `http` or `https` URL.
    pub url: String,
    /// Names and values. They are not sent on after a redirect to another origin.
    pub headers: Vec<(String, String)>,
    /// For the whole exchange; 30 s if unset.
    pub timeout_ms: Option<u64>,
    /// A base URL that neither the request nor a redirect may leave.
    pub within: Option<String>,
    /// For a toolkit with no sandbox: all that the request and its redirects may reach, written as `net` is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hosts: Option<Vec<String>>,
    /// The handle of the call that it serves. It is dropped if that call is cancelled.
    pub call: Option<u64>,
    /// It is sent even while its toolkit is destroyed, and then has two seconds. Its answer is lost.
    #[serde(skip_serializing_if = "crate::is_false")]
    pub at_stop: bool,
}

/// The answer to an [`HttpRequest`], whatever its status. The body travels as the reply's bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HttpResponse {
    /// The status code.
    pub status: u16,
    /// Lower-case names, and values.
    pub headers: Vec<(String, String)>,
    /// Where it came from, after any redirects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The body as text, if its `charset` or its byte order mark says that its bytes are not that text in UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// After [`HTTP_OPEN`], names the body, which is yet to be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream: Option<u64>,
}

/// Names the body of a response that was opened.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HttpStream {
    /// From the [`HttpResponse`].
    pub stream: u64,
}

/// A question for the person behind a call. The answer is an [`Asked`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ask {
    /// The call's handle.
    pub call: Option<u64>,
    /// The question.
    pub message: String,
    /// The JSON Schema of the answer, an object. Without one, the person only accepts or declines.
    #[serde(default)]
    pub schema: Value,
}

/// What came of an [`Ask`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Asked {
    /// What the person did.
    pub action: Action,
    /// What they filled in, if they accepted. The question's schema accepts it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Value>,
}

/// What a person did with a question.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    /// They answered.
    Accept,
    /// They said no.
    Decline,
    /// They dismissed it; also stands for an action that this version does not know.
    #[default]
    #[serde(other)]
    Cancel,
}

/// A call of another tool, from inside a call. The answer is that tool's result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallTool<A = Value> {
    /// The handle of the call that makes it.
    pub call: Option<u64>,
    /// The tool's name in the catalog, with its prefix.
    pub name: String,
    /// A JSON object.
    pub arguments: Option<A>,
}

impl<A> CallTool<A> {
    /// A call of the tool `name`.
    pub fn new(call: Option<u64>, name: impl Into<String>, arguments: A) -> Self {
        Self { call, name: name.into(), arguments: Some(arguments) }
    }
}

/// A call of one of the app's services. The answer is the service's JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallService<I = Value> {
    /// The handle of the call that it serves, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<u64>,
    /// What the service takes.
    pub input: Option<I>,
}

impl<I> CallService<I> {
    /// A call with `input`.
    pub fn new(call: Option<u64>, input: I) -> Self {
        Self { call, input: Some(input) }
    }
}

/// Says that what a resource holds has changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ResourceUpdated {
    /// The resource's address.
    pub uri: String,
}

/// Something that happened in the app or the host. The next event comes after the answer to this one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event<D = Value> {
    /// Such as `order.paid`.
    pub name: String,
    /// What the app says of it.
    pub data: D,
}

impl<D> Event<D> {
    /// An event of that name.
    pub fn new(name: impl Into<String>, data: D) -> Self {
        Self { name: name.into(), data }
    }
}
