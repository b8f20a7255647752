//! The MCP clients that `import` and `connect` know.
//!
//! | Module | Does |
//! |---|---|
//! | `table` | says where each keeps its servers, and what it calls their keys |
//! | `entries` | gives a client's entry the usual keys, and words Toolbay's own entry |
//! | `file` | puts that entry into its file |

pub(crate) mod entries;
mod file;
mod table;

pub use self::entries::Launch;
pub use self::table::{CLIENTS, Client};
