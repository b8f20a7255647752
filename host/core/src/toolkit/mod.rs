//! A toolkit that runs: its tools, its limits and its state.
//!
//! | Module | Holds |
//! |---|---|
//! | `spec` | a `Spec`, all that a toolkit is made from; its `StartOptions`, which only a restart can change |
//! | `instance` | an `Instance`: a plugin that was started with those options |
//! | `definitions` | reads and checks the tools that an instance defines |
//! | `configured` | a `Toolkit`: an instance with the rest of its settings applied |
//! | `accepted` | compares tools that someone else defines with those that the user accepted |
//! | `names` | checks the names of tools in those settings |
//! | `route` | a `Route` for each tool: which steps its calls take, with what |
//! | `endpoint` | an `Endpoint`: where its events, and requests for its resources and prompts, go |
//! | `cache` | a toolkit's recent results |
//! | `grants` | says which grants and services a toolkit lacks |
//! | `error` | why a toolkit does not run |

mod accepted;
mod cache;
mod configured;
mod definitions;
mod endpoint;
mod error;
mod grants;
mod instance;
mod names;
mod route;
mod script;
mod spec;

pub(crate) use self::cache::CacheKey;
pub(crate) use self::configured::Toolkit;
pub(crate) use self::endpoint::{Endpoint, NoAnswer};
pub(crate) use self::error::StartError;
pub(crate) use self::grants::explain_denials;
pub(crate) use self::instance::{Instance, OnChange, Prepared};
pub(crate) use self::route::{Confirm, Route, UserFields};
pub(crate) use self::spec::{DEFAULT_MAX_MEMORY, Spec, StartOptions};
