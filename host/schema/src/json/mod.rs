//! JSON text as models and programs write it, and what parsing it into a [`Value`] would lose or cost.

mod decimals;

use serde_json::Value;
pub use toolbay_abi::json_text::{
    count_values, has_more_values_than, has_too_many_values, quote_long_integers, replace_half_characters, would_round,
};
pub(crate) use toolbay_abi::json_text::{escape_controls, path_at};

pub use self::decimals::LongDecimals;
pub(crate) use self::decimals::Unpassable;

/// The value in `text`, which may have bare line breaks or half a character in its strings.
/// `None` if it is not JSON, is too large, or has a number that would be rounded.
pub fn parse_exactly(text: &str) -> Option<Value> {
    if has_too_many_values(text) || would_round(text) {
        return None;
    }
    serde_json::from_str(&replace_half_characters(&escape_controls(text))).ok()
}
