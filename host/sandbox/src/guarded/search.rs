//! Looks through the grants for the names that are guarded or hidden.

use std::collections::{BTreeSet, VecDeque};
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use toolbay_abi::names::{Refusal, is_a_bare_repository};

use super::Guard;
use crate::Error;
use crate::paths::is_inside_any;

/// So many levels below a grant are always searched. A limit on their entries would let a toolkit end the search early.
const LEVELS: usize = 3;
/// Deeper down, in the root and in write grants, the search goes on until it has seen so many entries. Each start of a
/// process pays for it.
const ENTRIES: usize = 10_000;

struct Folder {
    path: PathBuf,
    depth: usize,
    is_guarded: bool,
}

/// Returns each `.git` and each bare repository in the write grants.
pub(super) fn search(guard: &mut Guard) -> Result<BTreeSet<PathBuf>, Error> {
    let grants: BTreeSet<PathBuf> = guard.readable.iter().chain(&guard.writable).cloned().collect();
    let mut unvisited = VecDeque::new();
    for grant in grants.iter().filter(|grant| grant.is_dir() && !grant.ends_with(".git")) {
        if is_closed_by_its_owner(grant) && guard.writable.contains(grant) {
            return Err(Error::CannotSearch(grant.clone()));
        }
        if !guard.names.is_exempt(grant) {
            unvisited.push_back(Folder { path: grant.clone(), depth: 0, is_guarded: false });
        }
    }
    let mut repositories = BTreeSet::new();
    let mut seen = 0;
    while let Some(folder) = unvisited.pop_front() {
        let is_writable = is_inside_any(&folder.path, &guard.writable);
        if folder.depth > LEVELS && (seen > ENTRIES || !(is_writable || folder.path.starts_with(&guard.root))) {
            continue;
        }
        if is_writable && is_closed_by_its_owner(&folder.path) {
            guard.hidden.insert(folder.path);
            continue;
        }
        for entry in folder.path.read_dir().into_iter().flatten().flatten() {
            seen += 1;
            let name = entry.file_name();
            if is_writable && name == "HEAD" && is_a_bare_repository(&folder.path) {
                repositories.insert(folder.path.clone());
            }
            if name != ".git" {
                unvisited.extend(look_at(guard, &entry, &folder).filter(|below| !grants.contains(&below.path)));
            } else if is_writable {
                repositories.insert(entry.path());
            }
        }
    }
    Ok(repositories)
}

/// Returns the entry if it is a folder to search.
fn look_at(guard: &mut Guard, entry: &DirEntry, folder: &Folder) -> Option<Folder> {
    let (path, kind) = (entry.path(), entry.file_type().ok()?);
    let mut is_guarded = folder.is_guarded;
    if guard.names.may_refuse(&path) || guard.names.may_refuse(&folder.path) {
        let holds_a_grant = || guard.readable.iter().chain(&guard.writable).any(|grant| grant.starts_with(&path));
        match guard.names.refusal_to_read(&path) {
            Some(Refusal::Private) if kind.is_dir() => {
                if !guard.protected.contains(&path) {
                    guard.protected.push(path);
                }
                return None;
            }
            Some(Refusal::Hidden(_)) if kind.is_dir() && holds_a_grant() => {}
            Some(_) => {
                guard.hide(&path);
                return None;
            }
            None => {}
        }
        if !is_guarded && is_inside_any(&path, &guard.writable) && guard.names.refusal_to_change(&path).is_some() {
            is_guarded = true;
            guard.keep(&path);
        }
    }
    // What a link in a guarded folder leads to is run as if it stood there.
    if is_guarded && kind.is_symlink() {
        guard.keep(&path);
    }
    if !kind.is_dir() || guard.names.holds_dependencies(&path) || guard.protected.contains(&path) {
        return None;
    }
    Some(Folder { path, depth: folder.depth + 1, is_guarded })
}

/// Whether `folder` is this user's, and cannot be searched. A toolkit can have closed it, to open it again later.
#[cfg(target_os = "linux")]
pub(super) fn is_closed_by_its_owner(folder: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    use rustix::fs::Access;

    rustix::fs::access(folder, Access::READ_OK | Access::EXEC_OK).is_err()
        && folder.metadata().is_ok_and(|facts| facts.uid() == rustix::process::geteuid().as_raw())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_closed_by_its_owner(_folder: &Path) -> bool {
    false
}
