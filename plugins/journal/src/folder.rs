//! The files in `ROOT/journal/`. A change is atomic, and is on disk before the tool answers.

use std::fs::{self, File};
use std::io::ErrorKind;

use encoding_rs::{Encoding, UTF_8};
use toolbay_plugin::files::Replacement;
use toolbay_plugin::prelude::*;

pub struct Folder<'a> {
    ctx: &'a Context,
}

impl<'a> Folder<'a> {
    pub fn new(ctx: &'a Context) -> Self {
        Self { ctx }
    }

    /// A file's text; empty if there is no such file.
    pub fn read(&self, name: &str) -> Result<String> {
        decode(name, &self.read_bytes(name)?)
    }

    /// Changes a file under a lock that other processes honour, and saves it as UTF-8. The new text
    /// replaces the old in one step, so a process that is killed leaves one or the other.
    pub fn change<T>(&self, name: &str, change: impl FnOnce(&mut String) -> Result<T>) -> Result<T> {
        let folder = self.path("")?;
        fs::create_dir_all(&folder).context("cannot make the folder journal/")?;
        // A file that does not exist yet has no lock of its own.
        let lock = File::create(self.path(".lock")?).context("cannot write in journal/")?;
        lock.lock().context("cannot lock journal/")?;

        let cannot_write = || format!("cannot write journal/{name}");
        let replacement = Replacement::of(&self.path(name)?).with_context(cannot_write)?;
        let bytes = replacement.read().with_context(|| format!("cannot read journal/{name}"))?;
        let mut text = decode(name, &bytes)?;
        let answer = change(&mut text)?;
        // Decoding drops a byte order mark, which the person's editor may rely on.
        if Encoding::for_bom(&bytes).is_some() {
            text.insert(0, '\u{feff}');
        }

        replacement.commit(&[text.as_bytes()]).with_context(cannot_write)?;
        Ok(answer)
    }

    fn read_bytes(&self, name: &str) -> Result<Vec<u8>> {
        match fs::read(self.path(name)?) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            read => read.with_context(|| format!("cannot read journal/{name}")),
        }
    }

    fn path(&self, name: &str) -> Result<PathBuf> {
        self.ctx.path(Path::new("journal").join(name))
    }
}

/// A file that is malformed or binary is an error, because saving it again would damage it.
fn decode(name: &str, bytes: &[u8]) -> Result<String> {
    let (text, _encoding, is_malformed) = UTF_8.decode(bytes);
    ensure!(!is_malformed && !text.contains('\0'), "journal/{name} is not UTF-8 text; save it as UTF-8");
    Ok(text.into_owned())
}
