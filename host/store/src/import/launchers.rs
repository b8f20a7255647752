//! `uvx` and `npx` download a server before they run it.
//!
//! Where from is up to the user's own settings, which the sandbox hides. So the programs on the user's `PATH` are
//! asked, in an empty folder, and never one that the imported file names.

use std::process::{Command, Stdio};

use super::Mount;
use super::reach::Reach;
use super::values::literal;

/// What `program` prints, if it is there and succeeds.
pub(super) fn output_of(program: &str, arguments: &[&str]) -> Option<String> {
    let empty = tempfile::tempdir().ok()?;
    std::fs::write(empty.path().join("requirements.in"), "pip").ok()?;
    let mut command = Command::new(which::which(program).ok()?);
    let output = command.args(arguments).current_dir(empty.path()).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

pub(super) fn add_needs(program: &str, reach: &mut Reach<'_>, mount: &mut Mount) {
    let is_known = match program {
        "uvx" | "uv" => add_uv(reach, mount),
        "npx" | "npm" | "pnpm" | "pnpx" | "bunx" => add_npm(reach, mount),
        "docker" | "podman" => {
            let note = "a container cannot be started from the sandbox; run the server's own command instead, or set \
                        isolation = \"process\" in its table";
            return mount.notes.push(note.to_owned());
        }
        _ => return,
    };
    mount.is_slow_to_start = true;
    if is_known.is_none() {
        let note = "where it downloads from could not be found out; add each host that it is denied to `net`";
        mount.notes.push(note.to_owned());
    }
}

/// Sets a variable, unless the server has it already. A URL with a password is left to the user.
fn set(mount: &mut Mount, name: &str, value: &str) {
    if url::Url::parse(value).is_ok_and(|url| url.password().is_some()) {
        return mount.notes.push(format!("your registry needs a password; set {name} in its `env`"));
    }
    mount.config.env.entry(name.to_owned()).or_insert(literal(value));
}

fn add_uv(reach: &mut Reach<'_>, mount: &mut Mount) -> Option<()> {
    // `uvx` only starts the `uv` beside it.
    reach.add_program(&std::path::Path::new(&mount.config.command[0]).with_file_name("uv"));
    let python = output_of("uv", &["python", "find", "--system"])?;
    reach.add_program(python.as_ref());
    set(mount, "UV_PYTHON", &python);

    // Resolving any package shows the index, and the host that has the files.
    let resolve = ["pip", "compile", "requirements.in", "--no-header", "--no-build"];
    let index = output_of("uv", &[&resolve[..], &["--emit-index-url"]].concat())?;
    let index = index.lines().find_map(|line| line.strip_prefix("--index-url "))?;
    reach.add_url(index);
    set(mount, "UV_DEFAULT_INDEX", index);
    let lock = output_of("uv", &[&resolve[..], &["--format", "pylock.toml"]].concat())?;
    lock.split('"').for_each(|part| reach.add_url(part));
    Some(())
}

fn add_npm(reach: &mut Reach<'_>, mount: &mut Mount) -> Option<()> {
    let registry = output_of("npm", &["config", "get", "registry"])?;
    reach.add_url(&registry);
    set(mount, "npm_config_registry", &registry);
    for (key, url) in crate::servers::registries_of_scopes().ok()? {
        reach.add_url(&url);
        set(mount, &format!("npm_config_{key}"), &url);
    }
    Some(())
}
