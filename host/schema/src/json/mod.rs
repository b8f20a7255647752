//! JSON text as models and programs write it, and what parsing it into a [`Value`] would lose or cost.

mod decimals;
mod validity;

use serde_json::Value;
use toolbay_abi::json_text::{Kind, tokens};
pub(crate) use toolbay_abi::json_text::{escape_controls, path_at};
pub use toolbay_abi::json_text::{quote_long_integers, replace_half_characters, would_round, write_string};

pub use self::decimals::LongDecimals;
pub(crate) use self::decimals::Unpassable;
pub use self::validity::would_parse;
use crate::limits::ARGUMENT_VALUES;

/// A list or an object takes about as much memory as this many other values.
const WEIGHT_OF_A_CONTAINER: usize = 4;

/// Whether `text` is past [`ARGUMENT_VALUES`].
pub fn has_too_many_values(text: &str) -> bool {
    has_more_values_than(text, ARGUMENT_VALUES)
}

/// Whether [`count_values`] is above `most`.
pub fn has_more_values_than(text: &str, most: usize) -> bool {
    // In valid JSON, no value weighs more than twice its length.
    text.len() > most / 2 && count_values(text) > most
}

/// The values and keys in `text`, where a list or an object counts as four.
pub fn count_values(text: &str) -> usize {
    let weight = |kind| match kind {
        Kind::OpenList | Kind::OpenObject => WEIGHT_OF_A_CONTAINER,
        Kind::String | Kind::Number | Kind::Word => 1,
        Kind::Close | Kind::Comma => 0,
    };
    tokens(text).map(|token| weight(token.kind)).sum()
}

/// The value in `text`, which may have bare line breaks or half a character in its strings.
/// `None` if it is not JSON, is too large, or has a number that would be rounded.
pub fn parse_exactly(text: &str) -> Option<Value> {
    if has_too_many_values(text) || would_round(text) {
        return None;
    }
    serde_json::from_str(&replace_half_characters(&escape_controls(text))).ok()
}
