//! Which files the worker may open, and whom it may signal: Landlock.

use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, LandlockStatus, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};

use super::Grants;
use super::mounts::{Own, TEMPORARY};
use crate::installed::NO_SANDBOX;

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

type Rule = (PathBuf, BitFlags<AccessFs>);

pub(super) fn restrict(grants: &Grants, has_namespaces: bool, own: Own) -> Result<(), String> {
    let read =
        AccessFs::ReadFile | AccessFs::ReadDir | if grants.run { AccessFs::Execute.into() } else { BitFlags::empty() };
    let write = read | (AccessFs::from_write(KNOWN) & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev));
    let mut rules = vec![
        (grants.own.clone(), read),
        ("/dev/null".into(), AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate),
    ];

    rules.extend(own.temporary.then(|| (TEMPORARY.into(), write)));

    let system = [(true, LIBRARIES), (grants.run, PROGRAMS), (grants.sockets, NETWORK), (own.proc, &["/proc"])];
    let system = system
        .into_iter()
        .filter(|(is_wanted, _)| *is_wanted)
        .flat_map(|(_, paths)| paths)
        .filter_map(|path| Path::new(path).canonicalize().ok());
    // No mount covers what is the host's in a system folder, such as a root under /usr/share.
    system.for_each(|path| read_around(grants, &path, read, &mut rules));
    for path in &grants.read {
        if has_namespaces { rules.push((path.clone(), read)) } else { read_around(grants, path, read, &mut rules) }
    }
    for path in &grants.write {
        if let Some(own) = grants.protected_in(path).next().filter(|_| !has_namespaces) {
            return Err(format!(
                "this system has no user namespaces, without which a write grant on {} would include {}; grant folders beside it instead",
                path.display(),
                own.display()
            ));
        }
        rules.push((path.clone(), write));
    }

    let refuse = |why: &str| format!("{NO_SANDBOX}, as {why}; isolation = \"process\" runs the toolkit unconfined");
    match apply(rules).map_err(|error| refuse(&format!("Landlock failed ({error})")))? {
        LandlockStatus::Available { effective_abi, .. } if has_namespaces || effective_abi >= ABI::V6 => Ok(()),
        // Nothing else would keep it from signalling the user's other processes.
        LandlockStatus::Available { .. } => Err(refuse("it needs either user namespaces or Linux 6.12")),
        _ => Err(refuse("its kernel lacks Landlock, of Linux 5.13 and later, or has it switched off")),
    }
}

/// Grants all that is in `path` now, but for the host's own. Their names can still be listed.
fn read_around(grants: &Grants, path: &Path, read: BitFlags<AccessFs>, rules: &mut Vec<Rule>) {
    match grants.protected_in(path).next() {
        None => rules.push((path.to_owned(), read)),
        Some(own) if own == path => {}
        Some(_) => {
            rules.push((path.to_owned(), AccessFs::ReadDir.into()));
            let inside = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            inside.filter(|entry| !entry.is_symlink()).for_each(|entry| read_around(grants, &entry, read, rules));
        }
    }
}

fn apply(rules: Vec<Rule>) -> Result<LandlockStatus, landlock::RulesetError> {
    let mut ruleset =
        Ruleset::default().handle_access(AccessFs::from_all(KNOWN))?.scope(Scope::from_all(KNOWN))?.create()?;
    for (path, access) in rules {
        // A path that has vanished, or become a link, since the host looked is not granted.
        if let Ok(opened) =
            rustix::fs::openat2(CWD, &path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
        {
            ruleset = ruleset.add_rule(PathBeneath::new(
                opened,
                if path.is_dir() { access } else { access & AccessFs::from_file(KNOWN) },
            ))?;
        }
    }
    Ok(ruleset.restrict_self()?.landlock)
}
