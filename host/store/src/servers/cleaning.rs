//! Finds the servers in the store that no root uses any more, and the private state of roots that are gone.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use toolbay::Root;
use toolbay_root::lockfile::{Script, Texts, installed_folder, server_store};
use toolbay_root::trust::trusted_paths;
use toolbay_root::{logins_of_a_root, state_of_a_root};

use super::USERS;
use crate::error::{Result, io};

/// A folder that can be deleted.
#[derive(Debug)]
pub struct Unused {
    folder: PathBuf,
    /// What is in it.
    pub what: String,
}

impl Unused {
    /// Looks through this user's store and records.
    pub fn find() -> Result<Vec<Self>> {
        let mut found = Vec::new();
        let mut roots = BTreeSet::from_iter(trusted_paths());
        for folder in entries(&server_store()?) {
            let users: Vec<PathBuf> =
                entries(&folder.join(USERS)).iter().flat_map(fs::read_to_string).map(PathBuf::from).collect();
            if !users.iter().any(|root| may_use(root, &folder)) {
                found.push(Self { what: format!("a server that no root uses ({})", folder.display()), folder });
            }
            roots.extend(users);
        }
        for root in roots.iter().filter(|root| matches!(root.try_exists(), Ok(false))) {
            for (folder, what) in [(state_of_a_root(root)?, "private state"), (logins_of_a_root(root)?, "logins")] {
                if folder.exists() {
                    let what = format!("the {what} of the toolkits in {}, which is gone", root.display());
                    found.push(Self { folder, what });
                }
            }
        }
        Ok(found)
    }

    /// Deletes it for good.
    pub fn delete(self) -> Result<()> {
        fs::remove_dir_all(&self.folder).map_err(io("delete", &self.folder))
    }
}

/// A lock file that cannot be read may well name it.
fn may_use(root: &Path, folder: &Path) -> bool {
    let Ok(root) = Root::at(root) else { return false };
    let Ok(lock) = Texts::read(&root).and_then(|texts| texts.parse_lock(&root)) else { return true };
    let plugins = [entries(&installed_folder(&root)), entries(&root.plugins())].concat();
    let scripts: Vec<Script> = plugins.iter().filter_map(|plugin| Script::in_folder(plugin)?.ok()).collect();
    let versions = lock.servers.values().flat_map(|server| [Some(server), server.previous.as_deref()]).flatten();
    let mut versions = versions.chain(scripts.iter().map(|script| &script.environment));
    versions.any(|server| server.folder().is_ok_and(|its| its == folder))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
