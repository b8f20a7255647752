//! `log`.

use std::collections::HashSet;
use std::fs::File;
use std::time::Duration;

use anyhow::Result;
use toolbay::Root;
use toolbay_root::log::{LogEntry, LogKind, read_log};

use crate::terminal::{one_line, print};

const LOOK_EVERY: Duration = Duration::from_millis(200);

pub fn run(root: &Root, toolkit: Option<&str>, json: bool, follow: bool, output: &File) -> Result<()> {
    let mut shown = HashSet::new();
    loop {
        let mut lines = Vec::new();
        let mut kept = HashSet::new();
        for entry in read_log(root, toolkit) {
            let whole = serde_json::to_string(&entry)?;
            if !shown.contains(&whole) {
                lines.push(if json { whole.clone() } else { describe(&entry) });
            }
            kept.insert(whole);
        }
        shown = kept;
        if !lines.is_empty() {
            print(output, &lines.join("\n"))?;
        } else if !follow {
            eprintln!("The log of {} is empty.", toolkit.map_or("this root".to_owned(), |name| format!("`{name}`")));
        }
        if !follow {
            return Ok(());
        }
        std::thread::sleep(LOOK_EVERY);
    }
}

fn describe(LogEntry { time, toolkit, kind, text, needs }: &LogEntry) -> String {
    let seconds = time.split('.').next().unwrap_or(time);
    let text = if *kind == LogKind::Denied { text.trim_start_matches("refused to ") } else { text };
    let fix = needs.as_ref().and_then(|needs| toolbay_sandbox::how_to_allow(toolkit, needs));
    let fix = fix.map(|fix| format!(". {}", fix.replace("The user can", "You can"))).unwrap_or_default();
    one_line(&format!("{seconds}Z  {toolkit}  {:7}  {text}{fix}", kind.name()))
}
