//! The nouns that every other layer speaks of. Grants are [`toolbay_abi::Permissions`].
//!
//! | Module | Holds |
//! |---|---|
//! | `call`, `arguments`, `confirmation` | a call as its caller makes it |
//! | `scope`, `deadline` | a call while it runs |
//! | `report`, `question` | what a running tool tells its caller, and asks a person |
//! | `view` | what one user sees of a host |
//! | `result` | how a call ended |
//! | `tool`, `status`, `catalog` | what a host offers |
//! | `dialect`, `messages` | each provider's form of tools, calls and results |
//! | `activity`, `limits` | what a running host reports; the fixed limits |

mod activity;
mod arguments;
mod call;
mod catalog;
mod confirmation;
mod deadline;
mod dialect;
pub mod limits;
mod messages;
mod question;
mod report;
mod result;
mod scope;
mod status;
mod tool;
mod view;

pub(crate) use self::activity::time_now;
pub use self::activity::{CallActivity, HostActivity, Mishap, ToolkitActivity, Workers};
pub use self::arguments::Arguments;
pub use self::call::Call;
pub(crate) use self::call::{Options, Twin};
pub use self::catalog::Catalog;
pub(crate) use self::catalog::{BesideTools, ListVersion};
pub(crate) use self::confirmation::Approver;
pub use self::confirmation::{Confirmation, Decision};
pub(crate) use self::deadline::Deadline;
pub use self::dialect::Dialect;
pub(crate) use self::question::Asker;
pub use self::question::{Answer, Question};
pub use self::report::Event;
pub(crate) use self::report::Listener;
pub(crate) use self::result::texts;
pub use self::result::{CallResult, Failure, Pending};
pub use self::scope::Tag;
pub(crate) use self::scope::{CallScope, Origin, next_handle};
pub use self::status::{Findings, State, Status};
pub use self::tool::Tool;
pub(crate) use self::view::{Filter, ViewRules};
