//! A package: one file with a plugin's builds for several platforms.
//!
//! It is a gzipped tar, with these entries in this order:
//!
//! | Entry | Holds |
//! |---|---|
//! | `package.json` | `format` (1, or 2 for a script, whose one platform is `any`), the manifest, the signer, each file's SHA-256, size and executable bit, and `needs`: each Linux build's C library, such as `glibc 2.28` or `musl` |
//! | `package.json.minisig` | the signature of `package.json`, which `minisign -V -m package.json -p KEY.pub` checks too |
//! | `builds/PLATFORM/…` | the plugin's files. `PLATFORM` is a name such as `x86_64-linux` |

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolbay_abi::Manifest;
use toolbay_root::plugin::TreeHash;

use crate::plugin_folder::platforms_of;

pub(crate) const FORMAT: u32 = 1;
/// It has one build, for any platform.
pub(crate) const FORMAT_OF_SCRIPTS: u32 = 2;
pub(crate) const INDEX: &str = "package.json";
pub(crate) const SIGNATURE: &str = "package.json.minisig";
/// How every package begins. gzip's checksum does not cover the header's time, name and system, so they are fixed.
pub(crate) const GZIP_HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 255];

/// The content of `package.json`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Index {
    pub(crate) format: u32,
    pub(crate) manifest: Manifest,
    pub(crate) signer: Option<String>,
    /// The files of each platform.
    pub(crate) builds: BTreeMap<String, BTreeMap<PathBuf, ListedFile>>,
    /// The C library of each build for Linux, such as `glibc 2.28`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) needs: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ListedFile {
    pub(crate) sha256: String,
    pub(crate) size: u64,
    pub(crate) executable: bool,
}

/// One entry of the tar.
pub(crate) struct ArchivedFile {
    pub(crate) path: PathBuf,
    pub(crate) content: Vec<u8>,
}

/// Where the file `name` of a platform's build is in the tar.
pub(crate) fn path_in_package(platform: &str, name: &Path) -> PathBuf {
    Path::new("builds").join(platform).join(name)
}

impl Index {
    /// For each platform, the hash that a host computes for its unpacked files.
    pub(crate) fn build_hashes(&self) -> BTreeMap<String, String> {
        let mut hashes = BTreeMap::new();
        for (platform, build) in &self.builds {
            let mut tree = TreeHash::default();
            for (name, file) in build {
                tree.add(name, file.executable, &file.sha256);
            }
            let hash = tree.finish();
            hashes.extend(platforms_of(platform).into_iter().map(|platform| (platform, hash.clone())));
        }
        hashes
    }
}
