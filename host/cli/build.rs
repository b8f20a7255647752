//! Embeds the SDK's sources, which `toolbay new` puts in each Rust project.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Each crate's folder in a project's copy, and in this workspace.
const CRATES: [(&str, &str); 4] =
    [("abi", "plugin-api/abi"), ("macros", "plugin-api/macros"), ("schema", "host/schema"), ("sdk", "plugin-api/sdk")];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let workspace = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let mut files = vec![("LICENSE".to_owned(), read(&workspace.join("LICENSE"))?)];
    let mut manifests = String::new();
    for (name, source) in CRATES {
        let folder = workspace.join(source);
        println!("cargo::rerun-if-changed={}", folder.display());
        manifests += &read(&folder.join("Cargo.toml"))?;
        for path in files_under(&folder)? {
            let inside = path.strip_prefix(&folder)?.to_string_lossy().replace('\\', "/");
            files.push((format!("{name}/{inside}"), read(&path)?));
        }
    }
    files.push(("Cargo.toml".to_owned(), workspace_manifest(&read(&workspace.join("Cargo.toml"))?, &manifests)));
    fs::write(Path::new(&env::var("OUT_DIR")?).join("sdk.rs"), format!("&{files:?}"))?;
    Ok(())
}

fn read(path: &Path) -> io::Result<String> {
    println!("cargo::rerun-if-changed={}", path.display());
    fs::read_to_string(path)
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

/// The part of the workspace's manifest that the copied crates inherit. `manifests` is the text of theirs.
fn workspace_manifest(workspace: &str, manifests: &str) -> String {
    let members = CRATES.map(|(name, _)| name);
    let mut kept = format!("[workspace]\nresolver = \"3\"\nmembers = {members:?}\n");
    let mut table = "";
    for line in workspace.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let is_title = line.starts_with('[');
        if is_title {
            table = line;
        }
        let is_unused = table == "[workspace.dependencies]" && !is_title && !is_inherited(line, manifests);
        if !table.starts_with("[workspace.") || is_unused {
            continue;
        }
        // Only the host reads raw values, and the feature adds 19 kB to a plugin.
        let mut line = line.replace(", \"raw_value\"", "");
        for (name, source) in CRATES {
            line = line.replace(source, name);
        }
        if is_title {
            kept.push('\n');
        }
        kept += &line;
        kept.push('\n');
    }
    kept
}

fn is_inherited(dependency: &str, manifests: &str) -> bool {
    let name = dependency.split(' ').next();
    manifests.lines().any(|line| line.split([' ', '.']).next() == name && line.contains("workspace"))
}
