//! What a confined toolkit can reach.

mod denials;
pub mod git;
mod grants;
mod network;
mod permission_forms;
mod systems;
mod tracked;
mod trust;
