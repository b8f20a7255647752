//! Fixed limits, set well above real use. Input past one is refused at once.

/// The bytes of one call's arguments, as JSON.
pub const ARGUMENT_BYTES: usize = toolbay_schema::limits::ARGUMENT_BYTES;
/// The levels of lists and objects in arguments.
pub const ARGUMENT_DEPTH: usize = toolbay_schema::limits::ARGUMENT_DEPTH;
/// The values in one call's arguments, at all levels.
pub const ARGUMENT_VALUES: usize = toolbay_schema::limits::ARGUMENT_VALUES;
/// The tools of one toolkit.
pub const TOOLS_PER_TOOLKIT: usize = 20_000;
/// The bytes of one schema, as JSON.
pub const SCHEMA_BYTES: usize = toolbay_schema::limits::SCHEMA_BYTES;
/// The levels of lists and objects in a schema.
pub const SCHEMA_DEPTH: usize = toolbay_schema::limits::SCHEMA_DEPTH;
/// The bytes of one result before the output cap, media included; and of a toolkit's definitions.
pub const RESULT_BYTES: usize = 64 << 20;
/// The bytes of a response from the HTTP service, once decompressed.
pub const HTTP_BODY_BYTES: usize = 24 << 20;
/// The files in a plugin's folder.
pub const FILES_PER_PLUGIN: usize = toolbay_root::plugin::FILES_PER_PLUGIN;
/// How many calls a call may be inside.
pub const NESTED_CALLS: usize = 8;
/// The questions of one call, with those of the calls inside it.
pub const QUESTIONS_PER_CALL: usize = 100;
/// The bytes of a question's text.
pub const QUESTION_BYTES: usize = 16 << 10;
/// The events that wait for one toolkit.
pub const WAITING_EVENTS: usize = 10_000;
/// The bytes of those, as JSON.
pub const WAITING_EVENT_BYTES: usize = 16 << 20;
