//! The one call path, which every front end shares.
//!
//! `path` takes a `request` through its steps in order: look up, check the arguments, each `hook`,
//! `confirm`, `cache`, `execute`, `cap` and `audit`. It ends in a `result`.

pub(crate) mod audit;
pub(crate) mod cache;
mod cap;
mod confirm;
mod execute;
mod hook;
pub(crate) mod pace;
pub(crate) mod path;
mod request;
mod result;

pub(crate) use self::confirm::Approver;
pub use self::confirm::{Confirmation, Decision};
pub(crate) use self::hook::DynHook;
pub use self::hook::{Hook, Invocation, Next};
pub(crate) use self::request::Listener;
pub use self::request::{Call, Event};
pub use self::result::{CallResult, Failure, Pending};
