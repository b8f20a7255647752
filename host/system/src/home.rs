//! The home folder in a path.

use std::path::PathBuf;

/// Replaces a leading `~` with the home folder. MCP clients start a server without a shell, which would do that.
pub fn expand_home(path: PathBuf) -> PathBuf {
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.components().chain(rest.components()).collect(),
        _ => path,
    }
}
