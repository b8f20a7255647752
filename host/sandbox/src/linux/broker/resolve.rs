//! Finds what a path leads to, as the confined process sees the files.
//!
//! The kernel does the resolving, and then says where the descriptor really is. Only that path is judged, so a wrong
//! guess at the start of a relative path can lead to another file, but never past a rule.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, ResolveFlags, Stat};
use rustix::io::Errno;
use rustix::process::Pid;

use super::request::Name;
use super::task::Task;

const MOST_LINKS: usize = 40;
const PLACE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// The confined process's own top folder, with its mounts.
pub(super) struct View {
    top: OwnedFd,
    /// The keeper's `/proc/self/fd`.
    descriptors: OwnedFd,
}

/// A file that exists.
pub(super) struct Found {
    /// It can neither read nor write.
    pub(super) file: OwnedFd,
    pub(super) path: PathBuf,
    /// As the call named it, made absolute and with no `..`.
    pub(super) asked: PathBuf,
}

/// A name in a folder that exists.
pub(super) struct Entry {
    pub(super) folder: OwnedFd,
    /// With a slash at its end, if the call had one.
    pub(super) name: OsString,
    pub(super) path: PathBuf,
    pub(super) asked: PathBuf,
}

impl View {
    pub(super) fn of(process: Pid) -> Result<Self, Errno> {
        let open = |path: String| rustix::fs::open(path, PLACE, Mode::empty());
        Ok(Self { top: open(format!("/proc/{process}/root"))?, descriptors: open("/proc/self/fd".to_owned())? })
    }

    pub(super) fn find(&self, task: Task, name: &Name) -> Result<Found, Errno> {
        let (at, path) = start_of(name);
        let Some(path) = path else {
            let file = rustix::fs::open(task.link_to(at), PLACE, Mode::empty()).map_err(|_| Errno::BADF)?;
            let path = self.path_of(&file)?;
            return Ok(Found { file, asked: path.clone(), path });
        };
        self.find_path(absolute(task, at, path)?, name.follows)
    }

    /// Where a path would lead by its names alone, for one that cannot be followed.
    pub(super) fn guess(&self, task: Task, name: &Name) -> Option<PathBuf> {
        let (at, path) = start_of(name);
        Some(crate::paths::real_path(&absolute(task, at, path?).ok()?))
    }

    pub(super) fn find_path(&self, asked: PathBuf, follows: bool) -> Result<Found, Errno> {
        let file = self.open(&asked, if follows { PLACE } else { PLACE | OFlags::NOFOLLOW })?;
        Ok(Found { path: self.path_of(&file)?, file, asked: self.without_steps_up(asked)? })
    }

    /// `None` if the path ends in no name, as `..` does.
    pub(super) fn entry(&self, task: Task, name: &Name) -> Result<Option<Entry>, Errno> {
        let (at, Some(path)) = start_of(name) else { return Ok(None) };
        let asked = absolute(task, at, path)?;
        let mut next = asked.clone();
        for _ in 0..MOST_LINKS {
            let Some((above, last)) = split(&next) else { return Ok(None) };
            let folder = self.open(above, PLACE | OFlags::DIRECTORY)?;
            let folder_path = self.path_of(&folder)?;
            if name.follows
                && let Ok(target) = rustix::fs::readlinkat(&folder, last, Vec::new())
            {
                next = folder_path.join(OsString::from_vec(target.into_bytes()));
                continue;
            }
            let path = folder_path.join(last).components().collect();
            return Ok(Some(Entry { folder, name: last.to_owned(), path, asked: self.without_steps_up(asked)? }));
        }
        Err(Errno::LOOP)
    }

    /// Resolves `path` up to its last `..`, and keeps the names after that.
    fn without_steps_up(&self, path: PathBuf) -> Result<PathBuf, Errno> {
        let Some(start) = path.ancestors().find(|start| start.ends_with("..")) else { return Ok(path) };
        let mut plain = self.path_of(&self.open(start, PLACE)?)?;
        plain.extend(path.iter().skip(start.iter().count()));
        Ok(plain)
    }

