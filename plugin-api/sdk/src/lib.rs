//! Write tools for AI agents as a native Toolbay plugin: a crate with `crate-type = ["cdylib"]`.
//!
//! ```
//! use toolbay_plugin::prelude::*;
//!
//! /// Greet someone.
//! ///
//! /// Args:
//! ///     name: Who to greet.
//! #[tool(read_only)]
//! fn greet(name: &str, #[arg(default = 1)] times: usize) -> String {
//!     format!("Hello, {name}! ").repeat(times)
//! }
//!
//! export!(name = "hello", tools = [greet]);
//! # fn main() { assert_eq!(plugin().manifest().name, "hello"); }
//! ```
//!
//! | To define tools | Use |
//! |---|---|
//! | from functions | [`macro@tool`] |
//! | with shared state and settings | [`macro@toolkit`] |
//! | from an object | [`Runnable`] |
//! | at run time | [`Toolkit`], or [`Tool::builder`] |
//! | from another system's definitions | those, and [`bridge`] |
//!
//! | Module | Holds |
//! |---|---|
//! | `tool`, `tools`, `by_hand` | one tool, a set of them, and the traits that become one |
//! | `schema`, `output`, `invalid_arguments` | a Rust type as a schema; a return value, or a refusal, as a result |
//! | `page` | one part of a long text |
//! | `files`, `process` | with those features: replacing a file safely; programs that end together |
//! | `context`, `setup`, `paths`, [`http`] | what a tool and a constructor are given |
//! | `requests` | what a tool asks of its host: services, other tools, a person's answer |
//! | `offers`, `messages`, `uri_template` | listeners, resources and prompts, and the messages that run them |
//! | `export`, `instance`, `tool_source`, `host`, `logs`, `runtime` | the plugin's side of the ABI |
//! | [`testing`] | a host for `cargo test` |
//!
//! If tokio's `signal` or `process` feature is on, each build that has run an async tool keeps two file descriptors
//! open until its process ends. If you reload such a plugin often, run it in a worker.

pub mod bridge;
mod by_hand;
mod context;
mod export;
#[cfg(feature = "files")]
pub mod files;
mod host;
pub mod http;
mod instance;
mod invalid_arguments;
mod logs;
mod messages;
mod offers;
mod output;
mod page;
mod paths;
#[cfg(feature = "process")]
pub mod process;
mod requests;
#[cfg(feature = "async")]
mod runtime;
mod schema;
mod setup;
pub mod testing;
mod tool;
mod tool_source;
mod tools;
mod uri_template;

pub use anyhow::{Error, Result, anyhow, bail, ensure};
pub use by_hand::{Runnable, Toolkit};
pub use context::Context;
pub use output::{IntoToolResult, Json, JsonText};
pub use page::page;
pub use requests::Declined;
#[cfg(feature = "async")]
pub use runtime::runtime;
pub use schema::schema_for;
pub use setup::Setup;
#[cfg(feature = "async")]
pub use tokio;
pub use tool::{Tool, ToolBuilder};
pub use toolbay_abi::{Annotations, Builtin, Content, ToolDefinition, ToolResult};
pub use tools::Tools;
pub use {schemars, serde, serde_json, tracing};

