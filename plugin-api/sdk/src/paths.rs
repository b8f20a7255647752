//! Keeping a path inside the root.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, Result, bail};

/// Holds settings, secrets and plugins: whoever can write there can run code.
const PRIVATE: &str = ".toolbay";

/// Resolves `path` against `root` as the system would, and refuses it unless it ends inside.
/// The path need not exist.
pub(crate) fn inside(root: &Path, path: &Path) -> Result<PathBuf> {
    let root = root.canonicalize().with_context(|| format!("cannot open the root folder {}", root.display()))?;
    let shown = path.display();
    let mut resolved = root.clone();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            Component::Prefix(_) | Component::RootDir => resolved.push(component),
            Component::Normal(name) => {
                resolved.push(name);
                if resolved.is_symlink() {
                    // Writing through a dangling link would create its target, wherever that is.
                    resolved = resolved.canonicalize().with_context(|| format!("`{shown}` is a broken link"))?;
                }
            }
        }
    }
    let Ok(relative) = resolved.strip_prefix(&root) else {
        bail!("`{shown}` is outside the root folder; give a path inside it, such as \".\"");
    };
    let is_private = relative.iter().any(|name| name.eq_ignore_ascii_case(PRIVATE))
        || root.join(PRIVATE).canonicalize().is_ok_and(|private| resolved.starts_with(private));
    if is_private {
        bail!("`{shown}` is inside {PRIVATE}/, which tools may not touch");
    }
    Ok(resolved)
}
