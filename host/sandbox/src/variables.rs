//! The variables that a process gets without a grant, as they hold no secret and its grants are of no use without them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Each names the authorities that a kind of program trusts.
const CERTIFICATES: [&str; 7] = [
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
];

/// The machine's own certificate authorities. Programs that do not read `SSL_CERT_FILE` get it under their own name.
pub(crate) fn certificates() -> Vec<(String, PathBuf)> {
    let named = |name: &str| Path::new(&std::env::var_os(name)?).canonicalize().ok();
    let files = CERTIFICATES
        .iter()
        .filter_map(|name| Some(((*name).to_owned(), named(name).or_else(|| named(CERTIFICATES[0]))?)));
    files.chain(named("SSL_CERT_DIR").map(|folder| ("SSL_CERT_DIR".to_owned(), folder))).collect()
}

/// The name and address with which the user commits in the repository `git_folder`.
pub(crate) fn git_identity(git_folder: &Path) -> Vec<(String, OsString)> {
    let mut git = Command::new("git");
    // The user's own may lead into a write grant.
    git.env("PATH", toolbay_abi::names::SYSTEM_PATH).stdin(Stdio::null()).arg("--git-dir").arg(git_folder);
    let output = git.args(["config", "--null", "--get-regexp", r"^user\.(name|email)$"]).output();
    let listed = output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    let mut variables = Vec::new();
    for (key, part) in [("user.name\n", "NAME"), ("user.email\n", "EMAIL")] {
        let configured = listed.rsplit('\0').find_map(|entry| entry.strip_prefix(key));
        for name in [format!("GIT_AUTHOR_{part}"), format!("GIT_COMMITTER_{part}")] {
            variables.extend(std::env::var_os(&name).or(configured.map(OsString::from)).map(|value| (name, value)));
        }
    }
    variables
}
