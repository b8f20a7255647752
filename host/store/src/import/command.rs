//! The grants of a server that is a command, from its words and its variables.

use std::path::{Path, PathBuf};

use toolbay_system::expand_home;

use super::needs::{Needs, is_too_wide};
use super::values::literal;
use super::{Mount, known, launchers, python};

/// Gives `mount` its grants, and its program a whole path. Its client starts it in `workspace`, or in `cwd`.
pub(super) fn add_grants(mut needs: Needs<'_>, mount: &mut Mount, workspace: &Path, cwd: Option<&str>) {
    let folder = workspace.join(expand_home(cwd.map(|cwd| needs.value(cwd)).unwrap_or_default().into()));
    let mut needs_folder = cwd.is_some();
    if needs_folder && !is_too_wide(&folder) {
        needs.add_read(&folder);
    }
    for written in mount.config.command.iter_mut().skip(1).chain(&mut mount.config.args) {
        let word = needs.value(written);
        make_portable(written, needs.root);
        let option = word.split_once('=').filter(|(name, _)| name.starts_with('-'));
        needs_folder |= needs.add_value(option.map_or(&word, |(_, value)| value), &folder, false);
    }
    for (name, written) in &mut mount.config.env {
        let value = needs.value(written);
        // That is read again below, to find the program.
        if name != "PATH" {
            make_portable(written, needs.root);
        }
        if ["PATH", "PYTHONPATH", "NODE_PATH"].contains(&name.as_str()) {
            let listed = std::env::split_paths(&value).filter(|listed| !is_too_wide(listed));
            listed.for_each(|listed| needs.add_read(&folder.join(listed)));
        } else if name != "HOME" {
            needs_folder |= needs.add_value(&value, &folder, name.ends_with("FILE_PATH"));
        }
    }
    if needs_folder {
        mount.config.cwd = Some(needs.path_text(&folder));
    }

    if let Some(package) = mount.package.clone() {
        let root = needs.root;
        needs.finish(mount);
        return known::add_needs(&package, root, mount);
    }
    let given = PathBuf::from(needs.value(&mount.config.command[0]));
    let name = given.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let search = mount.config.env.get("PATH").map(|path| needs.value(path).into()).or(std::env::var_os("PATH"));
    let program = match python::Interpreter::on_path(&given) {
        Some(interpreter) => Some(interpreter.grant(&mut needs, mount)),
        None => which::which_in(expand_home(given), search, &folder).ok(),
    };
    if let Some(program) = program {
        needs.add_program(&program);
        mount.config.command[0] = literal(&program.to_string_lossy());
    }
    launchers::add_needs(&name, &mut needs, mount);
    needs.finish(mount);
}

/// Has a path in the root or the home folder, alone or after `=`, hold for a teammate too. In the sandbox, `~` would be
/// the server's private home.
fn make_portable(word: &mut String, root: &Path) {
    let start = word.find('=').filter(|at| !word[..*at].contains('/')).map_or(0, |at| at + 1);
    let home = std::env::var("HOME").ok().filter(|home| home.len() > 1);
    let of_home = home.into_iter().flat_map(|home| [(home, "${HOME}"), ("~".to_owned(), "${HOME}")]);
    for (folder, name) in [(root.display().to_string(), "{toolbay.root}")].into_iter().chain(of_home) {
        if word[start..].strip_prefix(&folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) {
            return word.replace_range(start..start + folder.len(), name);
        }
    }
}
