//! Makes, removes, moves and links files, and sets their properties.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{self, AtFlags, CWD, FileType, Gid, Mode, OFlags, RenameFlags, Uid};
use rustix::io::Errno;

use super::advice::Action;
use super::listener::Reply;
use super::request::{Name, New, Property};
use super::resolve::{Entry, handle};
use super::rules::Place;
use super::task::Task;
use super::{Broker, Outcome};

impl Broker {
    pub(super) fn may_change(&self, action: Action, entry: &Entry) -> Result<Place, Errno> {
        let judge = || {
            let place = self.rules.changing(action, &entry.path)?;
            if place == Place::Grant {
                self.rules.writing_by_a_link(&entry.asked, &entry.path)?;
            }
            Ok(place)
        };
        judge().map_err(|denial| self.refuse(denial))
    }

    /// `None` if the kernel's answer is an error that no grant would change.
    fn free_entry(&self, task: Task, name: &Name) -> Option<Entry> {
        self.view.entry(task, name).ok().flatten().filter(|entry| entry.facts().is_none())
    }

    pub(super) fn make(&self, task: Task, name: &Name, new: &New) -> Outcome {
        let Some(entry) = self.free_entry(task, name) else { return Ok(Reply::Continue) };
        let action = if matches!(new, New::Folder(_)) { Action::MakeFolder } else { Action::ChangeEntry };
        if self.may_change(action, &entry)? != Place::Grant {
            return Ok(Reply::Continue);
        }
        let Entry { folder, name, path, .. } = &entry;
        match new {
            New::Folder(mode) => task.lend_mask().and_then(|()| fs::mkdirat(folder, name, *mode))?,
            New::Node(bits) => {
                let kind =
                    if bits & libc::S_IFMT == 0 { FileType::RegularFile } else { FileType::from_raw_mode(*bits) };
                if !matches!(kind, FileType::RegularFile | FileType::Fifo) {
                    return Err(Errno::PERM);
                }
                task.lend_mask()?;
                fs::mknodat(folder, name, kind, Mode::from_raw_mode(*bits), 0)?;
            }
            New::Link(target) => {
                self.rules.linking(path, target.as_ref()).map_err(|denial| self.refuse(denial))?;
                fs::symlinkat(target, folder, name)?;
            }
        }
        self.note_change(path);
        Ok(Reply::Done)
    }

    pub(super) fn remove(&self, task: Task, name: &Name, flags: AtFlags) -> Outcome {
        let Ok(Some(entry)) = self.view.entry(task, name) else { return Ok(Reply::Continue) };
        // On a read-only mount, the kernel would not say that.
        fs::statat(&entry.folder, entry.path.file_name().unwrap_or_default(), AtFlags::SYMLINK_NOFOLLOW)?;
        // Git tries to remove each folder above a file that it has removed, and expects this answer.
        if flags.contains(AtFlags::REMOVEDIR)
            && self.rules.changing(Action::ChangeEntry, &entry.path).is_err()
            && !entry.path.is_symlink()
            && entry.path.read_dir().is_ok_and(|mut inside| inside.next().is_some())
        {
            return Err(Errno::NOTEMPTY);
        }
        if self.may_change(Action::ChangeEntry, &entry)? != Place::Grant {
            return Ok(Reply::Continue);
        }
        fs::unlinkat(&entry.folder, &entry.name, flags)?;
        self.note_change(&entry.path);
        Ok(Reply::Done)
    }

