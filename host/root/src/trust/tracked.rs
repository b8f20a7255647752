//! Which files a repository tracks, so that others can change them. In any doubt, a file counts as tracked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use toolbay_sandbox::Trace;

/// What marks the top of a working tree. Only git is asked what it tracks.
const REPOSITORIES: [&str; 5] = [".git", ".jj", ".hg", ".sl", ".svn"];
/// How long git may be at work before all counts as tracked.
const PATIENCE: Duration = Duration::from_secs(2);

/// The top of the working tree that `path` is in.
pub(super) fn tree_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| REPOSITORIES.iter().any(|name| folder.join(name).exists()))
}

/// Those of `paths` that are tracked, hold a tracked file, or are reached through a tracked link. Call it after
/// reading them: git writes files before its index.
pub(super) fn among(paths: &[PathBuf]) -> Vec<PathBuf> {
    let traces: Vec<Vec<PathBuf>> = paths.iter().map(|path| Trace::of(path).entries).collect();
    let mut by_tree: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
    for entry in traces.iter().flatten().filter(|entry| entry.symlink_metadata().is_ok()) {
        // A link to a repository is a file of the repository around it.
        let start = if entry.is_symlink() { entry.parent().unwrap_or(entry) } else { entry };
        if let Some(tree) = tree_of(start) {
            by_tree.entry(tree).or_default().push(entry);
        }
    }
    let mut tracked = Vec::new();
    for (tree, entries) in by_tree {
        tracked.extend(ask_git(tree, &entries).unwrap_or_else(|| entries.iter().map(|entry| folded(entry)).collect()));
    }
    let is_tracked = |entry: &PathBuf| tracked.iter().any(|file| file.starts_with(folded(entry)));
    paths.iter().zip(&traces).filter(|(_, trace)| trace.iter().any(is_tracked)).map(|(path, _)| path.clone()).collect()
}

/// On some file systems, git writes `.TOOLBAY/x` into `.toolbay/`.
fn folded(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

/// The tracked files at or below `entries`; `None` if git cannot tell.
fn ask_git(tree: &Path, entries: &[&Path]) -> Option<Vec<PathBuf>> {
    let lock = git_folder(tree)?.join("index.lock");
    let began = Instant::now();
    while lock.exists() {
        if began.elapsed() > PATIENCE {
            return None;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    let mut git = git_in(tree);
    git.args(["ls-files", "-z", "--cached", "--"]);
    for entry in entries {
        git.arg(format!(":(literal,icase){}", Path::new(".").join(entry.strip_prefix(tree).ok()?).to_str()?));
    }
    let output = git.output().ok().filter(|output| output.status.success())?;
    let listed = String::from_utf8_lossy(&output.stdout);
    Some(listed.split_terminator('\0').map(|file| folded(&tree.join(file))).collect())
}

/// Whether any commit has held `file`.
pub(super) fn was_ever(file: &Path) -> bool {
    let Some(tree) = tree_of(file) else { return false };
    let Ok(inside) = file.strip_prefix(tree) else { return true };
    let mut git = git_in(tree);
    git.args(["--literal-pathspecs", "rev-list", "-1", "--all", "--reflog", "--full-history", "--"]).arg(inside);
    !git.output().is_ok_and(|output| output.status.success() && output.stdout.is_empty())
}

fn git_in(tree: &Path) -> Command {
    let mut git = Command::new("git");
    // A hook passes on variables that name another repository or index.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GIT_")) {
        git.env_remove(name);
    }
    // The repository's config may name a program to run for `fsmonitor`.
    git.arg("-C").arg(tree).args(["-c", "core.fsmonitor=false"]).stdin(Stdio::null());
    git
}

/// The folder that holds the index of this working tree.
fn git_folder(tree: &Path) -> Option<PathBuf> {
    let dot_git = tree.join(".git");
    if dot_git.is_dir() {
        return Some(dot_git);
    }
    Some(tree.join(std::fs::read_to_string(dot_git).ok()?.strip_prefix("gitdir:")?.trim()))
}