    fn open(&self, path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
        // The links in `/proc` would lead to the keeper's own files.
        let within = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        for _ in 0..100 {
            match rustix::fs::openat2(&self.top, path, flags, Mode::empty(), within) {
                // Something on the machine was renamed during a `..`.
                Err(Errno::AGAIN) => {}
                opened => return opened,
            }
        }
        Err(Errno::AGAIN)
    }

    fn path_of(&self, file: &OwnedFd) -> Result<PathBuf, Errno> {
        let path = rustix::fs::readlinkat(&self.descriptors, file.as_raw_fd().to_string(), Vec::new())?;
        Ok(OsString::from_vec(path.into_bytes()).into())
    }
}

impl Found {
    pub(super) fn facts(&self) -> Result<Stat, Errno> {
        rustix::fs::fstat(&self.file)
    }

    pub(super) fn kind(&self) -> Result<FileType, Errno> {
        Ok(FileType::from_raw_mode(self.facts()?.st_mode))
    }
}

impl Entry {
    /// `None` if nothing has this name.
    pub(super) fn facts(&self) -> Option<Stat> {
        rustix::fs::statat(&self.folder, self.path.file_name()?, AtFlags::SYMLINK_NOFOLLOW).ok()
    }
}

/// A path that leads to this very file, even if that is a link.
pub(super) fn handle(file: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd()).into()
}

/// Programs also name a descriptor by a path, which the keeper would take for one of its own.
fn start_of(name: &Name) -> (RawFd, Option<&[u8]>) {
    let Some(path) = name.path.as_deref() else { return (name.at, None) };
    let standard = [&b"/dev/stdin"[..], b"/dev/stdout", b"/dev/stderr"].iter().position(|known| *known == path);
    let prefixes = [&b"/proc/self/fd/"[..], b"/proc/thread-self/fd/", b"/dev/fd/"];
    let mut parts =
        prefixes.iter().find_map(|prefix| path.strip_prefix(*prefix)).unwrap_or_default().splitn(2, |it| *it == b'/');
    let number = parts.next().and_then(|digits| str::from_utf8(digits).ok()?.parse::<u16>().ok());
    match (standard.map(|at| at as RawFd).or(number.map(RawFd::from)), parts.next()) {
        (Some(descriptor), None) if name.follows => (descriptor, None),
        (Some(descriptor), Some(rest @ [first, ..])) if *first != b'/' => (descriptor, Some(rest)),
        _ => (name.at, Some(path)),
    }
}

fn absolute(task: Task, at: RawFd, path: &[u8]) -> Result<PathBuf, Errno> {
    let path = Path::new(OsStr::from_bytes(path));
    if path.as_os_str().is_empty() {
        return Err(Errno::NOENT);
    }
    if path.is_absolute() {
        return Ok(path.to_owned());
    }
    match task.link_to(at).read_link() {
        // The top of a mount that is attached nowhere is named so too, and only the kernel can find that.
        Ok(start) if start == Path::new("/") && at != libc::AT_FDCWD && !is_the_top(&task.link_to(at)) => {
            Err(Errno::XDEV)
        }
        Ok(start) if start.is_absolute() => Ok(start.join(path)),
        Ok(_) => Err(Errno::NOTDIR),
        Err(_) => Err(Errno::BADF),
    }
}

fn is_the_top(folder: &Path) -> bool {
    let place = |path: &Path| rustix::fs::stat(path).map(|facts| (facts.st_dev, facts.st_ino));
    place(folder) == place(Path::new("/"))
}

/// The folder and the last name of an absolute path. `Path` would drop a `.` or a slash at the end, and these matter.
fn split(path: &Path) -> Option<(&Path, &OsStr)> {
    let bytes = path.as_os_str().as_bytes();
    let end = bytes.iter().rposition(|byte| *byte != b'/')? + 1;
    let start = bytes[..end].iter().rposition(|byte| *byte == b'/')? + 1;
    if matches!(&bytes[start..end], b"." | b"..") {
        return None;
    }
    Some((Path::new(OsStr::from_bytes(&bytes[..start])), OsStr::from_bytes(&bytes[start..])))
}
