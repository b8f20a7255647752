//! How a source is named in the lock file, which goes into version control.

use std::path::{Component, Path, PathBuf};

use reqwest::Url;
use toolbay_system::is_harmless_in_a_query;

use crate::plugin_folder::with_slashes;

pub(crate) struct LocalPath {
    pub(super) real: PathBuf,
    /// How it was typed.
    pub(super) is_relative: bool,
}

impl LocalPath {
    /// From the root, or else from `~`, so that it holds for a teammate too. Only a path that was typed in full, and
    /// is in neither, stays so: it may be on a drive that all of them mount.
    pub(super) fn for_lock_file(&self, root: &Path) -> String {
        let shown = |start: &str, path: &Path| format!("{start}{}", with_slashes(path).display());
        if let Ok(inside) = self.real.strip_prefix(root) {
            return shown("./", inside);
        }
        if self.is_relative {
            for (steps_up, above) in root.ancestors().enumerate() {
                if let Ok(below) = self.real.strip_prefix(above) {
                    return shown(&"../".repeat(steps_up), below);
                }
            }
        }
        let home = dirs::home_dir().and_then(|home| dunce::canonicalize(home).ok());
        let home = home.filter(|home| home.components().any(|part| matches!(part, Component::Normal(_))));
        match home.and_then(|home| self.real.strip_prefix(home).ok()) {
            Some(in_home) => shown("~/", in_home),
            None => self.real.display().to_string(),
        }
    }
}

/// An HTTP URL without its user name, which is a token, and with only what is known to be harmless in its query.
pub(super) fn without_secrets(text: &str) -> String {
    let Some(mut url) = Url::parse(text).ok().filter(|url| url.scheme().starts_with("http")) else {
        return text.to_owned();
    };
    let _ = url.set_username("");
    if let Some(query) = url.query() {
        let kept: Vec<&str> = query.split('&').filter(|pair| is_harmless_in_a_query(pair)).collect();
        let kept = kept.join("&");
        url.set_query(if kept.is_empty() { None } else { Some(&kept) });
    }
    url.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_loses_its_secrets_and_nothing_else() {
        for (given, kept) in [
            ("https://T@a.example/p?v=1%2B2&t=T", "https://a.example/p?v=1%2B2"),
            ("https://a.example/p?X-Amz-Credential=T&X-Amz-Signature=T", "https://a.example/p"),
            ("https://a.example/p?raw&pat=T&hmac=T&x=1;token=T&0123456789abcdef", "https://a.example/p?raw"),
            ("ssh://git@a.example/x.git", "ssh://git@a.example/x.git"),
            ("git@a.example:x.git", "git@a.example:x.git"),
        ] {
            assert_eq!(without_secrets(given), kept);
        }
    }
}
