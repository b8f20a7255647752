//! What a toolkit and its app ask of each other.

pub mod app;
mod events;
mod http_streams;
mod messages;
mod nested_calls;
mod questions;
mod services;
mod state;
