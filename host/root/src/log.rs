//! What each toolkit of a root was denied, changed, reached and printed. It holds no arguments and no results.
//!
//! Each toolkit has a file of JSON lines for each kind of entry, so that a flood of one kind drives out no other. Any
//! process appends to it. A full file replaces its one predecessor.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use toolbay_abi::{Permissions, ToolDefinition};
use toolbay_sandbox::Denial;
use toolbay_schema::suggest::shorten;
use toolbay_system::locks::Mutex;
use toolbay_system::{entries_of, private_folder};

use crate::Root;

const FOLDER: &str = "log";
const LARGEST_FILE: u64 = 256 << 10;
const LONGEST_TEXT: usize = 2000;
/// The log of a root is deleted once nothing has been added for so long.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
/// Within this time, the same entry is written once.
const REPEATS_WITHIN: Duration = Duration::from_secs(1);

/// What an entry is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "each name says it")]
pub enum LogKind {
    Denied,
    Changed,
    Reached,
    Failed,
    Crashed,
    Printed,
}

impl LogKind {
    /// As JSON has it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// One line of the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogEntry {
    /// In RFC 3339, and UTC.
    pub time: String,
    /// The toolkit's name.
    pub toolkit: String,
    /// What it is about.
    pub kind: LogKind,
    /// A path, a host and port, or a line. A toolkit has chosen it.
    pub text: String,
    /// The grants that would lift a denial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needs: Option<Permissions>,
}

/// Where one toolkit's entries go. The default drops them. A log that cannot be written stops nothing.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ToolkitLog {
    folder: Option<PathBuf>,
    toolkit: String,
    /// For the records that go to `tracing`.
    #[serde(skip)]
    pub root: String,
    #[serde(skip)]
    recent: Arc<Mutex<Option<Recent>>>,
}

struct Recent {
    since: Instant,
    entries: HashSet<(LogKind, String)>,
}

impl ToolkitLog {
    /// That of `toolkit` in `root`.
    pub fn of(root: &Root, toolkit: &str) -> Self {
        // The name becomes a path.
        let folder = root
            .record_in(FOLDER)
            .ok()
            .filter(|folder| ToolDefinition::is_valid_name(toolkit) && folder.to_str().is_some());
        Self { folder, toolkit: toolkit.to_owned(), ..Self::default() }
    }

    /// A long `text` is cut.
    pub fn add(&self, kind: LogKind, text: &str) {
        self.add_with(kind, text, None);
    }

    /// Adds what the sandbox has seen, unless it is a denial that programs expect.
    #[cfg(target_os = "linux")]
    pub fn add_event(&self, event: &toolbay_sandbox::Event) {
        use toolbay_sandbox::{Event, Weight};

        match event {
            Event::Denied(denial) if denial.weight == Weight::Always => self.add_denial(denial),
            Event::Denied(_) => {}
            Event::Changed(path) => self.add(LogKind::Changed, path),
            Event::Reached(server) => self.add(LogKind::Reached, server),
        }
    }

    /// Adds it with the grants that would lift it.
    pub fn add_denial(&self, denial: &Denial) {
        let needs = Some(denial.needs.clone()).filter(|needs| *needs != Permissions::default());
        self.add_with(LogKind::Denied, &denial.to_string(), needs);
    }

    fn add_with(&self, kind: LogKind, text: &str, needs: Option<Permissions>) {
        let Some(folder) = &self.folder else { return };
        let text = shorten(text, LONGEST_TEXT);
        if kind != LogKind::Printed && self.is_a_repeat(kind, &text) {
            return;
        }
        let time = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
        let entry = LogEntry { time, toolkit: self.toolkit.clone(), kind, text, needs };
        let _ = append(&folder.join(format!("{}.{}.jsonl", self.toolkit, kind.name())), &entry);
    }

    fn is_a_repeat(&self, kind: LogKind, text: &str) -> bool {
        let mut recent = self.recent.lock();
        recent.take_if(|recent| recent.since.elapsed() > REPEATS_WITHIN || recent.entries.len() > 1000);
        let recent = recent.get_or_insert_with(|| Recent { since: Instant::now(), entries: HashSet::new() });
        !recent.entries.insert((kind, text.to_owned()))
    }
}

fn append(path: &Path, entry: &LogEntry) -> io::Result<()> {
    let open = || File::options().create(true).append(true).open(path);
    let mut file = open().or_else(|_| start_folder(path.parent().unwrap_or(path)).and_then(|()| open()))?;
    let mut line = serde_json::to_vec(entry)?;
    line.push(b'\n');
    file.write_all(&line)?;
    if file.metadata()?.len() > LARGEST_FILE {
        fs::rename(path, path.with_extension("old"))?;
    }
    Ok(())
}

/// Makes a root's folder, and deletes those that are no longer used.
fn start_folder(folder: &Path) -> io::Result<()> {
    let is_old = |path: &Path| {
        path.metadata()
            .and_then(|facts| facts.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR))
    };
    for other in entries_of(folder.parent().unwrap_or(folder)) {
        if is_old(&other) && entries_of(&other).iter().all(|file| is_old(file)) {
            let _ = fs::remove_dir_all(other);
        }
    }
    private_folder(folder)
}

/// The entries of one toolkit of `root`, or of all, oldest first.
pub fn read_log(root: &Root, toolkit: Option<&str>) -> Vec<LogEntry> {
    let Ok(folder) = root.record_in(FOLDER) else { return Vec::new() };
    let mut entries: Vec<LogEntry> = Vec::new();
    for file in entries_of(&folder) {
        let bytes = fs::read(file).unwrap_or_default();
        // The last line may still be written.
        entries.extend(bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()));
    }
    entries.retain(|entry| toolkit.is_none_or(|name| entry.toolkit == name));
    entries.sort_by(|a, b| a.time.cmp(&b.time));
    entries
}
