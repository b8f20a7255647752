//! The first-party plugins.

mod documents;
mod file_changes;
mod files;
mod journal;
mod mounted_sessions;
pub mod mounting;
mod openapi;
mod scripts;
mod shell_output;
pub mod small_ones;
mod sqlite;
mod web_pages;
