//! JSON text as models and programs write it, and what parsing it into a `Value` would lose or refuse.
//! It serves the host and the SDK, and is no part of the API.

mod count;
mod numbers;
mod strings;
mod tokens;

pub use self::count::{MOST_VALUES, count_values, has_more_values_than, has_too_many_values};
pub use self::numbers::{is_exact, is_integer, literals, quote_long_integers, would_round};
pub use self::strings::{escape_controls, replace_half_characters};
pub use self::tokens::{Kind, Token, path_at, tokens};
