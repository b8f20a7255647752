//! The one way in which the SDK replaces a file.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use cap_std::fs::{Dir, OpenOptions};

use super::system::{self, Swap};

const LONGEST_WAIT_FOR_LOCK: Duration = Duration::from_secs(10);
/// An editor has a file open for writing for less than this.
const LONGEST_SAVE: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_micros(500);
/// Two changes can have the same time, so this much of the content is compared too.
const COMPARED_BYTES: u64 = 64 << 20;

/// The sole right to replace one file, among the programs that lock it as this does.
///
/// [`commit`](Self::commit) puts the new content on disk, and leaves unchanged who may reach the file. If a program
/// that takes no lock, such as an editor, has saved the file meanwhile, its save stays and `commit` fails.
///
/// The content takes the old one's place in one step, unless a new file could not stand in for the old: that has
/// another hard link, is held open for writing, or has an owner or attributes that this process may not give. It is
/// then written over, with a copy of the new content in `.NAME.unsaved` beside it until that is done.
#[derive(Debug)]
pub struct Replacement {
    folder: Dir,
    name: OsString,
    /// It is locked. `None` if there is no such file yet.
    old: Option<(File, Version)>,
}

#[derive(Debug, PartialEq)]
struct Version {
    size: u64,
    modified: SystemTime,
    hash: u64,
}

impl Version {
    fn of(mut file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let mut hasher = DefaultHasher::new();
        let mut chunk = Vec::new();
        file.rewind()?;
        let mut start = file.take(COMPARED_BYTES);
        while start.by_ref().take(64 << 10).read_to_end(&mut chunk)? > 0 {
            hasher.write(&chunk);
            chunk.clear();
        }
        file.rewind()?;
        Ok(Self { size: metadata.len(), modified: metadata.modified()?, hash: hasher.finish() })
    }
}

fn changed_meanwhile() -> io::Error {
    io::Error::other("another program changed it meanwhile, and that change was kept; read it again")
}

impl Replacement {
    /// Waits for the lock on the file at `path`, or on what it links to. The file need not exist, but its folder must.
    pub fn of(path: &Path) -> io::Result<Self> {
        let path = crate::paths::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Self::within(&Dir::open_ambient_dir(Path::new(".").join(parent), cap_std::ambient_authority())?, name.as_ref())
    }

