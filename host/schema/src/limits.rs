//! Fixed limits, set well above real use. Input past one is refused at once.

/// The bytes of one call's arguments, as JSON.
pub const ARGUMENT_BYTES: usize = 16 << 20;
/// The levels of lists and objects in arguments.
pub const ARGUMENT_DEPTH: usize = 64;
/// The bytes of one schema, as JSON.
pub const SCHEMA_BYTES: usize = 1 << 20;
/// The levels of lists and objects in a schema.
pub const SCHEMA_DEPTH: usize = 100;
/// The values and keys in arguments that have to be parsed. A list or an object counts as four.
/// Each takes some 70 bytes of memory, however short its text.
pub const ARGUMENT_VALUES: usize = toolbay_abi::json_text::MOST_VALUES;
