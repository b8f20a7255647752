//! What the checks found, for people and for programs.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Every check, in the order in which they are shown.
const CHECKS: [&str; 13] = [
    "manifest",
    "panic",
    "symbols",
    "settings",
    "create",
    "unknown-tool",
    "unknown-message",
    "lifecycle",
    "names",
    "descriptions",
    "schemas",
    "dialects",
    "calls",
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Findings {
    pub(super) faults: Vec<String>,
    pub(super) warnings: Vec<String>,
    /// What later checks build on.
    value: Value,
}

impl Findings {
    pub(super) fn fault(cause: String) -> Self {
        Self { faults: vec![cause], ..Self::default() }
    }

    pub(super) fn of(value: Value) -> Self {
        Self { value, ..Self::default() }
    }
}

pub(super) struct Report {
    pub(super) plugin: Option<String>,
    seed: u64,
    done: Vec<(&'static str, Findings)>,
}

impl Report {
    pub(super) fn new(seed: u64) -> Self {
        Self { plugin: None, seed, done: Vec::new() }
    }

    /// Returns the check's value, unless it failed.
    pub(super) fn add(&mut self, name: &'static str, mut found: Findings) -> Option<Value> {
        let value = found.faults.is_empty().then(|| found.value.take());
        self.done.push((name, found));
        value
    }

    pub(super) fn has_passed(&self) -> bool {
        self.done.iter().all(|(_, found)| found.faults.is_empty())
    }

    /// Each check's name, status and messages.
    fn rows(&self) -> [(&'static str, &'static str, Vec<&String>); CHECKS.len()] {
        CHECKS.map(|name| {
            let found = self.done.iter().find(|(known, _)| *known == name).map(|(_, found)| found);
            let status = match found {
                None => "skipped",
                Some(found) if !found.faults.is_empty() => "failed",
                Some(found) if !found.warnings.is_empty() => "warning",
                Some(_) => "passed",
            };
            (name, status, found.into_iter().flat_map(|found| found.faults.iter().chain(&found.warnings)).collect())
        })
    }

    pub(super) fn to_json(&self) -> Value {
        let checks = self.rows().map(|(name, status, said)| json!({"name": name, "status": status, "messages": said}));
        json!({"plugin": self.plugin, "passed": self.has_passed(), "seed": self.seed, "checks": checks})
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, status, messages) in self.rows() {
            let hint = if name == "calls" && status == "skipped" { " (--call runs the real tools)" } else { "" };
            writeln!(f, "{status:<8} {name}{hint}")?;
            messages.iter().try_for_each(|message| writeln!(f, "           {message}"))?;
        }
        let verdict = if self.has_passed() { "passed" } else { "failed" };
        write!(f, "{} {verdict}.", self.plugin.as_deref().unwrap_or("The plugin"))
    }
}
