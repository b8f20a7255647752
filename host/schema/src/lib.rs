//! Validates and repairs a tool's arguments, and rewrites its schema for model providers.
//!
//! It is pure: values in, values out. A Toolbay host and the SDK's test kit both use it.
//!
//! ```
//! use serde_json::json;
//! use toolbay_schema::{Checker, Repair};
//!
//! let checker = Checker::new(json!({"type": "object", "properties": {"count": {"type": "integer"}}}))?;
//! assert_eq!(checker.check(json!({"count": "3"}), Repair::All).ok(), Some(json!({"count": 3})));
//! assert!(checker.check(json!({"count": "three"}), Repair::All).is_err());
//! # Ok::<(), toolbay_schema::SchemaError>(())
//! ```
//!
//! | Module | Does |
//! |---|---|
//! | `checker` | the steps from what was sent to a valid value; the `jsonschema` crate decides what is valid |
//! | `text` | finds the object in what was sent |
//! | [`json`] | what parsing would lose: long numbers, bare line breaks, half characters |
//! | `plain` | the fast path: accepts valid arguments of a simple schema without the validator |
//! | `repair` | converts a value where the schema leaves it one meaning |
//! | `faults`, `describe`, `effort` | say what is still wrong, and what the schema takes instead, at a bounded cost |
//! | `node`, `size` | a place in a schema; the size of a value |
//! | [`rewrite`] | a schema in each provider's form |
//! | [`suggest`] | "did you mean" for an unknown name |

mod checker;
mod describe;
mod effort;
mod faults;
pub mod json;
pub mod limits;
mod node;
mod plain;
mod repair;
pub mod rewrite;
mod size;
pub mod suggest;
mod text;

pub use self::checker::{Checker, SchemaError};
pub use self::faults::{Fault, refusal};
pub use self::repair::Repair;
pub use self::text::Parsed;
