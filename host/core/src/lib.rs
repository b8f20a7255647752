//! Loads tools for AI agents from native plugins, and calls them.
//!
//! ```
//! use serde_json::json;
//! use toolbay::{Dialect, Host};
//! use toolbay_plugin::prelude::*;
//!
//! struct Greeter;
//!
//! #[toolkit]
//! impl Greeter {
//!     /// Greet someone.
//!     #[tool]
//!     fn greet(&self, name: &str) -> String {
//!         format!("Hello, {name}!")
//!     }
//! }
//!
//! # fn main() -> Result<(), toolbay::Error> {
//! let host = Host::builder().root(".").toolkit(Greeter).watch(true).build()?;
//! assert_eq!(host.definitions(Dialect::Anthropic)[0]["name"], "greet");
//! assert_eq!(host.call_blocking("greet", json!({"name": "world"})).to_text(), "Hello, world!");
//! # Ok(())
//! # }
//! ```
//!
//! The modules are layers. Each imports only from the rows below its own, and `cargo xtask lint` checks that.
//!
//! | Layer | Job |
//! |---|---|
//! | `internal` | what the other Toolbay crates need beyond the API |
//! | `builder` | puts a host together |
//! | `host` | the app's handle; it owns the parts |
//! | `watch`, `offers`, `running` | notices changed files; the toolkits' resources and prompts; answers `status --running` |
//! | `registry` | plans what should run, applies the plan, and publishes the catalog |
//! | `call` | the one call path |
//! | `events` | takes events to the toolkits that listen |
//! | `toolkit` | a running instance: its tools, limits and state |
//! | `service`, `runner` | what toolkits may ask of the host; where one runs |
//! | `load` | copies a plugin, and opens its library |
//! | `model` | the nouns: tool, call, result, status |
//! | `executor`, `os` | threads and system calls |
//!
//! Below them all, the crate `toolbay-root` reads the settings, the lock file, and what the user has agreed to.

mod builder;
mod call;
mod events;
mod executor;
mod host;
#[doc(hidden)]
pub mod internal;
mod load;
mod model;
mod offers;
mod os;
mod registry;
mod runner;
mod running;
mod service;
mod toolkit;
mod watch;

pub use tokio_util::sync::CancellationToken;
pub use toolbay_abi::message::CallContext;
pub use toolbay_abi::{Annotations, Builtin, Content, Extra, Link, Permissions, Resource, ToolDefinition, ToolResult};
pub use toolbay_root::settings::{ChangedTools, Controls, ToolkitSettings};
pub use toolbay_root::{Error, Isolation, Root};

pub use self::builder::HostBuilder;
pub use self::call::{Hook, Invocation, Next};
pub use self::host::{Host, View, WeakHost};
pub use self::model::{
    Answer, Arguments, Call, CallResult, Catalog, Confirmation, Decision, Dialect, Event, Failure, Pending, Question,
    State, Status, Tool, limits,
};
pub use self::offers::{OfferError, ResourceUpdates};
pub use self::registry::Changes;
pub use self::runner::run_worker_if_asked;
pub use self::service::Caller;
