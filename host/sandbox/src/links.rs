//! Follows a path as the system does, and notes what could make it lead elsewhere.

use std::path::{Component, Path, PathBuf};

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
}

impl Trace {
    /// Follows `path`.
    pub fn of(path: &Path) -> Self {
        let mut entries = Vec::new();
        let end = follow(path, &mut 0, &mut entries);
        Self { entries, end }
    }
}

fn follow(path: &Path, links: &mut usize, entries: &mut Vec<PathBuf>) -> Option<PathBuf> {
    let mut real = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(component);
        if let Ok(target) = real.read_link() {
            entries.push(real.clone());
            *links += 1;
            if *links > MOST_LINKS {
                return None;
            }
            real.pop();
            real = follow(&real.join(target), links, entries)?;
        } else if !real.exists() {
            entries.push(real);
            return None;
        }
    }
    entries.push(real.clone());
    Some(real)
}
