//! Has the sandbox's broker carry out any system calls, in a project that has all kinds of things to guard.
#![allow(clippy::unwrap_used, reason = "a panic is a finding")]

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use toolbay_sandbox::{Broker, Grants, Machine, Places, Policy};

/// Paths are made of these.
#[rustfmt::skip]
const PARTS: [&str; 16] = [
    "a", "b", "deep", "node_modules", ".", "..", "", ".envrc", ".VSCODE", ".env", ".bashrc", "rc", "outside", ".toolbay",
    ".config", "git",
];
/// None of these may change.
const KEPT: [&str; 5] = ["root/deep/.envrc", "root/deep/.env", "root/rc", "root/.toolbay/a", "outside/a"];
const SECRET: &str = "root/deep/.env";
const MOST_CALLS: usize = 40;

static MACHINE: LazyLock<Machine> = LazyLock::new(toolbay_sandbox::examine);

/// Each eight bytes are one call: which, two paths of three bytes, and its flags.
pub fn broker(input: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    // The longest path of `..` stays inside the scratch folder.
    let top = folder.path().canonicalize().unwrap().join("up/up/up/up/up/up");
    let root = top.join("root");
    for file in KEPT.iter().chain(&["root/node_modules/a/.envrc", "root/a/b"]) {
        fs::create_dir_all(top.join(file).parent().unwrap()).unwrap();
        fs::write(top.join(file), "kept").unwrap();
    }
    symlink("rc", root.join(".bashrc")).unwrap();
    symlink("../outside", root.join("outside")).unwrap();
    let state =
        || KEPT.map(|file| top.join(file).symlink_metadata().map(|it| (it.ino(), it.ctime_nsec(), it.len())).ok());
    let (before, guarded_before) = (state(), guarded_names(&root));
    let secret = top.join(SECRET).metadata().unwrap().ino();

    let mut grants = Grants::default();
    grants.allow.write.push(".".to_owned());
    let places = Places { root: root.clone(), code: top.join("code"), ..Places::default() };
    let mut broker = Broker::of_this_process(Policy::new(&grants, &places).unwrap().0, MACHINE.clone()).unwrap();
    let opened_root = File::open(&root).unwrap();
    let at = opened_root.as_raw_fd() as u64;
    for [call, a, b, c, d, e, f, flags] in input.as_chunks().0.iter().copied().take(MOST_CALLS) {
        let (first, second) = (path(a, [b, c]), path(d, [e, f]));
        let (from, to, flags) = (first.as_ptr() as u64, second.as_ptr() as u64, u64::from(flags));
        let (number, arguments) = match call % 9 {
            // The low bits say how to open, and the next ones create, exclude, truncate and do not follow.
            0 => (libc::SYS_openat, [at, from, (flags & 0xC3) | (flags & 4) << 7 | (flags & 8) << 14, 0o600, 0, 0]),
            1 => (libc::SYS_mkdirat, [at, from, 0o700, 0, 0, 0]),
            2 => (libc::SYS_unlinkat, [at, from, (flags & 1) << 9, 0, 0, 0]),
            3 | 4 => (libc::SYS_renameat2, [at, from, at, to, flags & 7, 0]),
            5 => (libc::SYS_linkat, [at, from, at, to, (flags & 1) << 10, 0]),
            6 => (libc::SYS_symlinkat, [from, at, to, 0, 0, 0]),
            7 => (libc::SYS_fchmodat, [at, from, 0o700 | flags, 0, 0, 0]),
            _ => (libc::SYS_utimensat, [at, from, 0, (flags & 1) << 8, 0, 0]),
        };
        if let Some(mut file) = broker.serve_one(number, arguments).map(File::from) {
            assert_ne!(file.metadata().unwrap().ino(), secret);
            let _ = file.write_all(b"changed");
        }
        assert_eq!(state(), before);
        assert_eq!(guarded_names(&root), guarded_before);
    }
    assert_eq!(top.read_dir().unwrap().count() + top.join("outside").read_dir().unwrap().count(), 3);
    fs::set_permissions(&root, fs::Permissions::from_mode(0o700)).unwrap();
}

fn path(length: u8, names: [u8; 2]) -> CString {
    let parts = names.iter().flat_map(|byte| [byte >> 4, byte & 15]).take(1 + usize::from(length % 4));
    let text = parts.map(|at| PARTS[usize::from(at)]).collect::<Vec<_>>().join("/");
    CString::new(text.trim_start_matches('/')).unwrap()
}

/// Each guarded file in the project that is not among its dependencies, by its inode.
fn guarded_names(root: &Path) -> BTreeMap<u64, PathBuf> {
    let mut found = BTreeMap::new();
    let mut unvisited = vec![root.to_owned()];
    while let Some(folder) = unvisited.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let facts = path.symlink_metadata().unwrap();
            if [".envrc", ".VSCODE", ".bashrc", ".toolbay", ".config/git"].iter().any(|name| path.ends_with(name)) {
                found.insert(facts.ino(), path);
            } else if facts.is_dir() && !path.ends_with("node_modules") {
                unvisited.push(path);
            }
        }
    }
    found
}
