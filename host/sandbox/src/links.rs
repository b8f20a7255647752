//! Follows a path as the system does, and notes what could make it lead elsewhere.

use std::path::{Path, PathBuf};

/// As many as the system follows for one path, in all.
const MOST_LINKS: usize = 40;

/// Where an absolute path leads. No path in it has a link before its last part.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Trace {
    /// Each link on the way, and then the end, or else the first part that does not exist.
    pub entries: Vec<PathBuf>,
    /// The real path; `None` if there is nothing there.
    pub end: Option<PathBuf>,
    /// The real path, even if nothing is there yet.
    pub destination: PathBuf,
}

impl Trace {
    /// Follows `path`.
    pub fn of(path: &Path) -> Self {
        let mut trace = Self::default();
        let mut links = 0;
        let mut exists = true;
        // In reverse, so that a link's target can take its place.
        let parts_of =
            |path: &Path| path.components().rev().map(|part| part.as_os_str().to_owned()).collect::<Vec<_>>();
        let mut rest = parts_of(path);
        while let Some(part) = rest.pop() {
            let real = &mut trace.destination;
            if part == ".." {
                real.pop();
                continue;
            }
            if part != "." {
                real.push(part);
            }
            if !exists {
                continue;
            }
            if let Ok(target) = real.read_link() {
                trace.entries.push(real.clone());
                links += 1;
                if links > MOST_LINKS {
                    return trace;
                }
                real.pop();
                rest.extend(parts_of(&target));
            } else if !real.exists() {
                trace.entries.push(real.clone());
                exists = false;
            }
        }
        if exists {
            trace.entries.push(trace.destination.clone());
            trace.end = Some(trace.destination.clone());
        }
        trace
    }
}
