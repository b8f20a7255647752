//! Which files a repository tracks, so that others can change them. In any doubt, a file counts as tracked.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use toolbay_sandbox::Trace;

use crate::plugin::discover;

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
        git.arg(pathspec(tree, entry)?);
    }
    let listed = output_of(&mut git)?;
    Some(listed.split_terminator('\0').map(|file| folded(&tree.join(file))).collect())
}

/// Those of `plugins` that are tracked, or that git has left there.
pub(super) fn among_plugins(plugins: &[PathBuf]) -> Vec<PathBuf> {
    let tracked = among(plugins);
    plugins.iter().filter(|path| tracked.contains(path) || was_left_by_git(path)).cloned().collect()
}

/// Whether git has written or removed this file or folder, although its index does not list it. A checkout that fails
/// halfway leaves such files, and so does `git reset`.
pub(super) fn was_left_by_git(path: &Path) -> bool {
    let real = dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let was_left = |path: &Path| {
        let Some(tree) = tree_of(path) else { return false };
        // The search of the history is the slow part. It tells git's file from the user's copy of one.
        has_known_content(tree, path).unwrap_or(true) && was_ever(tree, path).unwrap_or(true)
    };
    was_left(path) || (real != path && was_left(&real))
}

/// Whether the repository holds the bytes of each file at or below `path`; `None` if that is gone, or git cannot tell.
fn has_known_content(tree: &Path, path: &Path) -> Option<bool> {
    let found = discover::at(path.to_owned());
    let files = found.files().ok()?.iter().map(|file| &file.path);
    let hashes = output_of(git_in(tree).args(["hash-object", "--no-filters", "--"]).args(files))?;
    let mut list = tempfile::tempfile().ok()?;
    list.write_all(hashes.as_bytes()).and_then(|()| list.rewind()).ok()?;
    let answers = output_of(git_in(tree).args(["cat-file", "--batch-check"]).stdin(list))?;
    Some(!answers.lines().any(|answer| answer.ends_with(" missing")))
}

/// Whether any commit has held `path`, fetched ones included.
fn was_ever(tree: &Path, path: &Path) -> Option<bool> {
    let mut git = git_in(tree);
    git.args(["rev-list", "-1", "--all", "--reflog", "--full-history", "--ignore-missing", "FETCH_HEAD", "--"]);
    Some(!output_of(git.arg(pathspec(tree, path)?))?.is_empty())
}

/// Whether `git add -A` would stage `file`, or the file that it is a link to.
pub fn would_be_staged(file: &Path) -> bool {
    let real = dunce::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    let Some(tree) = tree_of(&real) else { return false };
    let asked = git_in(tree).args(["check-ignore", "--"]).arg(&real).output();
    asked.is_ok_and(|output| output.status.code() == Some(1))
}

fn pathspec(tree: &Path, path: &Path) -> Option<String> {
    Some(format!(":(literal,icase){}", Path::new(".").join(path.strip_prefix(tree).ok()?).to_str()?))
}

fn output_of(git: &mut Command) -> Option<String> {
    let output = git.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn git_in(tree: &Path) -> Command {
    let mut git = Command::new("git");
    // A hook passes on variables that name another repository or index.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GIT_")) {
        git.env_remove(name);
    }
    // A partial clone would ask its server for each object that it lacks.
    git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "none");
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
