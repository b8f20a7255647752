//! The folders that a policy is made for.

use std::path::PathBuf;
use std::sync::Arc;

use crate::Protected;

/// What the sandbox is told beside the grants. Every path is absolute.
#[derive(Clone, Debug, Default)]
pub struct Places {
    /// The working directory, to which grants are relative. It has no link in it.
    pub root: PathBuf,
    /// The folder with the code that runs. It can be read even inside a protected folder.
    pub code: PathBuf,
    /// The process's private folder, which exists and has no link in it. It can be written even inside a
    /// protected folder.
    pub state: Option<PathBuf>,
    /// What no grant includes.
    pub protected: Arc<Protected>,
}
