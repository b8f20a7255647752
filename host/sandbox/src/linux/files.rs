//! Which files the process may open, and whom it may signal: Landlock.
#![allow(unsafe_code, reason = "the `landlock` crate does not tell the ABI before it restricts")]

use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, LandlockStatus, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};

use super::mounts::PrivateMounts;
use crate::policy::Policy;
use crate::{Error, Machine, Unavailable, system};

const KNOWN: ABI = ABI::V9;

type Rights = BitFlags<AccessFs>;
type Rule = (PathBuf, Rights);

/// A part of a grant.
pub(super) enum Part {
    Whole(PathBuf),
    /// A folder that holds something unreadable, and so is granted entry by entry.
    NamesOnly(PathBuf),
}

/// 0 if there is no Landlock.
pub(super) fn landlock_abi() -> u32 {
    const VERSION: libc::c_uint = 1;
    // SAFETY: with this flag, the call reads no memory.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, VERSION) };
    u32::try_from(version).unwrap_or(0)
}

pub(super) fn restrict(
    policy: &Policy,
    machine: &Machine,
    has_network: bool,
    mounts: &PrivateMounts,
) -> Result<(), Error> {
    let allow = &policy.grants.allow;
    let mut read = AccessFs::ReadFile | AccessFs::ReadDir;
    if allow.run {
        read |= AccessFs::Execute;
    }
    let write = read | (AccessFs::from_write(KNOWN) & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev));
    let device = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate;

    let mut rules = vec![(policy.code.clone(), read), ("/dev/null".into(), device)];
    if mounts.terminals {
        rules.extend(["/dev/pts", "/dev/ptmx", "/dev/tty"].map(|path| (path.into(), device | AccessFs::IoctlDev)));
    }
    let mut system = system::readable(allow.run, has_network);
    system.extend(policy.certificates.iter().cloned().chain(mounts.proc.then(|| "/proc".into())));
    // No mount hides a protected path in a system folder, such as a root under /usr/share.
    let mut parts: Vec<Part> = system.iter().flat_map(|path| readable_parts(policy, path)).collect();
    for grant in policy.readable.iter().chain(&policy.writable) {
        match machine.no_namespaces {
            None => parts.push(Part::Whole(grant.clone())),
            Some(_) => parts.extend(readable_parts(policy, grant)),
        }
    }
    rules.extend(parts.into_iter().map(|part| match part {
        Part::Whole(path) => (path, read),
        Part::NamesOnly(folder) => (folder, AccessFs::ReadDir.into()),
    }));
    let covers = mounts.tracked.iter().map(|tracked| &tracked.folder);
    rules.extend(policy.state.iter().chain(&mounts.temporary).chain(covers).map(|path| (path.clone(), write)));
    // With a broker, the process itself has no right to change anything in a grant.
    if !machine.has_broker {
        rules.extend(policy.writable.iter().map(|path| (path.clone(), write)));
    }

    match apply(rules) {
        Ok(LandlockStatus::Available { .. }) => Ok(()),
        Ok(_) => Err(Error::Unavailable(Unavailable::NoLandlock)),
        Err(error) => Err(Error::Unavailable(Unavailable::LandlockFailed(error.to_string()))),
    }
}

/// All that is in `path` now, except what is protected or hidden.
pub(super) fn readable_parts(policy: &Policy, path: &Path) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut unvisited = vec![path.to_owned()];
    while let Some(path) = unvisited.pop() {
        if policy.unreadable_in(&path).next().is_none() {
            parts.push(Part::Whole(path));
        } else if !policy.unreadable_in(&path).any(|unreadable| *unreadable == path) {
            let entries = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            unvisited.extend(entries.filter(|entry| !entry.is_symlink()));
            parts.push(Part::NamesOnly(path));
        }
    }
    parts
}

fn apply(rules: Vec<Rule>) -> Result<LandlockStatus, landlock::RulesetError> {
    let mut ruleset =
        Ruleset::default().handle_access(AccessFs::from_all(KNOWN))?.scope(Scope::from_all(KNOWN))?.create()?;
    for (path, rights) in rules {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        // A path that has vanished, or become a link, since the policy was made is not granted.
        let Ok(opened) = rustix::fs::openat2(CWD, &path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) else {
            continue;
        };
        let rights = if path.is_dir() { rights } else { rights & AccessFs::from_file(KNOWN) };
        ruleset = ruleset.add_rule(PathBeneath::new(opened, rights))?;
    }
    Ok(ruleset.restrict_self()?.landlock)
}
