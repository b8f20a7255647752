//! The one call path, which every front end shares.
//!
//! `path` reads top to bottom as the steps of a call. A new step is a file here, a few lines there, and
//! what it needs for each tool in `toolkit::Route`.
//!
//! | Module | Step |
//! |---|---|
//! | `table` | find the tool's route |
//! | `record`, `audit` | open the call's span, its line in the audit file, and the event for its end |
//! | `validate` | repair and validate the arguments |
//! | `hook` | the app's code |
//! | `user_input` | add the arguments that the user fills in |
//! | `confirm` | ask a person |
//! | `path` itself | hand an external tool to the app, or answer from the cache |
//! | `execute` | run the tool; `attempt` is what that and `confirm` know of the call |
//! | `answer` | read the tool's answer |
//! | `finish` | hide secrets, and cap the output |

mod answer;
mod attempt;
mod audit;
mod confirm;
mod execute;
mod finish;
mod hook;
mod path;
mod record;
mod table;
mod user_input;
mod validate;

pub(crate) use self::attempt::CallDefaults;
pub(crate) use self::audit::Audit;
pub(crate) use self::hook::DynHook;
pub use self::hook::{Hook, Invocation, Next};
pub(crate) use self::path::CallPath;
pub(crate) use self::record::Recorders;
pub(crate) use self::table::{RouteTable, Snapshot, Target};