    pub(super) fn rename(&self, task: Task, from: &Name, to: &Name, mut flags: RenameFlags) -> Outcome {
        let (Ok(Some(from)), Ok(Some(to))) = (self.view.entry(task, from), self.view.entry(task, to)) else {
            return Ok(Reply::Continue);
        };
        if !(RenameFlags::NOREPLACE | RenameFlags::EXCHANGE).contains(flags) {
            return Err(Errno::INVAL);
        }
        let is_an_exchange = flags.contains(RenameFlags::EXCHANGE);
        let replaces = to.facts().is_some();
        if from.facts().is_none() || (is_an_exchange && !replaces) {
            return Ok(Reply::Continue);
        }
        match (self.may_change(Action::ChangeEntry, &from)?, self.may_change(Action::ChangeEntry, &to)?) {
            (Place::Grant, Place::Grant) => {}
            // The process could change a folder of its own while that is judged. Programs copy instead.
            (Place::Grant, _) | (_, Place::Grant) => return Err(Errno::XDEV),
            _ => return Ok(Reply::Continue),
        }
        self.rules.moving(&from.path, &to.path).map_err(|denial| self.refuse(denial))?;
        if is_an_exchange {
            self.rules.moving(&to.path, &from.path).map_err(|denial| self.refuse(denial))?;
        } else if !replaces && self.rules.would_hide(&to.path) {
            // The user may be saving a secret there just now.
            flags |= RenameFlags::NOREPLACE;
        }
        fs::renameat_with(&from.folder, &from.name, &to.folder, &to.name, flags)?;
        self.note_change(&from.path);
        self.note_change(&to.path);
        Ok(Reply::Done)
    }

    pub(super) fn link(&self, task: Task, from: &Name, to: &Name) -> Outcome {
        let (Ok(from), Some(to)) = (self.view.find(task, from), self.free_entry(task, to)) else {
            return Ok(Reply::Continue);
        };
        if self.may_change(Action::ChangeEntry, &to)? != Place::Grant {
            return Ok(Reply::Continue);
        }
        // Under its new name, a file could be changed. Package managers copy instead.
        if !crate::paths::is_inside_any(&from.path, &self.rules.policy.rules.write)
            || self.may_write(&from)? != Place::Grant
        {
            return Err(Errno::XDEV);
        }
        let judged = match fs::readlinkat(&from.file, "", Vec::new()) {
            Ok(target) => self.rules.linking(&to.path, OsStr::from_bytes(target.as_bytes()).as_ref()),
            Err(_) if from.facts()?.st_nlink > 0 => {
                // A file that is open under a name which is gone has another one, which may be a secret's.
                let inode = from.facts()?.st_ino;
                if !fs::lstat(&from.path).is_ok_and(|named| named.st_ino == inode) || self.rules.would_hide(&from.path)
                {
                    return Err(Errno::XDEV);
                }
                self.rules.naming_again(&to.path)
            }
            Err(_) => Ok(()),
        };
        judged.map_err(|denial| self.refuse(denial))?;
        fs::linkat(CWD, handle(&from.file), &to.folder, &to.name, AtFlags::SYMLINK_FOLLOW)?;
        self.note_change(&to.path);
        Ok(Reply::Done)
    }

    /// Landlock does not guard these, so the kernel is never left to do one.
    pub(super) fn set(&self, task: Task, name: &Name, property: &Property) -> Outcome {
        let found = self.view.find(task, name)?;
        let place = self.may_write(&found)?;
        let is_a_device = matches!(found.kind()?, FileType::CharacterDevice | FileType::BlockDevice);
        if place == Place::Cover || (is_a_device && !found.path.starts_with("/dev/pts")) {
            return Err(Errno::PERM);
        }
        let file = handle(&found.file);
        match property {
            Property::Mode(mode) => fs::chmod(file, *mode - Mode::SUID)?,
            Property::Owner(user, group) => {
                let (user, group) =
                    (Some(*user).filter(|id| *id != u32::MAX), Some(*group).filter(|id| *id != u32::MAX));
                fs::chownat(&found.file, "", user.map(Uid::from_raw), group.map(Gid::from_raw), AtFlags::EMPTY_PATH)?;
            }
            Property::Times(times) => fs::utimensat(CWD, file, times, AtFlags::empty())?,
            Property::Length(length) => match found.kind()? {
                FileType::RegularFile | FileType::Directory => {
                    let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
                    fs::ftruncate(fs::open(file, flags, Mode::empty())?, *length)?;
                }
                _ => return Err(Errno::INVAL),
            },
            Property::Attribute(name, value, flags) => fs::setxattr(file, name.as_slice(), value, *flags)?,
            Property::NoAttribute(name) => fs::removexattr(file, name.as_slice())?,
        }
        // A file that is open was noted then.
        if place == Place::Grant && name.path.is_some() {
            self.note_change(&found.path);
        }
        Ok(Reply::Done)
    }
}
