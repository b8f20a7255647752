//! `uvx` and `npx` download a server before they run it.
//!
//! Where from is up to the user's own settings, which the sandbox hides. So the programs on the user's `PATH` are
//! asked, in an empty folder, and never one that the imported file names.

use super::Mount;
use super::needs::Needs;
use super::values::literal;
use crate::guess::url_may_hold_a_secret;
use crate::servers::{Indexes, MASK, Registries, ask};

pub(super) fn add_needs(program: &str, needs: &mut Needs<'_>, mount: &mut Mount) {
    let is_known = match program {
        "uvx" | "uv" => add_uv(needs, mount),
        "npx" | "npm" | "pnpm" | "pnpx" | "bunx" => add_npm(needs, mount),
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

/// Sets a variable, unless the server has it already. The user must supply one that may hold a secret, and the server
/// does not start until then: it would download from the public registry instead.
fn set(mount: &mut Mount, name: &str, value: &str) {
    if mount.config.env.contains_key(name) {
        return;
    }
    let mut written = literal(value);
    if value.contains(MASK) || value.split(' ').any(url_may_hold_a_secret) {
        let variable = format!("toolbay_{name}").to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        mount.notes.push(format!("the URL of your registry may hold a secret, which the server would see; to agree, put it in {variable} in .toolbay/.env"));
        written = format!("${{{variable}}}");
    }
    mount.config.env.insert(name.to_owned(), written);
}

fn add_uv(needs: &mut Needs<'_>, mount: &mut Mount) -> Option<()> {
    // `uvx` only starts the `uv` beside it.
    needs.add_program(&std::path::Path::new(&mount.config.command[0]).with_file_name("uv"));
    let python = ask("uv", &["python", "find", "--system"], "").ok()?;
    needs.add_program(python.as_ref());
    set(mount, "UV_PYTHON", &python);

    let indexes = Indexes::ask().ok()?;
    indexes.urls(None).iter().for_each(|url| needs.add_url(url));
    set(mount, "UV_DEFAULT_INDEX", &indexes.usual);
    if !indexes.others.is_empty() {
        set(mount, "UV_INDEX", &indexes.others.join(" "));
    }
    Some(())
}

fn add_npm(needs: &mut Needs<'_>, mount: &mut Mount) -> Option<()> {
    let registries = Registries::ask().ok()?;
    for (key, url) in [("registry".to_owned(), registries.usual)].into_iter().chain(registries.of_scopes) {
        needs.add_url(&url);
        set(mount, &format!("npm_config_{key}"), &url);
    }
    Some(())
}
