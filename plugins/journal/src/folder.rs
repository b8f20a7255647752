//! `ROOT/journal/`, where a change is whole and on disk before it is acknowledged.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};

use toolbay_plugin::prelude::*;

pub struct Folder<'a>(&'a Context);

impl<'a> Folder<'a> {
    pub fn new(ctx: &'a Context) -> Self {
        Self(ctx)
    }

    /// A file's text; empty if there is no such file.
    pub fn read(&self, name: &str) -> Result<String> {
        let bytes = match fs::read(self.path(name)?) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.with_context(|| format!("cannot read journal/{name}"))?,
        };
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        text.with_context(|| format!("journal/{name} is not UTF-8 text; save it as UTF-8"))
    }

    /// Changes a file under a lock that other processes honour. The new text replaces the old in
    /// one step, so a kill leaves either of them.
    pub fn change<T>(&self, name: &str, change: impl FnOnce(&mut String) -> Result<T>) -> Result<T> {
        let folder = self.path("")?;
        fs::create_dir_all(&folder).context("cannot make the folder journal/")?;
        let lock = File::create(self.path(".lock")?).context("cannot write in journal/")?;
        lock.lock().context("cannot lock journal/")?;
        let mut text = self.read(name)?;
        let answer = change(&mut text)?;
        replace(&self.path(".draft")?, &self.path(name)?, &text)
            .with_context(|| format!("cannot write journal/{name}"))?;
        #[cfg(unix)]
        File::open(folder)?.sync_all()?;
        Ok(answer)
    }

    fn path(&self, name: &str) -> Result<PathBuf> {
        self.0.path(Path::new("journal").join(name))
    }
}

fn replace(draft: &Path, target: &Path, text: &str) -> std::io::Result<()> {
    let mut options = File::options();
    // A private file stays private. The mode is given at creation, as a sandbox may forbid `chmod`.
    #[cfg(unix)]
    if let Ok(old) = target.metadata() {
        use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
        options.mode(old.mode());
    }
    // A killed writer may have left one.
    let _ = fs::remove_file(draft);
    let mut file = options.write(true).create_new(true).open(draft)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, target)
}

/// Appends on a line of its own, even if an editor left the last line open.
pub fn append(text: &mut String, addition: &str) {
    if !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(addition);
}

/// `text` with each run of white space as one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