    /// The same for a `path` that may not lead out of `folder`, and that does not end in a link.
    pub fn within(folder: &Dir, path: &Path) -> io::Result<Self> {
        let (folder, name) = super::open_parent(folder, path)?;
        let mut replacement = Self { folder, name: name.to_owned(), old: None };
        let began = Instant::now();
        while began.elapsed() < LONGEST_WAIT_FOR_LOCK {
            match replacement.folder.symlink_metadata(name) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(replacement),
                Ok(metadata) if !metadata.is_file() => return Err(io::Error::other("it is not a regular file")),
                other => other?,
            };
            // A sandbox names the grant for what it refuses, and one to read would not be enough.
            let file = replacement.folder.open(name).inspect_err(|_| drop(replacement.open_to_write()))?.into_std();
            // Whoever had the lock may have put another file in its place.
            if system::try_lock(&file) && system::is_at(&file, &replacement.folder, name) {
                wait_for_writers(&file);
                let version = Version::of(&file)?;
                replacement.old = Some((file, version));
                return Ok(replacement);
            }
            sleep(POLL);
        }
        Err(io::Error::other("another program keeps it locked; try again later"))
    }

    /// The file as it is, if there is one.
    pub fn old(&self) -> Option<&File> {
        self.old.as_ref().map(|(file, _)| file)
    }

    /// All of it; nothing if there is no such file.
    pub fn read(&self) -> io::Result<Vec<u8>> {
        self.old().map_or(Ok(Vec::new()), read_all)
    }

    /// Makes `parts`, one after the other, the file's content.
    pub fn commit(self, parts: &[&[u8]]) -> io::Result<()> {
        let Some((old, _)) = &self.old else { return self.create(parts) };
        // A rename would get round the file's own permissions.
        if old.metadata()?.permissions().readonly() {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
        }
        drop(self.open_to_write()?);
        let mut draft = Draft::new(&self.folder, self.draft_name(), Some(old))?;
        if !system::stand_in_for(&draft.file, old) || !wait_for_writers(old) {
            drop(draft);
            return self.write_over(parts);
        }
        draft.fill(parts)?;
        self.check_unchanged()?;
        self.put_in_place(draft)
    }

    /// It is always the same, so that the next change takes away what a killed process has left.
    fn draft_name(&self) -> OsString {
        let mut hasher = DefaultHasher::new();
        self.name.hash(&mut hasher);
        format!(".draft-{:016x}", hasher.finish()).into()
    }

    fn open_to_write(&self) -> io::Result<File> {
        match self.folder.open_with(&self.name, OpenOptions::new().write(true)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(changed_meanwhile()),
            opened => Ok(opened?.into_std()),
        }
    }

    fn check_unchanged(&self) -> io::Result<()> {
        match &self.old {
            Some((old, version)) if system::is_at(old, &self.folder, &self.name) && Version::of(old)? == *version => {
                Ok(())
            }
            _ => Err(changed_meanwhile()),
        }
    }

    fn create(&self, parts: &[&[u8]]) -> io::Result<()> {
        // No lock keeps two processes from creating the file at once.
        let mut draft_name = self.draft_name();
        draft_name.push(format!("-{}-{:?}", std::process::id(), std::thread::current().id()));
        let mut draft = Draft::new(&self.folder, draft_name, None)?;
        draft.fill(parts)?;
        match draft.become_new_file(&self.name) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(changed_meanwhile()),
            Err(error) => Err(error),
            Ok(()) => system::sync(&self.folder),
        }
    }

    /// An editor may save between the last look at the file and the swap. So what was swapped out is looked at again.
    fn put_in_place(&self, mut draft: Draft<'_>) -> io::Result<()> {
        let Some((old, version)) = &self.old else { return Err(changed_meanwhile()) };
        // Whoever waits for the lock goes on to wait for this file.
        system::try_lock(&draft.file);
        let written = Version::of(&draft.file)?;
        draft.take_name()?;
        let swapped = match system::swap(&self.folder, &draft.name, &self.name) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(changed_meanwhile()),
            swapped => swapped?,
        };
        if swapped == Swap::Exchanged && !system::is_at(old, &self.folder, &draft.name) {
            // It saved by a rename, and may have done so again since.
            system::swap(&self.folder, &draft.name, &self.name)?;
            if !system::is_at(&draft.file, &self.folder, &draft.name) {
                system::swap(&self.folder, &draft.name, &self.name)?;
            }
            return Err(changed_meanwhile());
        }
        draft.remove_name();
        system::sync(&self.folder)?;
        wait_for_writers(old);
        if Version::of(old)? == *version {
            return Ok(());
        }
        // It saved into the old file, which has no name now. Unless it has saved again, that goes back.
        let current = Some((draft.file.try_clone()?, written));
        let undo = Self { folder: self.folder.try_clone()?, name: self.name.clone(), old: current };
        let mut saved = Draft::new(&undo.folder, self.draft_name(), Some(old))?;
        system::stand_in_for(&saved.file, old);
        saved.fill(&[&read_all(old)?])?;
        undo.check_unchanged()?;
        undo.put_in_place(saved)?;
        Err(changed_meanwhile())
    }

    fn write_over(&self, parts: &[&[u8]]) -> io::Result<()> {
        let content = parts.concat();
        let name = self.name.to_string_lossy();
        let copy_name = format!(".{}.unsaved", name.chars().take(60).collect::<String>());
        let mut copy = Draft::private(&self.folder, copy_name.into())?;
        copy.fill(&[&content])?;
        let mut file = self.open_to_write()?;
        self.check_unchanged()?;
        copy.take_name()?;
        // What makes it longer comes first, so that a full disk changes nothing.
        let size = file.metadata()?.len();
        let (within, beyond) = content.split_at(content.len().min(usize::try_from(size).unwrap_or(usize::MAX)));
        file.seek(SeekFrom::Start(size))?;
        file.write_all(beyond).inspect_err(|_| drop(file.set_len(size)))?;
        file.rewind()?;
        let written = file.write_all(within).and_then(|()| file.set_len(content.len() as u64));
        if let Err(error) = written.and_then(|()| file.sync_all()) {
            copy.has_name = false;
            let kept = copy.name.to_string_lossy();
            return Err(io::Error::new(error.kind(), format!("{error}; it is half written, and {kept} has all of it")));
        }
        if system::is_at(&file, &self.folder, &self.name) && self.read()? == content {
            Ok(())
        } else {
            Err(changed_meanwhile())
        }
    }
}

fn read_all(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Returns false if a program keeps `file` open for writing, as one does its log.
fn wait_for_writers(file: &File) -> bool {
    let began = Instant::now();
    while system::is_open_for_writing(file) {
        if began.elapsed() > LONGEST_SAVE {
            return false;
        }
        sleep(POLL);
    }
    true
}

/// A new file in `folder`. Where the system allows, it has no name until it is whole, so a crash leaves nothing.
struct Draft<'a> {
    folder: &'a Dir,
    file: File,
    name: OsString,
    /// Whether `name` is to be removed on drop.
    has_name: bool,
}

impl<'a> Draft<'a> {
    /// No more people may read it than may read `old`.
    fn new(folder: &'a Dir, name: OsString, old: Option<&File>) -> io::Result<Self> {
        Self::with_mode(folder, name, old.map_or(Ok(0o666), system::mode_of)?)
    }

    fn private(folder: &'a Dir, name: OsString) -> io::Result<Self> {
        Self::with_mode(folder, name, 0o600)
    }

    fn with_mode(folder: &'a Dir, name: OsString, mode: u32) -> io::Result<Self> {
        let _ = folder.remove_file(&name);
        match system::create_unnamed(folder, mode) {
            Some(file) => Ok(Self { folder, file, name, has_name: false }),
            None => Ok(Self { folder, file: system::create(folder, &name, mode)?, name, has_name: true }),
        }
    }

    fn fill(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        parts.iter().try_for_each(|part| self.file.write_all(part))?;
        self.file.sync_all()
    }

    fn take_name(&mut self) -> io::Result<()> {
        if !self.has_name {
            system::link(&self.file, self.folder, &self.name)?;
            self.has_name = true;
        }
        Ok(())
    }

    fn become_new_file(self, name: &OsStr) -> io::Result<()> {
        if self.has_name {
            return system::rename_to_new(self.folder, &self.name, self.folder, name);
        }
        system::link(&self.file, self.folder, name)
    }

    fn remove_name(&mut self) {
        if std::mem::take(&mut self.has_name) {
            let _ = self.folder.remove_file(&self.name);
        }
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        self.remove_name();
    }
}
