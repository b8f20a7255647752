//! The files in which a match may have been missed, which the result must mention.

use std::collections::BTreeMap;

use toolbay_plugin::prelude::*;

const NAMES_SHOWN: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    TooLarge,
    Unreadable,
    NotUtf8,
    Hidden,
}

#[derive(Default)]
pub struct PassedOver {
    paths: BTreeMap<Reason, Vec<String>>,
}

impl PassedOver {
    pub fn add(&mut self, reason: Reason, root: &Path, path: &Path) {
        self.paths.entry(reason).or_default().push(path.strip_prefix(root).unwrap_or(path).display().to_string());
    }

    /// One line for each reason.
    pub fn notes(self) -> Vec<String> {
        let mut notes = Vec::new();
        for (reason, mut paths) in self.paths {
            let what = match reason {
                Reason::TooLarge => "files over 16 MiB were not searched",
                Reason::Unreadable => "files or folders that could not be read were passed over",
                Reason::Hidden => "files that may hold secrets were not searched",
                Reason::NotUtf8 => {
                    "files that are not UTF-8 were searched without their accents and other such letters"
                }
            };
            let count = paths.len();
            paths.sort();
            paths.truncate(NAMES_SHOWN);
            let more = if count > NAMES_SHOWN { ", …" } else { "" };
            notes.push(format!("[{what}: {count} ({}{more})]", paths.join(", ")));
        }
        notes
    }
}
