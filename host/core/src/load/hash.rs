//! The hash of a plugin's files, which names its private copy and pins it in the lock file.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::discover::SourceFile;
use crate::os;

/// Hashes names and contents, and writes the files to `target` on the way.
pub(super) fn digest(
    files: &[SourceFile],
    open: impl Fn(&SourceFile) -> io::Result<File>,
    target: Option<&Path>,
) -> io::Result<String> {
    let (mut whole, mut buffer) = (TreeHash::default(), vec![0; 128 << 10]);
    for file in files {
        let (mut source, mut content) = (open(file)?, Sha256::new());
        let create = |path: PathBuf| {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            os::create_new(&path, file.stamp.executable)
        };
        let mut copy = target.map(|target| create(target.join(&file.name))).transpose()?;
        while let count @ 1.. = source.read(&mut buffer)? {
            content.update(&buffer[..count]);
            copy.as_mut().map_or(Ok(()), |copy| copy.write_all(&buffer[..count]))?;
        }
        whole.add(&file.name, file.stamp.executable, &hex(&content.finalize()));
    }
    Ok(whole.finish())
}

pub(crate) fn hash(files: &[SourceFile]) -> Result<String, String> {
    digest(files, |file| File::open(&file.path), None).map_err(|error| format!("cannot read it: {error}"))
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
        hex(&self.0.finalize())
    }
}

/// In hex.
pub fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}
