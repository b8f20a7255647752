//! For a toolkit whose tools are defined elsewhere, such as by a server or in an API's document.
//!
//! ```
//! # use toolbay_plugin::prelude::*;
//! use toolbay_plugin::bridge;
//!
//! assert_eq!(bridge::tool_names(&["repos/get", "add"]), ["repos_get", "add"]);
//! let schema = bridge::tool_schema(json!({"properties": {"n": {"type": "integer", "nullable": true}}}));
//! assert_eq!(schema["properties"]["n"], json!({"type": ["integer", "null"]}));
//! ```

mod names;
mod schema;

use std::borrow::Cow;

use toolbay_abi::json_text::quote_long_integers;

pub use toolbay_abi::json_text::{has_too_many_values, replace_half_characters, would_round};

pub use self::names::tool_names;
pub use self::schema::tool_schema;
pub use crate::logs::ignore_logs_of;

/// Makes another program's JSON safe to parse, as a host does with a tool's result: an integer that would be
/// rounded is put in quotes, and half a character becomes U+FFFD.
pub fn exact_json(text: &str) -> Cow<'_, str> {
    match replace_half_characters(text) {
        Cow::Borrowed(text) => quote_long_integers(text),
        Cow::Owned(text) => Cow::Owned(quote_long_integers(&text).into_owned()),
    }
}
