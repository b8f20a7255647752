//! The hash of a plugin's files, which names its private copy and pins it in the lock file.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use toolbay_system::create_new;

use super::LoadError;
use super::discover::{self, SourceFile};

/// Hashes names and contents, and writes the files to `target` on the way.
pub fn digest(
    files: &[SourceFile],
    open: impl Fn(&SourceFile) -> io::Result<File>,
    target: Option<&Path>,
) -> io::Result<String> {
    let mut whole = TreeHash::default();
    let mut buffer = vec![0; 128 << 10];
    for file in files {
        let mut source = open(file)?;
        let mut content = Sha256::new();
        let mut copy = match target {
            Some(target) => Some(create(&target.join(&file.name), file.stamp.executable)?),
            None => None,
        };
        while let count @ 1.. = source.read(&mut buffer)? {
            content.update(&buffer[..count]);
            if let Some(copy) = &mut copy {
                copy.write_all(&buffer[..count])?;
            }
        }
        whole.add(&file.name, file.stamp.executable, &hex::encode(content.finalize()));
    }
    Ok(whole.finish())
}

fn create(path: &Path, executable: bool) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    create_new(path, executable)
}

/// The [`TreeHash`] of `files`.
pub fn hash(files: &[SourceFile]) -> Result<String, LoadError> {
    digest(files, |file| File::open(&file.path), None).map_err(|error| LoadError::Hash(error.to_string()))
}

/// The hash of the files in a plugin's folder, as a host computes it.
pub fn hash_folder(folder: &Path) -> Result<String, LoadError> {
    hash(discover::at(folder.to_owned()).files()?)
}

/// Each file that [`hash_folder`] covers, with its path inside the folder and whether it is executable.
pub fn list_folder(folder: &Path) -> Result<Vec<(PathBuf, bool)>, LoadError> {
    let found = discover::at(folder.to_owned());
    Ok(found.files()?.iter().map(|file| (file.name.clone(), file.stamp.executable)).collect())
}

/// The hash of a plugin's files. Lock files hold it, so it never changes.
#[derive(Default)]
pub struct TreeHash(Sha256);

impl TreeHash {
    /// Adds a file by the hex of its SHA-256. Files come in the order of their paths, compared part by part.
    pub fn add(&mut self, name: &Path, executable: bool, content: &str) {
        self.0.update(name.iter().map(|part| part.as_encoded_bytes()).collect::<Vec<_>>().join(&b'/'));
        self.0.update([0, u8::from(executable)]);
        self.0.update(content);
    }

    /// In hex.
    pub fn finish(self) -> String {
        hex::encode(self.0.finalize())
    }
}
