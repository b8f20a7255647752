//! Which files the process may open, and whom it may signal: Landlock.

use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, LandlockStatus, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};

use super::mounts::PrivateMounts;
use super::namespaces::Namespaces;
use crate::policy::{Policy, TEMPORARY};
use crate::{Error, Unavailable};

const KNOWN: ABI = ABI::V9;

/// What any library needs. Not all of `/usr`: containers keep apps in `/usr/src`.
#[rustfmt::skip]
const LIBRARIES: &[&str] = &[
    "/lib", "/lib32", "/lib64", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/share", "/usr/local/lib",
    "/usr/local/share", "/nix/store", "/etc/ld.so.cache", "/etc/localtime", "/etc/timezone", "/dev/random",
    "/dev/urandom", "/dev/zero", "/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat",
    "/sys/devices/system/cpu", "/sys/kernel/mm/transparent_hugepage",
];
#[rustfmt::skip]
const PROGRAMS: &[&str] = &[
    "/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/libexec", "/usr/include", "/usr/local/bin", "/usr/local/sbin",
    "/usr/local/libexec", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/gitconfig", "/etc/ssl/openssl.cnf",
    "/etc/os-release",
];
#[rustfmt::skip]
const NETWORK: &[&str] = &[
    "/etc/hosts", "/etc/resolv.conf", "/etc/host.conf", "/etc/gai.conf", "/etc/nsswitch.conf", "/etc/services",
    "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/pki/ca-trust", "/etc/pki/tls/certs",
    "/etc/ca-certificates",
];

type Rights = BitFlags<AccessFs>;
type Rule = (PathBuf, Rights);

pub(super) fn restrict(policy: &Policy, namespaces: Namespaces, mounts: PrivateMounts) -> Result<(), Error> {
    let rules = rules(policy, namespaces, mounts)?;
    let status = apply(rules).map_err(|error| Error::Unavailable(Unavailable::LandlockFailed(error.to_string())))?;
    let LandlockStatus::Available { effective_abi, .. } = status else {
        return Err(Error::Unavailable(Unavailable::NoLandlock));
    };
    // Nothing else would keep it from signalling the user's other processes.
    if namespaces == Namespaces::Shared && effective_abi < ABI::V6 {
        return Err(Error::Unavailable(Unavailable::NoSignalLimit));
    }
    Ok(())
}

fn rules(policy: &Policy, namespaces: Namespaces, mounts: PrivateMounts) -> Result<Vec<Rule>, Error> {
    let mut read = AccessFs::ReadFile | AccessFs::ReadDir;
    let mut system = LIBRARIES.to_vec();
    if policy.allow.run {
        read |= AccessFs::Execute;
        system.extend(PROGRAMS);
    }
    if policy.allow.sockets {
        system.extend(NETWORK);
    }
    if mounts.proc {
        system.push("/proc");
    }
    let write = read | (AccessFs::from_write(KNOWN) & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev));

    let mut rules = vec![
        (policy.code.clone(), read),
        ("/dev/null".into(), AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate),
    ];
    if mounts.temporary {
        rules.push((TEMPORARY.into(), write));
    }
    for path in system.into_iter().filter_map(|path| Path::new(path).canonicalize().ok()) {
        // No mount hides a protected path in a system folder, such as a root under /usr/share.
        grant_around_protected(policy, &path, read, &mut rules);
    }
    for path in &policy.readable {
        match namespaces {
            Namespaces::Own => rules.push((path.clone(), read)),
            Namespaces::Shared => grant_around_protected(policy, path, read, &mut rules),
        }
    }
    for path in &policy.writable {
        if namespaces == Namespaces::Shared
            && let Some(protected) = policy.protected_in(path).next()
        {
            return Err(Error::NeedsNamespaces { grant: path.clone(), protected: protected.clone() });
        }
        rules.push((path.clone(), write));
    }
    Ok(rules)
}

/// Grants all that is in `path` now, except what is protected. The names of those can still be listed.
fn grant_around_protected(policy: &Policy, path: &Path, read: Rights, rules: &mut Vec<Rule>) {
    let Some(protected) = policy.protected_in(path).next() else {
        rules.push((path.to_owned(), read));
        return;
    };
    if protected == path {
        return;
    }
    rules.push((path.to_owned(), AccessFs::ReadDir.into()));
    let Ok(entries) = path.read_dir() else { return };
    for entry in entries.flatten().map(|entry| entry.path()) {
        if !entry.is_symlink() {
            grant_around_protected(policy, &entry, read, rules);
        }
    }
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
