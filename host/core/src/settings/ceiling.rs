//! The most that an app lets any toolkit have.

use std::path::{Path, PathBuf};

use toolbay_abi::Permissions;
use toolbay_abi::host::Grant;
use toolbay_abi::message::PathRules;
use toolbay_abi::names::Names;
use toolbay_sandbox::{Reach, Trace, absolute};

/// Why a toolkit in `root` may not have `grants`; `None` if `most` covers them all.
pub fn beyond_ceiling(root: &Path, most: &Permissions, grants: &Permissions) -> Option<String> {
    let real = |path: &String| Trace::of(&absolute(root, path)).destination;
    let mut rules = PathRules::default();
    rules.read = most.read.iter().map(real).collect();
    rules.write = most.write.iter().map(real).collect();
    // Naming a hidden or guarded path would lift what a grant of its folder leaves out.
    let names = Names::new(root, &rules);
    let is_inside = |path: &Path, folders: &[PathBuf]| folders.iter().any(|folder| path.starts_with(folder));
    let reach = Reach::new(&most.net).ok();
    let is_covered = |grant: &Grant| match grant {
        Grant::Read(path) => {
            let path = real(path);
            (is_inside(&path, &rules.read) || is_inside(&path, &rules.write)) && names.refusal_to_read(&path).is_none()
        }
        Grant::Write(path) => {
            let path = real(path);
            is_inside(&path, &rules.write) && names.refusal_to_read(&path).or(names.refusal_to_change(&path)).is_none()
        }
        _ if grant.key() == "net" => {
            reach.as_ref().is_some_and(|reach| reach.covers(grant.entry().unwrap_or_default()))
        }
        _ => false,
    };
    let beyond: Vec<String> =
        grants.missing_from(most).iter().filter(|grant| !is_covered(grant)).map(Grant::to_string).collect();
    (!beyond.is_empty()).then(|| format!("this app lets no toolkit {}", beyond.join(", or ")))
}
