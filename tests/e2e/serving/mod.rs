//! The MCP server.

mod defaults;
mod direct_calls;
mod http;
mod many_clients;
mod offers;
mod overload;
mod questions;
mod revisions;
mod stdio;
