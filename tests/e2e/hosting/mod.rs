//! Loading plugins, following their files, and a host's life.

mod containers;
mod life_cycle;
pub mod loading;
mod managing;
mod observing;
pub mod reloading;
mod settings;
mod starting;
mod workers;
mod wrapped_libraries;
