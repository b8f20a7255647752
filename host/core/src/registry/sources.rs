//! What the app chose, which no reload changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolbay_sandbox::Places;

use crate::load::{COPIES, PARKED, PROBED, discover};
use crate::lockfile::Proposal;
use crate::model::{Root, data_folder};
use crate::settings::Settings;

pub(crate) type Override = Arc<dyn Fn(&mut Settings) + Send + Sync>;

pub(crate) struct Sources {
    pub(crate) root: Root,
    /// Whether the root's `.toolbay/` is read.
    pub(crate) uses_root: bool,
    /// The plugins folders.
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) overrides: Vec<Override>,
    pub(crate) worker_program: Option<PathBuf>,
    pub(crate) probe: bool,
    pub(crate) proposal: Option<Proposal>,
}

impl Sources {
    /// The files that say what a root runs.
    pub(crate) fn root_files(&self) -> Vec<PathBuf> {
        vec![self.root.settings(), self.root.variables(), self.root.lock_file()]
    }

    /// Tells the sandbox what to protect: all through which a toolkit could run code unconfined, or learn secrets.
    /// `code` is the plugin's private copy, inside `cache`.
    pub(super) fn sandbox_places(&self, code: &Path, cache: &Path, audit_file: Option<&Path>) -> Places {
        let mut folders = self.folders.clone();
        folders.push(self.root.private());
        folders.extend([COPIES, PROBED, PARKED].map(|name| cache.join(name)));
        if let Ok(data) = data_folder() {
            folders.extend(["trusted", "consent", "keys", "chat", "root/.toolbay"].map(|name| data.join(name)));
        }
        folders.extend(Root::all_trusted().iter().map(Root::private));

        let mut paths = self.root_files();
        paths.extend(discover::folders_and_links(&folders));
        paths.extend(audit_file.map(|file| self.root.path().join(file)));
        paths.extend(self.worker_program.clone());
        paths.extend(std::env::current_exe().ok().filter(|program| program.exists()));
        Places {
            root: self.root.path().to_owned(),
            code: code.to_owned(),
            private: self.root.private(),
            protected_folders: folders,
            protected_paths: paths,
        }
    }
}
