//! What the checks found, for people and for programs.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Every check, in the order in which they are shown.
const CHECKS: [&str; 14] = [
    "manifest",
    "panic",
    "symbols",
    "settings",
    "create",
    "unknown-tool",
    "unknown-message",
    "lifecycle",
    "messages",
    "names",
    "descriptions",
    "schemas",
    "dialects",
    "calls",
];

/// What one check found. A fault fails it, and a warning does not.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Findings {
    pub(super) faults: Vec<String>,
    pub(super) warnings: Vec<String>,
    /// What later checks build on.
    pub(super) value: Value,
}

impl Findings {
    pub(super) fn fault(cause: String) -> Self {
        Self { faults: vec![cause], ..Self::default() }
    }

    /// A pass, with a value for later checks.
    pub(super) fn of(value: Value) -> Self {
        Self { value, ..Self::default() }
    }
}

pub(super) struct Report {
    pub(super) plugin: Option<String>,
    seed: u64,
    done: Vec<(&'static str, Findings)>,
}

/// One check, as it is shown.
struct Row<'a> {
    name: &'static str,
    /// `None` if the check was skipped.
    found: Option<&'a Findings>,
}

impl Row<'_> {
    fn status(&self) -> &'static str {
        match self.found {
            None => "skipped",
            Some(found) if !found.faults.is_empty() => "failed",
            Some(found) if !found.warnings.is_empty() => "warning",
            Some(_) => "passed",
        }
    }

    fn messages(&self) -> Vec<&String> {
        let Some(found) = self.found else { return Vec::new() };
        found.faults.iter().chain(&found.warnings).collect()
    }
}

impl Report {
    pub(super) fn new(seed: u64) -> Self {
        Self { plugin: None, seed, done: Vec::new() }
    }

    /// Returns the check's value, unless it failed.
    pub(super) fn add(&mut self, name: &'static str, mut found: Findings) -> Option<Value> {
        let value = if found.faults.is_empty() { Some(found.value.take()) } else { None };
        self.done.push((name, found));
        value
    }

    pub(super) fn make_warnings_of(&mut self, checks: &[&str]) {
        for (_, found) in self.done.iter_mut().filter(|(name, _)| checks.contains(name)) {
            found.warnings.append(&mut found.faults);
        }
    }

    pub(super) fn has_passed(&self) -> bool {
        self.done.iter().all(|(_, found)| found.faults.is_empty())
    }

    fn rows(&self) -> [Row<'_>; CHECKS.len()] {
        CHECKS.map(|name| {
            let found = self.done.iter().find(|(done, _)| *done == name).map(|(_, found)| found);
            Row { name, found }
        })
    }

    pub(super) fn to_json(&self) -> Value {
        let checks =
            self.rows().map(|row| json!({"name": row.name, "status": row.status(), "messages": row.messages()}));
        json!({"plugin": self.plugin, "passed": self.has_passed(), "seed": self.seed, "checks": checks})
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for row in self.rows() {
            let hint = if row.name == "calls" && row.found.is_none() { " (--call runs the real tools)" } else { "" };
            writeln!(f, "{:<8} {}{hint}", row.status(), row.name)?;
            for message in row.messages() {
                writeln!(f, "           {message}")?;
            }
        }
        let verdict = if self.has_passed() { "passed" } else { "failed" };
        write!(f, "{} {verdict}.", self.plugin.as_deref().unwrap_or("The plugin"))
    }
}
