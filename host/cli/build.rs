//! Embeds the SDK's sources, which `toolbay new` puts in each Rust project.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const CRATES: [&str; 3] = ["abi", "macros", "sdk"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let workspace = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let read = |path: &Path| {
        println!("cargo::rerun-if-changed={}", path.display());
        fs::read_to_string(path)
    };
    let mut files = vec![("LICENSE".to_owned(), read(&workspace.join("LICENSE"))?)];
    let base = workspace.join("plugin-api");
    println!("cargo::rerun-if-changed={}", base.display());
    for path in CRATES.iter().map(|name| files_under(&base.join(name))).collect::<io::Result<Vec<_>>>()?.concat() {
        files.push((path.strip_prefix(&base)?.to_string_lossy().replace('\\', "/"), read(&path)?));
    }
    let members = files.iter().filter(|(name, _)| name.ends_with("Cargo.toml")).map(|(_, text)| text.as_str());
    let manifest = manifest(&read(&workspace.join("Cargo.toml"))?, &members.collect::<String>());
    files.push(("Cargo.toml".to_owned(), manifest));
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("sdk.rs"), format!("&{files:?}"))?)
}

fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(files_under(&path)?);
        } else if path.extension().is_some_and(|end| end == "rs" || end == "toml" || end == "h") {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// The part of the workspace's manifest that `members`, the SDK's own manifests, inherit.
fn manifest(workspace: &str, members: &str) -> String {
    let is_used = |line: &str| {
        let name = line.split(' ').next().unwrap_or_default();
        members.lines().any(|own| own.split([' ', '.']).next() == Some(name) && own.contains("workspace"))
    };
    let (mut kept, mut table) = (format!("[workspace]\nresolver = \"3\"\nmembers = {CRATES:?}\n"), "");
    for line in workspace.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let is_title = line.starts_with('[');
        table = if is_title { line } else { table };
        if table.starts_with("[workspace.") && (is_title || table != "[workspace.dependencies]" || is_used(line)) {
            // Only the host reads raw values, and the feature adds 19 kB to a plugin.
            let line = line.replace("plugin-api/", "").replace(", \"raw_value\"", "");
            kept += &format!("{}{line}\n", if is_title { "\n" } else { "" });
        }
    }
    kept
}
