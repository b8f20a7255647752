//! The repositories whose `.git` a toolkit has been granted. It can stage files for any root in one of them, in any
//! of its working trees, so each of those that the user trusts is exposed too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toolbay_sandbox::{absolute, shared_git_folder};
use toolbay_system::sha256;

use super::gate::{Gate, in_force};
use super::record::{Record, is_exposed};
use super::rights::RootRights;
use super::tracked;
use super::trusted::trusted_roots;
use super::version_0_1::GUARDED;
use crate::lockfile::{Lock, Texts};
use crate::plugin::{discover, hash_folder};
use crate::settings::{Settings, ToolkitSettings};
use crate::{Error, Root, data_folder};

/// Marks the root and the trusted ones beside it as exposed, if these `settings` let a toolkit write in a `.git`. What the
/// `gate` holds back does not count, or a stranger's clone could put every change to another repository on hold.
/// Returns whether the root has become exposed.
pub fn mark_exposed_if_git_is_granted(
    root: &Root,
    settings: &Settings,
    lock: &Lock,
    gate: Option<&Gate>,
) -> Result<bool, Error> {
    let no_table = ToolkitSettings::default();
    let mut granted = BTreeSet::new();
    for name in
        settings.toolkits.keys().chain(lock.plugins.keys()).filter(|name| gate.is_none_or(|gate| !gate.waits(name)))
    {
        let table = settings.toolkits.get(name).unwrap_or(&no_table);
        let locked = lock.plugins.get(table.plugin.as_ref().unwrap_or(name));
        let grants = table.grants(locked.map(|locked| &locked.allow));
        granted.extend(grants.write.iter().filter_map(|grant| repository_of(root, grant)));
    }
    if granted.is_empty() {
        return Ok(false);
    }
    let was_exposed = is_exposed(root);
    mark_exposed(root)?;
    for repository in granted {
        let mark = mark_for(&repository)?;
        if !mark.exists() {
            let text = format!("{}\n", repository.display());
            toolbay_system::replace_file(&mark, text.as_bytes(), toolbay_system::Access::Private)
                .map_err(Error::io("write", &mark))?;
        }
    }
    for other in trusted_roots().iter().filter(|other| is_in_a_granted_one(other)) {
        if let Err(error) = mark_exposed(other) {
            tracing::warn!("changes to {} do not wait for `toolbay trust`: {error}", other.path().display());
        }
    }
    Ok(!was_exposed)
}

/// Makes a root exposed. What is in force stays so, and what waits goes on waiting.
pub(super) fn mark_exposed(root: &Root) -> Result<(), Error> {
    if is_exposed(root) {
        return Ok(());
    }
    let texts = Texts::read(root)?;
    let rights = match in_force(root, &texts, &[])? {
        Some(record) => record.rights,
        None => RootRights::of(root, &texts)?,
    };
    let plugins: Vec<_> = discover::scan(&[root.plugins()]).into_iter().map(|found| found.path).collect();
    let tracked = tracked::among_plugins(&plugins);
    Record::edit(root, |record| {
        record.is_exposed = true;
        record.folders.insert(root.plugins());
        record.rights = rights;
        record.builds.extend(plugins.iter().filter(|path| !tracked.contains(path)).flat_map(|path| hash_folder(path)));
    })
}

pub(super) fn is_in_a_granted_one(root: &Root) -> bool {
    let mut around = root.path().ancestors().map(|above| above.join(".git")).filter(|dot_git| dot_git.exists());
    around.any(|dot_git| mark_for(&shared_git_folder(&dot_git)).is_ok_and(|mark| mark.exists()))
}

fn mark_for(repository: &Path) -> Result<PathBuf, Error> {
    let name = format!("repository-{}", sha256(repository.as_os_str().as_encoded_bytes()));
    Ok(data_folder()?.join(GUARDED).join(name))
}

/// The repository, if `grant` names its `.git` or a part of that.
fn repository_of(root: &Root, grant: &str) -> Option<PathBuf> {
    let named = absolute(root.path(), grant);
    let real = dunce::canonicalize(&named).unwrap_or_else(|_| named.clone());
    let is_git_folder =
        |path: &&Path| path.ends_with(".git") || (path.join("HEAD").is_file() && path.join("refs").is_dir());
    real.ancestors().chain(named.ancestors()).find(is_git_folder).map(shared_git_folder)
}
