//! An MCP server from npm or PyPI: its entry in the lock file, and its place in the store that all roots share.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use toolbay_system::sha256;

use crate::{Error, data_folder};

/// One installed version of a server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LockedServer {
    /// The package's own.
    pub version: String,
    /// Where `update` looks, such as `npm:NAME` or `pypi:NAME==1.2`.
    pub source: String,
    /// Which of the package's programs runs, if the user has named one.
    pub program: Option<String>,
    /// A line for each package that it needs, with its version and hashes.
    pub pins: Vec<String>,
    /// The version to which `rollback` returns.
    pub previous: Option<Box<LockedServer>>,
}

/// How a server in the store starts on this machine. It is written last, and where no install script can write.
#[derive(Debug, Serialize, Deserialize)]
pub struct ServerStart {
    /// A whole path.
    pub program: String,
    /// What comes before the arguments of the settings.
    #[serde(default)]
    pub args: Vec<String>,
    /// Its variables, which the settings may replace.
    pub env: BTreeMap<String, String>,
    /// Its files, and those of its interpreter.
    pub read: Vec<String>,
}

/// Such as `x86_64-linux`.
pub fn platform() -> String {
    format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS)
}

/// It is beside the data folder, as sandboxes may read in it.
pub fn server_store() -> Result<PathBuf, Error> {
    Ok(data_folder()?.with_file_name("toolbay-servers"))
}

impl LockedServer {
    /// The `source` of dependencies alone, whose program is their interpreter.
    pub const OF_PYTHON: &str = "python";
    /// The same for Node.
    pub const OF_NODE: &str = "node";

    /// Whether it has one of those two.
    pub fn is_an_environment(&self) -> bool {
        [Self::OF_PYTHON, Self::OF_NODE].contains(&self.source.as_str())
    }

    /// Its folder in the store, whose name is a hash of all that decides its files.
    pub fn folder(&self) -> Result<PathBuf, Error> {
        let all = serde_json::json!([platform(), self.source.split(':').next(), self.program, self.pins]);
        Ok(server_store()?.join(&sha256(all.to_string().as_bytes())[..32]))
    }

    /// The file that holds its [`ServerStart`].
    pub fn start_file(&self) -> Result<PathBuf, Error> {
        Ok(self.folder()?.join("start.json"))
    }

    /// `None` unless it is in the store, and its interpreter is still there.
    pub fn start(&self) -> Option<ServerStart> {
        let start: ServerStart = serde_json::from_slice(&std::fs::read(self.start_file().ok()?).ok()?).ok()?;
        let is_whole = start.read.iter().chain([&start.program]).all(|path| std::path::Path::new(path).exists());
        is_whole.then_some(start)
    }
}
