//! Words a denial: which grant would allow it, and how likely it is to matter.

use std::path::{Path, PathBuf};

use rustix::fs::Access;
use toolbay_abi::names::{Refusal, is_a_folder_of_dependencies};

use crate::toolchains::installation_of;
use crate::{Denial, Policy, Weight};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Read,
    Run,
    /// Changes a file that exists, where it is.
    Write,
    MakeFolder,
    /// Makes, replaces or removes an entry of a folder.
    ChangeEntry,
}

/// Programs look in these for what they can do without.
const NOT_FOR_GRANTS: [&str; 3] = ["/proc", "/sys", "/dev"];
const OF_THE_SYSTEM: [&str; 4] = ["/etc", "/run", "/var", "/usr"];

pub(super) fn for_programs() -> Box<Denial> {
    let mut denial = Denial::new("start", "a program");
    denial.needs.run = true;
    Box::new(denial)
}

pub(super) fn for_sockets() -> Box<Denial> {
    let mut denial = Denial::new("open", "a network socket");
    denial.needs.sockets = true;
    denial.weight = Weight::OnFailure;
    Box::new(denial)
}

/// One that a grant of each of `lifted_by` allows.
pub(super) fn denial(policy: &Policy, action: Action, path: &Path, lifted_by: &[PathBuf]) -> Box<Denial> {
    let verb = match action {
        Action::Read => "read",
        Action::Run => "run",
        Action::Write | Action::MakeFolder | Action::ChangeEntry => "write",
    };
    let mut denial = Denial::new(verb, policy.as_grant(path));
    let list = if verb == "write" { &mut denial.needs.write } else { &mut denial.needs.read };
    list.extend(lifted_by.iter().map(|path| policy.as_grant(path)));
    denial.weight = weight(policy, action, path);
    Box::new(denial)
}

pub(super) fn with_reason(policy: &Policy, action: Action, path: &Path, reason: &str) -> Box<Denial> {
    Box::new(denial(policy, action, path, &[]).because(reason))
}

pub(super) fn by_name(policy: &Policy, action: Action, path: &Path, refusal: &Refusal) -> Box<Denial> {
    let mut denial = denial(policy, action, path, &refusal.lifted_by()).because(refusal);
    if *refusal == Refusal::Private && action == Action::Read {
        denial.weight = Weight::IfNamed;
    }
    Box::new(denial)
}

/// For a path outside the grants.
pub(super) fn not_granted(policy: &Policy, action: Action, path: &Path) -> Box<Denial> {
    let folder = path.parent().unwrap_or(path);
    let is_too_wide = folder.parent().is_none() || policy.home.as_deref() == Some(folder);
    let mut outward: Vec<&Path> = path.ancestors().take_while(|above| !policy.root.starts_with(above)).collect();
    outward.reverse();
    // One file of these is of no use without the others.
    let whole = outward.into_iter().find(|above| above.ends_with(".git") || is_a_folder_of_dependencies(above));
    let lifted_by = match (action, whole) {
        _ if is_not_for_grants(path) || !may_the_user(action, path) => Vec::new(),
        (Action::Run, _) => installation_of(path, policy.home.as_deref().unwrap_or(&policy.root)),
        (_, Some(whole)) => vec![whole.to_owned()],
        (Action::ChangeEntry, None) if !is_too_wide => vec![folder.to_owned()],
        _ => vec![path.to_owned()],
    };
    let mut denial = denial(policy, action, path, &lifted_by);
    // A missing grant whose name has an extension would be made as a file.
    if let (Action::MakeFolder, Some(_), [grant]) = (action, path.extension(), &mut denial.needs.write[..]) {
        grant.push('/');
    }
    denial
}

/// No grant gives more than the user has.
fn may_the_user(action: Action, path: &Path) -> bool {
    let (place, access) = match action {
        Action::Read | Action::Run => (path, Access::READ_OK),
        Action::Write => (path, Access::WRITE_OK),
        Action::MakeFolder | Action::ChangeEntry => (path.parent().unwrap_or(path), Access::WRITE_OK),
    };
    rustix::fs::access(place, access).is_ok()
}

fn is_not_for_grants(path: &Path) -> bool {
    NOT_FOR_GRANTS.iter().any(|folder| path.starts_with(folder)) && !path.starts_with("/dev/shm")
}

fn weight(policy: &Policy, action: Action, path: &Path) -> Weight {
    // Runtimes list each folder above their files, and Python saves what it compiles wherever it can.
    let is_on_the_way = action == Action::Read
        && policy
            .readable
            .iter()
            .chain(&policy.writable)
            .chain(&policy.state)
            .chain([&policy.root])
            .any(|it| it.starts_with(path));
    if is_not_for_grants(path)
        || OF_THE_SYSTEM.iter().any(|folder| path == *folder)
        || path.iter().any(|name| name == "__pycache__")
        || (is_on_the_way && path != policy.root)
    {
        return Weight::IfNamed;
    }
    let is_of_the_system =
        OF_THE_SYSTEM.iter().any(|folder| path.starts_with(folder)) && !path.starts_with(&policy.root);
    // Even `git status` tries to refresh the index, and a wheel's OpenSSL looks for settings where it was built.
    let is_a_habit = path.ends_with("index.lock") || path.ends_with("openssl.cnf");
    if is_on_the_way || is_a_habit || (is_of_the_system && action != Action::Run) {
        return Weight::OnFailure;
    }
    Weight::Always
}
