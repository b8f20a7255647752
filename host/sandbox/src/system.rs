//! What a process may read of the system without a grant.

use std::path::{Path, PathBuf};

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
    "/etc/os-release", "/etc/debian_version", "/etc/lsb-release", "/etc/redhat-release", "/etc/fedora-release",
    "/etc/alpine-release", "/etc/mime.types", "/etc/gitattributes", "/etc/locale.alias", "/etc/ld.so.conf",
    "/etc/ld.so.conf.d", "/etc/terminfo", "/usr/local/include", "/etc/fonts", "/var/cache/fontconfig", "/etc/perl",
    "/etc/alternatives", "/etc/inputrc", "/etc/magic", "/etc/shells", "/etc/protocols", "/etc/crypto-policies",
    "/etc/gnutls", "/usr/local/ssl/openssl.cnf", "/sys/fs/cgroup", "/proc/sys/vm/overcommit_memory", "/proc/filesystems", "/proc/version",
];
/// How the names of the folders in `/etc` begin that belong to a runtime, as in `/etc/java-17-openjdk`.
const RUNTIMES: &[&str] = &["java", "python3", "chromium"];
#[rustfmt::skip]
const NETWORK: &[&str] = &[
    "/etc/hosts", "/etc/resolv.conf", "/etc/host.conf", "/etc/gai.conf", "/etc/nsswitch.conf", "/etc/services",
    "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/pki/ca-trust", "/etc/pki/tls/certs",
    "/etc/ca-certificates",
];

/// The real paths, of those that exist.
pub(crate) fn readable(runs_programs: bool, has_network: bool) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = LIBRARIES.iter().map(PathBuf::from).collect();
    if runs_programs {
        paths.extend(PROGRAMS.iter().map(PathBuf::from));
        let in_etc = Path::new("/etc").read_dir().into_iter().flatten().flatten();
        let is_a_runtimes = |name: &str| RUNTIMES.iter().any(|runtime| name.starts_with(runtime));
        paths.extend(in_etc.filter(|entry| is_a_runtimes(&entry.file_name().to_string_lossy())).map(|it| it.path()));
    }
    if has_network {
        paths.extend(NETWORK.iter().map(PathBuf::from));
    }
    paths.iter().filter_map(|path| path.canonicalize().ok()).collect()
}
