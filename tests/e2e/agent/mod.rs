//! The agent, and the providers of models.

mod library;
mod model_servers;
mod providers;
