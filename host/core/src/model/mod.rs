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
//! | `root`, `text`, `digest` | the folder that a host works in, its text files, and names made of hashes |
//! | `secrets` | the values to keep out of all that is shown |
//! | `error`, `limits` | why a host cannot be had; the fixed limits |

mod activity;
mod arguments;
mod call;
mod catalog;
mod confirmation;
mod deadline;
mod dialect;
mod error;
pub mod limits;
mod messages;
mod question;
mod report;
mod result;
mod root;
mod scope;
mod secrets;
mod status;
mod text;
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
pub use self::error::Error;
pub(crate) use self::question::Asker;
pub use self::question::{Answer, Question};
pub use self::report::Event;
pub(crate) use self::report::Listener;
pub(crate) use self::result::texts;
pub use self::result::{CallResult, Failure, Pending};
pub(crate) use self::root::RUNNING;
pub use self::root::{Root, data_folder, logins_of_a_root, state_of_a_root};
pub use self::scope::Tag;
pub(crate) use self::scope::{CallScope, Origin, next_handle};
pub(crate) use self::secrets::Secrets;
pub(crate) use self::status::WAITS;
pub use self::status::{DefinitionChange, Findings, Isolation, State, Status};
pub(crate) use self::text::line_at;
pub use self::text::read_text;
pub use self::tool::Tool;
pub(crate) use self::view::{Filter, ViewRules};
