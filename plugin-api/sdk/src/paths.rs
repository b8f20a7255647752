//! Keeping a path inside the root.

#[cfg(not(windows))]
pub(crate) use std::fs::canonicalize;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, Result, bail};
// As the host names the root: without the `\\?\` that many programs refuse.
#[cfg(windows)]
pub(crate) use dunce::canonicalize;

/// Holds settings, secrets and plugins: whoever can write there can run code.
const PRIVATE: &str = ".toolbay";

/// Resolves `path` against `root` as the system would, and refuses it unless it ends inside.
/// The path need not exist.
pub(crate) fn inside(root: &Path, path: &Path) -> Result<PathBuf> {
    let root = canonicalize(root).with_context(|| format!("cannot open the root folder {}", root.display()))?;
    let shown = path.display();
    let mut resolved = root.clone();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                resolved.pop();
            }
            Component::Prefix(_) | Component::RootDir => resolved.push(component),
            Component::Normal(name) => {
                // Windows reads `.toolbay.` and `.toolbay::$INDEX_ALLOCATION` as `.toolbay`.
                let text = name.to_string_lossy();
                if cfg!(windows) && (text.ends_with(['.', ' ']) || text.contains(':')) {
                    bail!("`{shown}` is no valid path: a name cannot hold a colon, or end in a dot or a space");
                }
                resolved.push(name);
                // On Windows a file may also be reached by a short name, such as `TOOLBA~1`.
                if resolved.is_symlink() || (cfg!(windows) && resolved.exists()) {
                    // Writing through a dangling link would create its target, wherever that is.
                    resolved = canonicalize(&resolved).with_context(|| format!("`{shown}` is a broken link"))?;
                }
            }
        }
    }
    let Ok(relative) = resolved.strip_prefix(&root) else {
        bail!("`{shown}` is outside the root folder; give a path inside it, such as \".\"");
    };
    let is_private = relative.iter().any(|name| name.eq_ignore_ascii_case(PRIVATE))
        || canonicalize(root.join(PRIVATE)).is_ok_and(|private| resolved.starts_with(private));
    if is_private {
        bail!("`{shown}` is inside {PRIVATE}/, which tools may not touch");
    }
    Ok(resolved)
}
