//! A tool's schema in the forms that model providers accept.
//!
//! `portable` makes a schema that every provider takes, which `strict` and `gemini` narrow further.
//! `inline` replaces `$ref`s for `portable`, and `walk` has the steps that all of them use.

mod gemini;
mod inline;
mod portable;
mod strict;
mod walk;

use serde_json::Value;

pub(crate) use self::walk::spell_out;

/// The form that every provider accepts.
pub fn portable(schema: &Value) -> Value {
    portable::rewrite(schema)
}

/// The form for OpenAI's strict mode; `None` if that mode cannot express the schema.
pub fn strict(schema: &Value) -> Option<Value> {
    strict::rewrite(schema, portable(schema))
}

/// The form for Google's Gemini API.
pub fn gemini(schema: &Value) -> Value {
    gemini::rewrite(portable(schema))
}
