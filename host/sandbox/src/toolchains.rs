//! The user's own compilers and interpreters, and the folders that each needs to run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::paths::{as_grant, is_inside_any, real_path, start_of};
use crate::system;

#[rustfmt::skip]
const PROGRAMS: &[&str] = &[
    "python", "python3", "uv", "node", "npm", "pnpm", "yarn", "bun", "deno", "cargo", "go", "java", "mvn", "ruby", "git",
];
/// The files, from the home folder, that may name a mirror of a registry.
const SETTINGS: &[&str] =
    &[".npmrc", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".cargo/config.toml", "/etc/pip.conf"];

/// What to grant for reading, so that the programs on this process's `PATH` are the ones that run in a sandbox.
pub fn toolchains_on_path(root: &Path) -> Vec<String> {
    let mut found = BTreeSet::new();
    let home = real_path(&dirs::home_dir().unwrap_or_default());
    let path = std::env::var_os("PATH").unwrap_or_default();
    for name in PROGRAMS {
        let mut places = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
        if let Some(program) =
            places.find_map(|folder| Some(folder.canonicalize().ok()?.join(name)).filter(|it| it.is_file()))
        {
            found.extend(installation_of(&program, &home));
            found.extend(program.canonicalize().iter().flat_map(|real| installation_of(real, &home)));
        }
    }
    let is_without_a_login = |file: &PathBuf| {
        let text = start_of(file, 1 << 16).to_lowercase();
        file.is_file() && !["_auth", "token", "password", "@"].iter().any(|word| text.contains(word))
    };
    found.extend(SETTINGS.iter().map(|file| home.join(file)).filter(is_without_a_login));
    let mut covered = system::readable(true, false);
    covered.push(root.to_owned());
    let mut grants = Vec::new();
    for path in found {
        if !is_inside_any(&path, &covered) {
            grants.push(as_grant(root, &path));
            covered.push(path);
        }
    }
    grants
}

/// What must be readable for `program` to run: no more than its own installation.
pub fn installation_of(program: &Path, home: &Path) -> Vec<PathBuf> {
    let Some(bin) = program.parent().filter(|folder| folder.ends_with("bin") || folder.ends_with("shims")) else {
        return vec![program.to_owned()];
    };
    let top = bin.parent().unwrap_or(bin);
    if bin.join("rustup").exists() {
        let toolchains = std::env::var_os("RUSTUP_HOME").map_or_else(|| home.join(".rustup"), PathBuf::from);
        return [bin.to_owned()].into_iter().chain(toolchains.canonicalize()).collect();
    }
    if program.ends_with("uv") {
        return [bin.to_owned()].into_iter().chain(home.join(".local/share/uv/python").canonicalize()).collect();
    }
    let is_shared = top.parent().is_none()
        || [home, &home.join(".local"), Path::new("/usr"), Path::new("/usr/local")].contains(&top);
    let manages_versions = ["versions", "installs"].iter().any(|name| top.join(name).is_dir());
    // A project of the user's can have `bin` and `lib` too.
    let is_an_installation =
        ["lib", "libexec", "pkg"].iter().any(|name| top.join(name).is_dir()) && !top.join(".git").exists();
    vec![if !is_shared && (manages_versions || is_an_installation) { top } else { bin }.to_owned()]
}
