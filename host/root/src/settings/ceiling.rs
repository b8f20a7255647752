//! The most that an app lets any toolkit have.

use std::path::{Path, PathBuf};

use toolbay_abi::Permissions;
use toolbay_abi::host::Grant;
use toolbay_abi::message::PathRules;
use toolbay_abi::names::Names;
use toolbay_sandbox::{Reach, Trace, absolute};
use toolbay_system::variables_in;

use crate::{Error, Root};

/// Why a toolkit in `root` may not have `grants`; `None` if `most` covers them all.
pub fn beyond_ceiling(root: &Path, most: &Permissions, grants: &Permissions) -> Option<String> {
    let real = |path: &String| Trace::of(&absolute(root, path)).destination;
    // A link in the root is the customer's, and must not move the ceiling.
    let is_where_written = |path: &&String| {
        let written = absolute(root, path);
        !written.starts_with(root) || written.iter().any(|part| part == "..") || real(path) == written
    };
    let mut rules = PathRules::default();
    rules.read = most.read.iter().filter(is_where_written).map(real).collect();
    rules.write = most.write.iter().filter(is_where_written).map(real).collect();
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
    let mut but_for_paths = most.clone();
    (but_for_paths.read, but_for_paths.write) = Default::default();
    let mut beyond = grants.missing_from(&but_for_paths);
    beyond.retain(|grant| !is_covered(grant));
    let key = beyond.first()?.key();
    let beyond: Vec<String> = beyond.iter().map(Grant::to_string).collect();
    Some(format!("this app lets no toolkit {} (see `{key}` of its `max_permissions`)", beyond.join(", or ")))
}

/// Under a ceiling, the root's files must not get at the app's environment, or at files elsewhere. `text` is that of the
/// settings.
pub fn check_files_under_ceiling(root: &Root, text: &str, most: &Permissions) -> Result<(), Error> {
    let refuse = |message| Err(Error::Settings { file: root.settings(), line: None, message });
    let settings: serde_json::Value = toml_edit::de::from_str(text).unwrap_or_default();
    let is_the_apps = |name: &&str| std::env::var_os(name).is_some() && !most.env.iter().any(|listed| listed == name);
    if let Some(name) = variables_in(&settings.to_string()).find(is_the_apps) {
        return refuse(format!(
            "${{{name}}} is a variable of the app's, which `env` of its `max_permissions` does not list"
        ));
    }
    check_no_link(&root.private()).or_else(refuse)
}

/// The host follows a link with its own rights, to read a plugin's files or to write a root's. So under a ceiling,
/// nothing at or below `path` may be one.
pub fn check_no_link(path: &Path) -> Result<(), String> {
    let mut unvisited = vec![path.to_owned()];
    while let Some(path) = unvisited.pop() {
        if path.is_symlink() {
            return Err(format!(
                "{} is a link, which this app does not allow; put a copy in its place",
                path.display()
            ));
        }
        unvisited.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
    }
    Ok(())
}

/// Whether `path`, from the root, ends outside it once its links are followed.
pub fn leads_out_of(root: &Root, path: &Path) -> bool {
    !Trace::of(&root.path().join(path)).destination.starts_with(root.path())
}
