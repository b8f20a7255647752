//! What a confined toolkit can reach.

mod allow;
mod broker;
mod denials;
pub mod git;
mod grants;
mod names;
mod network;
mod permission_forms;
mod programs;
mod project;
mod systems;
mod tracked;
mod trust;
