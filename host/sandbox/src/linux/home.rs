//! A home folder for programs, which few run without.
//!
//! It is a private one, so their caches are their own: a package that a toolkit has tampered with never reaches the
//! user's projects. What is granted of the user's home folder appears in it as a link.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::Policy;

/// Call it once the process is confined, as an earlier one may have left links in the folder.
pub(super) fn arrange(policy: &Policy, temporary: Option<&Path>) -> Option<PathBuf> {
    let grants = || policy.readable.iter().chain(&policy.writable);
    if let Some(real) = policy.home.as_ref().filter(|real| grants().any(|grant| real.starts_with(grant))) {
        return Some(real.clone());
    }
    let home = policy.state.as_deref().or(temporary)?.join("home");
    fs::create_dir_all(&home).ok()?;
    for grant in grants().filter(|grant| !grant.starts_with(&policy.root)) {
        if let Some(inside) = policy.home.as_ref().and_then(|real| grant.strip_prefix(real).ok()) {
            let link = home.join(inside);
            // Whatever is there already stays.
            let _ = fs::create_dir_all(link.parent().unwrap_or(&home)).and_then(|()| symlink(grant, link));
        }
    }
    Some(home)
}
