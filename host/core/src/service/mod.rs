//! What a toolkit may ask of its host.
//!
//! A service is a type that implements `Service`, in a file of its own, and one line in `table`. It then
//! works in this process, in a worker and in the sandbox: no other layer knows any message by name. The test kit and
//! `toolbay check` stand in for a host, and need answers of their own.
//!
//! | Module | Holds |
//! |---|---|
//! | `table` | each service by name, and the inbox that hands messages to them |
//! | `request` | the `Service` trait, and the `Responder` that answers once |
//! | `sender` | what a service knows of the toolkit that asks, and its running calls |
//! | `log`, `progress`, `http` | logs, progress reports and HTTP |
//! | `app`, `app_function` | the app's own services |
//! | `ask`, `nested` | a question to a person; a call of another tool |
//! | `paths` | whether a path is hidden |
//! | `changes` | a toolkit's word that its definitions, or one of its resources, have changed |

mod app;
mod app_function;
mod ask;
mod changes;
mod http;
mod log;
mod nested;
mod paths;
mod progress;
mod request;
mod sender;
mod table;

pub use self::app_function::Caller;
pub(crate) use self::app_function::{AppFunction, AppFunctions};
pub(crate) use self::changes::{ResourceUpdate, ResourceUpdateSender};
pub(crate) use self::log::log_level;
pub(crate) use self::nested::CallsTools;
pub(crate) use self::sender::Sender;
pub(crate) use self::table::{HostServices, Services, ToolkitGrants};
