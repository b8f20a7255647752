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
//! | Module | Does |
//! |---|---|
//! | `builder`, `host`, `catalog` | the app's view |
//! | `root`, `settings`, `installed` | where things are, what the user chose, and the lock file |
//! | `load` | turns files into code that can run |
//! | `registry`, `watch` | keep the running toolkits in line with the files |
//! | `call` | the one call path |
//! | `arguments`, `dialect` | repair and validation; each provider's formats |
//! | `backend` | runs a toolkit, and serves its messages |
//! | `worker`, `sandbox` | run one in another process; confine that process |
//! | `runtime`, `lend`, `linger` | the library's own threads, and how they wait |
//! | `os` | what else differs between systems |
//! | `internal` | what the other Toolbay crates need beyond the API |

mod arguments;
mod backend;
mod builder;
mod call;
mod catalog;
mod dialect;
mod error;
mod host;
#[allow(missing_docs, reason = "it is no part of the API")]
mod installed;
#[doc(hidden)]
pub mod internal;
mod lend;
pub mod limits;
mod linger;
mod load;
mod os;
mod registry;
mod root;
mod runtime;
#[cfg_attr(not(target_os = "linux"), path = "sandbox/absent.rs")]
mod sandbox;
mod settings;
mod watch;
mod worker;

pub use tokio_util::sync::CancellationToken;
pub use toolbay_abi::message::CallContext;
pub use toolbay_abi::{Annotations, Builtin, Content, Permissions, Resource, ToolDefinition, ToolResult};

pub use self::arguments::Arguments;
pub use self::builder::HostBuilder;
pub use self::call::{Call, CallResult, Confirmation, Decision, Event, Failure, Hook, Invocation, Next, Pending};
pub use self::catalog::{Catalog, State, Status, Tool};
pub use self::dialect::Dialect;
pub use self::error::Error;
pub use self::host::{Changes, Host};
pub use self::root::Root;
pub use self::settings::{Controls, Isolation, ToolkitSettings};

/// Lets this program be its own worker, for toolkits that are isolated. If a host started it as one,
/// this never returns.
///
/// Call it first in `main`, before any thread or async runtime is started. An app that cannot uses
/// [`HostBuilder::worker_program`].
pub fn run_worker_if_asked() {
    worker::run_if_asked();
}
