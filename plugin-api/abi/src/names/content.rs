//! Tells, by what is in it, that a file with a secret's name holds none.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

/// Where the system's own programs are, which no toolkit can change.
pub const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin";

/// A larger file is not looked at, and so counts as a secret.
const LARGEST: u64 = 4 << 20;

/// Whether `file` is a certificate, npm's settings with no token, or as git has committed it.
pub(super) fn is_harmless(file: &Path, name: &str) -> bool {
    let Some(bytes) = read(file) else { return false };
    let text = String::from_utf8_lossy(&bytes);
    let is_certificate = (name.ends_with(".pem") || name.ends_with(".key"))
        && (text.contains("-----BEGIN CERTIFICATE") || text.contains("-----BEGIN PUBLIC KEY"))
        && !text.contains("PRIVATE KEY");
    let has_no_token = name == ".npmrc" && !has_a_login(&text);
    is_certificate || has_no_token || committed_version(file).is_some_and(|committed| committed == bytes)
}

fn has_a_login(settings: &str) -> bool {
    let mut servers = settings.split("://").skip(1).filter_map(|rest| rest.split(['/', '\n']).next());
    ["_auth", "_password", "PRIVATE KEY"].iter().any(|key| settings.contains(key)) || servers.any(|it| it.contains('@'))
}

/// Whether `file` is as the current commit has it, so that whoever can read the repository knows its content.
pub fn is_committed(file: &Path) -> bool {
    read(file).is_some_and(|bytes| committed_version(file) == Some(bytes))
}

fn read(file: &Path) -> Option<Vec<u8>> {
    file.symlink_metadata().ok().filter(|facts| facts.is_file() && (1..=LARGEST).contains(&facts.len()))?;
    let mut bytes = Vec::new();
    File::open(file).ok()?.take(LARGEST).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn committed_version(file: &Path) -> Option<Vec<u8>> {
    version_in(file, "HEAD")
}

/// What git's index has for `file`.
pub fn staged_version(file: &Path) -> Option<Vec<u8>> {
    version_in(file, ":0")
}

fn version_in(file: &Path, revision: &str) -> Option<Vec<u8>> {
    let tree = file.ancestors().skip(1).find(|above| above.join(".git").exists())?;
    let inside = file.strip_prefix(tree).ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/");
    let mut git = system_git(tree).args(["cat-file", "blob", &format!("{revision}:{inside}")]).spawn().ok()?;
    let mut bytes = Vec::new();
    let read = git.stdout.take()?.take(LARGEST).read_to_end(&mut bytes);
    // It prints nothing if it fails, and another thread may have reaped it.
    let _ = git.wait();
    if read.is_ok() && !bytes.is_empty() { Some(bytes) } else { None }
}

/// Git for the working tree `tree`, which may hold a toolkit's files. It is not taken from the user's `PATH`, which
/// may lead there too, and it fetches nothing.
fn system_git(tree: &Path) -> Command {
    let mut git = Command::new("git");
    if cfg!(unix) {
        git.env_clear().env("PATH", SYSTEM_PATH);
    }
    git.env("GIT_ALLOW_PROTOCOL", "none")
        .args(["--no-replace-objects", "-c", "core.fsmonitor=false"])
        .arg("--git-dir")
        .arg(tree.join(".git"));
    git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    git
}
