//! Packages, and installing them.

mod by_name;
mod clients;
pub mod consent;
mod git_sources;
mod importing;
pub mod installing;
mod lock_file;
mod packages;
mod secrets;
