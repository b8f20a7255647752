//! What the app chose, which no reload changes.

use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;
use toolbay_abi::ToolDefinition;
use toolbay_root::lockfile::{FIRST_PARTY, Proposal};
use toolbay_root::plugin::bundled_library;
use toolbay_root::settings::Settings;
use toolbay_root::{Error, Isolation, Root, state_of_a_root, trust};
use toolbay_system::locks::Mutex;
use toolbay_system::private_folder;

pub(crate) type Override = Arc<dyn Fn(&mut Settings) + Send + Sync>;

pub(crate) struct Sources {
    pub(crate) root: Root,
    /// Whether the root's `.toolbay/` is read.
    pub(crate) uses_root: bool,
    /// The app ships the root, and so vouches for what a repository tracks of it.
    pub(crate) is_trusted: bool,
    /// No file can give a toolkit less.
    pub(crate) least_isolation: Option<Isolation>,
    pub(crate) max_permissions: Option<toolbay_abi::Permissions>,
    /// The first-party plugins that the app names.
    pub(crate) first_party: Vec<String>,
    /// The plugins folders.
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) overrides: Vec<Override>,
    pub(crate) worker_program: Option<PathBuf>,
    pub(crate) probe: bool,
    pub(crate) proposal: Option<Proposal>,
    /// Holds the state of the toolkits while an install is tried, which must change nothing.
    pub(crate) trial_state: Mutex<Option<TempDir>>,
}

pub(super) const NO_NAME: &str = "it is no name for a toolkit; use letters, digits, `_` and `-`";

impl Sources {
    /// Whether a change to the root's files may have to wait for `toolbay trust`.
    pub(super) fn is_gated(&self) -> bool {
        self.uses_root && (!self.is_trusted || trust::is_exposed(&self.root))
    }

    pub(super) fn bundled_library(&self, name: &str) -> Option<PathBuf> {
        let program = self.worker_program.clone().or_else(|| std::env::current_exe().ok())?;
        if FIRST_PARTY.contains(&name) { bundled_library(&program, name) } else { None }
    }

    /// The private folder of a toolkit, which is made if it is missing. Another plugin under the same name gets another.
    pub(super) fn state_folder(&self, plugin: &str, toolkit: &str) -> Result<PathBuf, Error> {
        // The name becomes a path, and an app may have it from a form.
        if !ToolDefinition::is_valid_name(toolkit) {
            return Err(Error::toolkit(toolkit, NO_NAME.to_owned()));
        }
        let of_root = if self.proposal.is_some() { self.trial_folder()? } else { state_of_a_root(self.root.path())? };
        let folder = of_root.join(plugin).join(toolkit);
        private_folder(&folder).and_then(|()| dunce::canonicalize(&folder)).map_err(Error::io("create", &folder))
    }

    fn trial_folder(&self) -> Result<PathBuf, Error> {
        let mut made = self.trial_state.lock();
        let folder = match made.take() {
            Some(folder) => folder,
            None => TempDir::with_prefix("toolbay-state-")
                .map_err(Error::io("create a folder in", &std::env::temp_dir()))?,
        };
        Ok(made.insert(folder).path().to_owned())
    }

    /// The root for which accepted tools are recorded, unless this only tries an install.
    pub(super) fn records(&self) -> Option<&Root> {
        if self.proposal.is_some() { None } else { Some(&self.root) }
    }

    /// The files that say what a root runs.
    pub(crate) fn root_files(&self) -> Vec<PathBuf> {
        vec![self.root.settings(), self.root.variables(), self.root.lock_file()]
    }
}
