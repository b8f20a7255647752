//! What well-known servers need.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use toolbay_sandbox::absolute;

use super::needs::is_too_wide;
use crate::servers::{Package, Registry};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Needs {
    read: Vec<String>,
    write: Vec<String>,
    net: Vec<String>,
    commits: bool,
    installs_from_npm: bool,
    args: Vec<String>,
    env: BTreeMap<String, String>,
}

fn all() -> Result<BTreeMap<String, Needs>, toml_edit::de::Error> {
    toml_edit::de::from_str(include_str!("known.toml"))
}

fn needs_of(package: &Package) -> Option<Needs> {
    all().ok()?.remove(&Package { versions: String::new(), ..package.clone() }.to_string())
}

/// Call it only if the server is to be sandboxed.
pub(crate) fn add_arguments(mount: &mut super::Mount) {
    let needed = mount.package.as_ref().and_then(needs_of).unwrap_or_default().args;
    let missing: Vec<String> = needed.into_iter().filter(|word| !mount.config.args.contains(word)).collect();
    mount.config.args.extend(missing);
}

pub(super) fn add_needs(package: &Package, root: &Path, mount: &mut super::Mount) {
    let Some(needs) = needs_of(package) else { return };
    for (name, value) in needs.env {
        mount.config.env.entry(name).or_insert(value);
    }
    let grants = &mut mount.grants;
    grants.read.extend(needs.read.into_iter().filter(|path| absolute(root, path).exists()));
    // A URL in its settings takes the place of the usual one.
    if grants.net.is_empty() || needs.net == ["*"] {
        grants.net.extend(needs.net);
    }
    if needs.installs_from_npm {
        grants.net.extend(crate::servers::registry_of(&Package { registry: Registry::Npm, ..package.clone() }));
    }
    if grants.write.is_empty() && !is_too_wide(root) {
        grants.write = needs.write;
    }
    if needs.commits {
        let repositories = grants.write.iter().map(|folder| Path::new(folder).join(".git"));
        let repositories = repositories.map(|path| path.strip_prefix(".").unwrap_or(&path).display().to_string());
        grants.write.extend(repositories.filter(|path| absolute(root, path).is_dir()).collect::<Vec<_>>());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_entry_names_a_package_and_hosts_but_none_on_this_machine() {
        for (source, needs) in all().unwrap() {
            assert_eq!(Package::parse(&source).unwrap().to_string(), source);
            let reach = toolbay_sandbox::Reach::new(&needs.net).unwrap();
            assert!(!reach.allows(&"http://localhost".parse().unwrap()), "{source}");
        }
    }
}
