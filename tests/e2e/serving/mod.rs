//! The MCP server.

mod direct_calls;
mod http;
mod many_clients;
mod offers;
mod overload;
mod questions;
mod revisions;
mod stdio;
