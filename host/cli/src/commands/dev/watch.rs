//! Notices a save. It polls, which works with every editor and file system.

use std::env::consts::DLL_SUFFIX;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use toolbay::{CancellationToken, Root};

pub struct Watcher<'a> {
    project: &'a Path,
    root: &'a Root,
    /// The files as they were at the last change.
    seen: Option<Vec<FileStamp>>,
}

/// Enough of a file to tell that it was saved.
#[derive(PartialEq)]
struct FileStamp {
    path: PathBuf,
    size: u64,
    modified: Option<SystemTime>,
    /// In place of the time, for a file that is touched to wake hosts, as after each build.
    content: Option<Vec<u8>>,
}

impl<'a> Watcher<'a> {
    pub fn new(project: &'a Path, root: &'a Root) -> Self {
        Self { project, root, seen: None }
    }

    /// Waits until the files have changed and settled, and returns those that are new or modified. The first call
    /// waits only for them to settle, and returns an empty list. `None` once `stop` is cancelled.
    pub fn wait_for_change(&mut self, stop: &CancellationToken) -> Option<Vec<PathBuf>> {
        let mut last_scan = None;
        while !stop.is_cancelled() {
            let began = Instant::now();
            let scan = self.scan();
            if self.seen.as_ref() != Some(&scan) && last_scan.as_ref() == Some(&scan) {
                let changed = self.changed_in(&scan);
                self.seen = Some(scan);
                return Some(changed);
            }
            last_scan = Some(scan);
            // Scanning takes about a twentieth of a core at most.
            std::thread::sleep((began.elapsed() * 20).clamp(Duration::from_millis(40), Duration::from_secs(2)));
        }
        None
    }

    fn changed_in(&self, scan: &[FileStamp]) -> Vec<PathBuf> {
        let Some(seen) = &self.seen else { return Vec::new() };
        scan.iter().filter(|file| !seen.contains(file)).map(|file| file.path.clone()).collect()
    }

    /// The project's files, without hidden ones and those that `.gitignore` names. The root's settings and lock
    /// file count too, as they change the plugin's state.
    fn scan(&self) -> Vec<FileStamp> {
        let walk = ignore::WalkBuilder::new(self.project)
            .parents(false)
            .require_git(false)
            .follow_links(true)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(is_source)
            .build();
        let sources = walk.flatten().map(ignore::DirEntry::into_path);
        let by_content =
            |path: PathBuf| FileStamp { content: std::fs::read(&path).ok(), path, size: 0, modified: None };
        let of_the_root = [self.root.settings(), self.root.lock_file()].map(by_content);
        sources.filter_map(FileStamp::read).chain(of_the_root).collect()
    }
}

impl FileStamp {
    /// `None` if `path` is not a file.
    fn read(path: PathBuf) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        if !metadata.is_file() {
            return None;
        }
        Some(Self { path, size: metadata.len(), modified: metadata.modified().ok(), content: None })
    }
}

/// False for what a build writes, for logs and for an editor's backups.
fn is_source(entry: &ignore::DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_cargo_output =
        matches!(&*name, "target" | "Cargo.lock") && entry.path().with_file_name("Cargo.toml").exists();
    let is_bundled = entry.path().parent().is_some_and(|folder| folder.ends_with("bundle"));
    let is_built = name.ends_with(DLL_SUFFIX) && !is_bundled;
    let is_installed = matches!(&*name, "node_modules" | "__pycache__" | "venv");
    !is_installed && !is_cargo_output && !is_built && ![".o", ".log", "~"].iter().any(|suffix| name.ends_with(suffix))
}
