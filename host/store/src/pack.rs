//! Writes a package.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use toolbay_system::sha256;

use crate::error::{Error, Result, io};
use crate::package::{ArchivedFile, FORMAT, FORMAT_OF_SCRIPTS, INDEX, Index, ListedFile, SIGNATURE, path_in_package};
use crate::plugin_folder::{self, ANY_PLATFORM, Library, with_slashes};
use crate::unpack::unpack;
use crate::{Description, SigningKey, files};

/// Packs the builds of one plugin, each a library or a plugin's folder. The package goes to `output`, or
/// else to `NAME-VERSION.toolbay`; the description's `source` says where.
pub fn pack(builds: &[PathBuf], key: Option<&SigningKey>, output: Option<&Path>) -> Result<Description> {
    let scratch = files::temp_folder()?;
    let (index, build_files) = read_builds(builds, key.map(SigningKey::public), scratch.path())?;
    let json = serde_json::to_vec_pretty(&index)
        .map_err(|error| Error::Invalid(format!("a file's name cannot be packed: {error}")))?;
    let stem = format!("{}-{}", index.manifest.name, index.manifest.version.replace(['/', '\\'], "_"));

    let mut contents = vec![ArchivedFile { path: INDEX.into(), content: json.clone() }];
    if let Some(key) = key {
        contents.push(ArchivedFile { path: SIGNATURE.into(), content: key.sign(&json, &stem)?.into_bytes() });
    }
    contents.extend(build_files);

    let output = match output {
        Some(output) => output.to_owned(),
        None => PathBuf::from(format!("{stem}.toolbay")),
    };
    if let Ok(existing) = dunce::canonicalize(&output)
        && builds.iter().flat_map(dunce::canonicalize).any(|build| build == existing)
    {
        return Err(Error::Invalid(format!("{} is a build to pack; give the package another name", output.display())));
    }
    let bytes = archive(contents).map_err(io("write", &output))?;
    // Reading it back applies every limit that an install will.
    let mut packed = unpack(&bytes, &scratch.path().join("check"))?;
    files::replace(&output, &bytes, files::Access::Unchanged)?;
    packed.locked.source = output.display().to_string();
    Ok(packed.describe(toolbay::Isolation::Sandbox))
}

/// The index of the builds, and the files that it lists. Each build is first copied into `scratch`, which gives it
/// the layout that an install would.
fn read_builds(builds: &[PathBuf], signer: Option<String>, scratch: &Path) -> Result<(Index, Vec<ArchivedFile>)> {
    let mut index = None;
    let mut contents = Vec::new();
    for (number, build) in builds.iter().enumerate() {
        let folder = scratch.join(number.to_string());
        plugin_folder::copy(build, &folder)?;
        let Library { manifest, platform } = plugin_folder::inspect(&folder)?;
        let index = index.get_or_insert_with(|| Index {
            format: if platform == ANY_PLATFORM { FORMAT_OF_SCRIPTS } else { FORMAT },
            manifest: manifest.clone(),
            signer: signer.clone(),
            builds: BTreeMap::new(),
            needs: BTreeMap::new(),
        });
        if index.manifest != manifest {
            return Err(Error::Invalid(format!(
                "{} has another manifest than the first build; pack builds of one plugin and version",
                build.display()
            )));
        }
        if index.builds.contains_key(&platform) {
            return Err(Error::Invalid(format!(
                "{} is a second build for {platform}; give one for each platform",
                build.display()
            )));
        }
        if let Some(needed) = plugin_folder::needs(&folder)? {
            index.needs.insert(platform.clone(), needed.to_string());
        }
        for entry in plugin_folder::list(&folder)? {
            let content = fs::read(folder.join(&entry.name)).map_err(io("read", build))?;
            if is_secret_key(&content) {
                let file = build.join(&entry.name);
                return Err(Error::Invalid(format!("{} is a secret key; move it out of that folder", file.display())));
            }
            // Windows has no such flag, so its hosts would compute another hash.
            let executable = entry.executable && !platform.ends_with("windows");
            let listed = ListedFile { sha256: sha256(&content), size: content.len() as u64, executable };
            index.builds.entry(platform.clone()).or_default().insert(with_slashes(&entry.name).into(), listed);
            contents.push(ArchivedFile { path: path_in_package(&platform, &entry.name), content });
        }
    }
    let index = index.ok_or_else(|| Error::Invalid("name at least one library to pack".to_owned()))?;
    Ok((index, contents))
}

/// minisign and its relatives name the kind of a key in its first line.
fn is_secret_key(content: &[u8]) -> bool {
    let first_line = content.split(|byte| *byte == b'\n').next().unwrap_or_default().trim_ascii_end();
    first_line.starts_with(b"untrusted comment:") && first_line.ends_with(b"secret key")
}

fn archive(contents: Vec<ArchivedFile>) -> std::io::Result<Vec<u8>> {
    const UNKNOWN_SYSTEM: u8 = 255;
    let gzip = flate2::GzBuilder::new().operating_system(UNKNOWN_SYSTEM);
    let mut tar = tar::Builder::new(gzip.write(Vec::new(), flate2::Compression::default()));
    for ArchivedFile { path, content } in contents {
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, path, content.as_slice())?;
    }
    tar.into_inner()?.finish()
}
