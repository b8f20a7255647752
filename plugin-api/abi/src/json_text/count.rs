//! How much memory a text would take once it is parsed.

use super::{Kind, tokens};

/// The values and keys in one text that is to be parsed. Each takes some 70 bytes, however short it is.
pub const MOST_VALUES: usize = 2_000_000;
/// A list or an object takes about as much memory as this many other values.
const WEIGHT_OF_A_CONTAINER: usize = 4;

/// Whether `text` is past [`MOST_VALUES`].
pub fn has_too_many_values(text: &str) -> bool {
    has_more_values_than(text, MOST_VALUES)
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