/// Emits `create_tools`, the manifest, and `pub fn plugin() -> Builtin`.
///
/// Write `export!(MyToolkit)` for a [`macro@toolkit`], or `export!(name = "demo", tools = [a, b])`
/// with the options of [`macro@toolkit`] and a list as for [`tools!`].
///
/// While the crate has a feature named `builtin` switched on, no symbol is exported, so that
/// several plugin crates can link into one app, which hands each `plugin()` to its host.
pub use toolbay_macros::export;
/// The doc comment describes the tool, and its `Args:` or `# Arguments` list each argument. The
/// schema comes from the signature; a `&Context` parameter is left out of it. The function may be
/// `async`, and returns anything that is [`IntoToolResult`].
///
/// | Option | Effect |
/// |---|---|
/// | `"name"`, `name = "…"` | the tool's name; a sync and an async function may share one |
/// | `description = "…"`, `title = "…"` | in place of the doc comment; a name for people |
/// | `args_schema = Type` | take the schema from `Type`: the parameters are its fields, or one `Type` |
/// | `infer_schema = false` | take one plain string, named `input` |
/// | `inline` | short and never waits: runs on the caller's thread, with no deadline |
/// | `return_direct` | its result ends an agent's run |
/// | `confirm` | a person must confirm each call |
/// | `external` | the app runs it |
/// | `read_only`, `destructive`, `idempotent`, `open_world` | hints; each also takes `= false` |
/// | `when = \|toolkit\| …` | in a toolkit, offer it only if this is true |
///
/// A parameter takes `#[arg(default, default = VALUE, name = "…", description = "…", min = N,
/// max = N, user)]`, and `#[serde]` and `#[schemars]` attributes. `user` means that the user fills
/// it in, and the model never sees it.
pub use toolbay_macros::tool;
/// Methods marked `#[tool]` become tools that share the value. A block with none takes its tools
/// from the type's [`Toolkit`] impl.
///
/// A host makes the value with `fn new`, or else with `Default`. `new` returns `Self` or a
/// `Result`, and takes any of: the root (`&Path`), a [`&Setup`](Setup), and typed settings in a
/// parameter named `config`. An app can also make the value itself and hand it to its host.
///
/// | Option | Effect |
/// |---|---|
/// | `name`, `version`, `description` | default to the type's name, the crate's version and the doc comment |
/// | `instructions = "…"` or `= \|toolkit\| …` | guidance for the model |
/// | `permissions(read = […], write = […], env = […], net = […], run, sockets)` | what it asks of the system; entries may hold `{config.KEY}` |
/// | `permissions(services = […], tools = […], events = […], state)` | what it asks of the host |
/// | `tools = […]` | more tools, listed as for [`tools!`] |
/// | `tools_from = Self::tools` | a `fn(self: &Arc<Self>) -> Tools` makes its tools, in place of `#[tool]` methods |
/// | `renamed_settings(old = "new")` | a host reads the old key of its `config` as the new one |
/// | `track_changes` | someone else defines its tools, so a host tells the user when one changes |
/// | `dynamic` | its tools [change](Context::definitions_changed), so the settings may name one that it lacks for now |
/// | `worker` | ask for a worker process by default |
/// | `exclusive` | an old instance must stop before a new one starts |
///
/// Other marks make a method something else than a tool. It may be `async`, and take a `&Context`.
///
/// | Mark | The method |
/// |---|---|
/// | `#[on("order.paid")]` | hears that event, and takes its data as one parameter; `*` stands for any text |
/// | `#[resource("notes://{id}", mime_type = "…")]` | reads that resource; each `{name}` is a parameter |
/// | `#[prompt]` | writes a prompt from its parameters |
///
/// A resource or a prompt also takes `name`, `title`, `description`, `when`, and
/// `complete(PARAMETER = Self::method)`, where the method is a `fn(&self, &Context, &str) -> Vec<String>`.
pub use toolbay_macros::toolkit;
/// `tools![add, notes::search, Tool::runnable(Weather)]` makes a [`Tools`]. Name a function from
/// another module by its path.
pub use toolbay_macros::tools;

/// What nearly every plugin uses. Deriving `Deserialize` or `Serialize` also needs `serde` among
/// the crate's dependencies.
pub mod prelude {
    pub use std::path::{Path, PathBuf};

    pub use anyhow::Context as _;
    pub use schemars::{self, JsonSchema};
    pub use serde::{Deserialize, Serialize};
    pub use serde_json::{Value, json};

    pub use crate::{
        Content, Context, Json, Result, Runnable, Setup, Tool, ToolDefinition, ToolResult, Toolkit, Tools, anyhow,
        bail, ensure, export, tool, toolkit, tools,
    };
}

/// For the macros alone.
#[doc(hidden)]
pub mod __private {
    pub use toolbay_abi as abi;

    pub use crate::export::*;
}

/// A tool's panic poisons no lock of the SDK's: none is held while an author's code runs.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
