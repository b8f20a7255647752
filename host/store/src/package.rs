//! A package: one file with a plugin's builds for several platforms.
//!
//! It is a gzipped tar of `package.json`, which lists every file's hash; its signature, if it has one;
//! and `builds/PLATFORM/…`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolbay::internal::{self, TreeHash, sha256};
use toolbay_abi::Manifest;

use crate::candidate::{copy_plugin, inspect_folder, with_slashes};
use crate::error::{Error, Result, io};
use crate::{Description, SigningKey};

pub(crate) const FORMAT: u32 = 1;
pub(crate) const INDEX: &str = "package.json";
pub(crate) const SIGNATURE: &str = "package.json.minisig";
/// With no time, name or system in it, so that no byte of a package is free to change.
pub(crate) const GZIP_HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 255];

#[derive(Serialize, Deserialize)]
pub(crate) struct Index {
    pub(crate) format: u32,
    pub(crate) manifest: Manifest,
    pub(crate) signer: Option<String>,
    /// The files of each platform.
    pub(crate) builds: BTreeMap<String, BTreeMap<PathBuf, Listed>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Listed {
    pub(crate) sha256: String,
    pub(crate) size: u64,
    pub(crate) executable: bool,
}

impl Index {
    pub(crate) fn build_hashes(&self) -> BTreeMap<String, String> {
        let hash = |files: &BTreeMap<PathBuf, Listed>| {
            let mut tree = TreeHash::default();
            files.iter().for_each(|(name, file)| tree.add(name, file.executable, &file.sha256));
            tree.finish()
        };
        self.builds.iter().map(|(platform, files)| (platform.clone(), hash(files))).collect()
    }
}

/// Packs the builds of one plugin, each a library or a plugin's folder. The package goes to `output`, or
/// else to `NAME-VERSION.toolbay`; the description's `source` says where.
pub fn pack(builds: &[PathBuf], key: Option<&SigningKey>, output: Option<&Path>) -> Result<Description> {
    let scratch = tempfile::tempdir().map_err(io("make a folder in", &std::env::temp_dir()))?;
    let (mut index, mut contents) = (None::<Index>, Vec::new());
    for (number, build) in builds.iter().enumerate() {
        let folder = scratch.path().join(number.to_string());
        let (manifest, platform) = copy_plugin(build, &folder).and_then(|()| inspect_folder(&folder))?;
        let first = || Index {
            format: FORMAT,
            manifest: manifest.clone(),
            signer: key.map(SigningKey::public),
            builds: BTreeMap::new(),
        };
        let (index, shown) = (index.get_or_insert_with(first), build.display());
        if index.manifest != manifest {
            return Err(Error::Invalid(format!(
                "{shown} has another manifest than the first build; pack builds of one plugin and version"
            )));
        } else if index.builds.contains_key(&platform) {
            return Err(Error::Invalid(format!(
                "{shown} is a second build for {platform}; give one for each platform"
            )));
        }
        for (name, executable) in internal::list_folder(&folder).map_err(Error::Invalid)? {
            let bytes = fs::read(folder.join(&name)).map_err(io("read", build))?;
            // Windows has no such flag, so its hosts would compute another hash.
            let executable = executable && !platform.ends_with("windows");
            let listed = Listed { sha256: sha256(&bytes), size: bytes.len() as u64, executable };
            contents.push((Path::new("builds").join(&platform).join(&name), bytes));
            index.builds.entry(platform.clone()).or_default().insert(with_slashes(&name).into(), listed);
        }
    }
    let index = index.ok_or_else(|| Error::Invalid("name at least one library to pack".to_owned()))?;
    let json = serde_json::to_vec_pretty(&index)
        .map_err(|error| Error::Invalid(format!("a file's name cannot be packed: {error}")))?;
    let stem = format!("{}-{}", index.manifest.name, index.manifest.version.replace(['/', '\\'], "_"));
    let signature =
        key.map(|key| key.sign(&json, &stem)).transpose()?.map(|text| (SIGNATURE.into(), text.into_bytes()));

    let output = output.map_or_else(|| format!("{stem}.toolbay").into(), Path::to_owned);
    let bytes =
        archive([(INDEX.into(), json)].into_iter().chain(signature).chain(contents)).map_err(io("write", &output))?;
    // Reading it back applies every limit that an install will.
    let mut packed = crate::unpack::unpack(&bytes, &scratch.path().join("check"))?;
    fs::write(&output, &bytes).map_err(io("write", &output))?;
    packed.locked.source = output.display().to_string();
    Ok(packed.describe(toolbay::Isolation::Sandbox))
}

fn archive(files: impl Iterator<Item = (PathBuf, Vec<u8>)>) -> std::io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(
        flate2::GzBuilder::new().operating_system(255).write(Vec::new(), flate2::Compression::default()),
    );
    for (path, bytes) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, path, &bytes[..])?;
    }
    tar.into_inner()?.finish()
}
