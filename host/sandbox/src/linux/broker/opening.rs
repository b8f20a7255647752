//! Opens files, and looks at those that are to be run or watched.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, MemfdFlags, Mode, OFlags, ResolveFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::Errno;

use super::advice::{self, Action};
use super::listener::Reply;
use super::request::{How, Name};
use super::resolve::{Found, handle};
use super::rules::{Place, Reader};
use super::task::Task;
use super::{Broker, Outcome};
use crate::net::NAME_SERVER;

/// The keeper takes no terminal, and passes nothing on to a program of its own.
const ALWAYS: OFlags = OFlags::NOCTTY.union(OFlags::CLOEXEC);

impl Broker {
    pub(super) fn open(&self, task: Task, name: &Name, how: How) -> Outcome {
        if how.flags.contains(OFlags::PATH) {
            return Ok(Reply::Continue);
        }
        if let Some(text) = self.network_file(name)
            && !how.writes()
        {
            return Ok(reply_with(file_in_memory(text.as_bytes()).map_err(|_| Errno::NOMEM)?, how));
        }
        // Someone else may make or remove the file between the look and the opening.
        for _ in 0..8 {
            let outcome = match self.view.find(task, name) {
                Ok(_) if how.flags.contains(OFlags::CREATE | OFlags::EXCL) => return Err(Errno::EXIST),
                Ok(_) if how.writes() => self.in_turn(false, || self.open_to_write(task, name, how)),
                Ok(found) => return self.open_to_read(task, name, found, how),
                Err(Errno::NOENT) if how.flags.contains(OFlags::CREATE) => {
                    self.in_turn(false, || self.create(task, name, how))
                }
                // A mount may have closed a folder on the way.
                Err(Errno::ACCESS) => return Err(self.refuse_behind_a_closed_folder(task, name, how)),
                Err(_) => return Ok(Reply::Continue),
            };
            if !matches!(outcome, Err(Errno::EXIST)) {
                return outcome;
            }
        }
        Err(Errno::EXIST)
    }

    fn refuse_behind_a_closed_folder(&self, task: Task, name: &Name, how: How) -> Errno {
        let denial = self.view.guess(task, name).filter(|path| path.exists() || how.writes()).and_then(|path| {
            if how.writes() {
                self.rules.changing(Action::Write, &path).err()
            } else {
                self.rules.reading(Action::Read, &path).err()
            }
        });
        denial.map_or(Errno::ACCESS, |denial| self.refuse(denial))
    }

    fn open_to_read(&self, task: Task, name: &Name, found: Found, how: How) -> Outcome {
        match self.may_read(Action::Read, &found)? {
            Reader::Kernel => Ok(Reply::Continue),
            Reader::Broker => {
                self.check_resolving(task, name, how)?;
                reopen(found, how)
            }
            Reader::StandIn => match self.stand_in_for(&found.path) {
                Some(staged) => Ok(reply_with(file_in_memory(&staged).map_err(|_| Errno::NOMEM)?, how)),
                None => Err(self.refuse(self.rules.denial_of_the_hosts(Action::Read, &found.path))),
            },
            Reader::Nobody => {
                let empty = self.surroundings.temporary.as_ref().ok_or(Errno::ACCESS)?.join(".empty");
                let _ = rustix::fs::mkdir(&empty, Mode::RUSR | Mode::XUSR);
                let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | ALWAYS;
                Ok(reply_with(rustix::fs::open(empty, flags, Mode::empty())?, how))
            }
        }
    }

    fn may_read(&self, action: Action, found: &Found) -> Result<Reader, Errno> {
        let judge = || {
            self.rules.reading_by_a_link(&found.asked, &found.path)?;
            if let Some(other) = self.rules.other_name(|| found.facts().ok()) {
                self.rules.reading(action, other)?;
            }
            self.rules.reading(action, &found.path)
        };
        judge().map_err(|denial| self.refuse(denial))
    }

    /// Judges a file that exists, for a change to it.
    pub(super) fn may_write(&self, found: &Found) -> Result<Place, Errno> {
        let judge = || {
            let place = self.rules.changing(Action::Write, &found.path)?;
            if place == Place::Grant {
                self.rules.writing_by_a_link(&found.asked, &found.path)?;
                if let Some(other) = self.rules.other_name(|| found.facts().ok()) {
                    self.rules.changing(Action::Write, other)?;
                }
            }
            Ok(place)
        };
        judge().map_err(|denial| self.refuse(denial))
    }

    /// It looks again, now that no other broker can move the file, and fails with `EEXIST` to have the caller start over.
    fn open_to_write(&self, task: Task, name: &Name, how: How) -> Outcome {
        let Ok(mut found) = self.view.find(task, name) else { return Err(Errno::EXIST) };
        if how.flags.contains(OFlags::TMPFILE) {
            // Such a file has no name until it is linked, which is judged then.
            found.path.push("unnamed");
            found.asked.clone_from(&found.path);
            if self.may_write(&found)? != Place::Grant {
                return Ok(Reply::Continue);
            }
            self.check_resolving(task, name, how)?;
            task.lend_mask()?;
            return Ok(reply_with(rustix::fs::openat(&found.file, ".", how.flags | ALWAYS, how.mode)?, how));
        }
        if matches!(found.kind()?, FileType::Directory | FileType::Symlink) || self.may_write(&found)? != Place::Grant {
            return Ok(Reply::Continue);
        }
        self.check_resolving(task, name, how)?;
        self.note_change(&found.path);
        reopen(found, how)
    }

    fn create(&self, task: Task, name: &Name, how: How) -> Outcome {
        let Ok(Some(entry)) = self.view.entry(task, name) else { return Ok(Reply::Continue) };
        if self.may_change(Action::ChangeEntry, &entry)? != Place::Grant {
            return Ok(Reply::Continue);
        }
        self.check_resolving(task, name, how)?;
        task.lend_mask()?;
        // It was judged as a new file, so it must be one.
        let file = rustix::fs::openat(&entry.folder, &entry.name, how.flags | OFlags::EXCL | ALWAYS, how.mode)?;
        self.note_change(&entry.path);
        Ok(reply_with(file, how))
    }

    /// Fails as `openat2` would, if the caller has set limits to where its path may lead.
    fn check_resolving(&self, task: Task, name: &Name, how: How) -> Result<(), Errno> {
        if how.resolve == ResolveFlags::empty() {
            return Ok(());
        }
        let start = self.view.find(task, &Name { at: name.at, path: None, follows: true })?;
        let flags = OFlags::PATH | OFlags::CLOEXEC | if name.follows { OFlags::empty() } else { OFlags::NOFOLLOW };
        match rustix::fs::openat2(
            start.file,
            name.path.as_deref().unwrap_or_default(),
            flags,
            Mode::empty(),
            how.resolve,
        ) {
            Ok(_) | Err(Errno::NOENT) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// What leads a program's questions for names to the keeper. They go over TCP, as UDP needs a network namespace.
    fn network_file(&self, name: &Name) -> Option<String> {
        self.surroundings.routes.as_ref()?;
        match name.path.as_deref()? {
            b"/etc/resolv.conf" => Some(format!("nameserver {}\nsearch .\noptions use-vc\n", NAME_SERVER.ip())),
            b"/etc/hosts" => Some("127.0.0.1 localhost\n".to_owned()),
            _ => None,
        }
    }

    /// Only Landlock can refuse a program for certain, so this is for the denial.
    pub(super) fn run(&mut self, task: Task, name: &Name) -> Outcome {
        if !self.rules.policy.grants.allow.run {
            return Err(self.refuse_with(Errno::PERM, advice::for_programs()));
        }
        let Ok(program) = self.view.find(task, name) else { return Ok(Reply::Continue) };
        let asked_for = (task.0, program.asked.file_name().unwrap_or_default().to_owned());
        // A search of `PATH` goes on after an error, and would run another version than the user's.
        if self.refused_program.as_ref() == Some(&asked_for) {
            return Err(Errno::ACCESS);
        }
        if program.kind()? != FileType::RegularFile {
            return Ok(Reply::Continue);
        }
        let may_run = |found: &Found| match self.may_read(Action::Run, found)? {
            Reader::Kernel => Ok(()),
            _ => {
                let reason =
                    "it was made beside a secret or .toolbay/, and on this system can run only from the next call on";
                Err(self.refuse(advice::with_reason(&self.rules.policy, Action::Run, &found.path, reason)))
            }
        };
        let interpreter = || interpreter_of(&program).and_then(|path| self.view.find_path(path, true).ok());
        let judged = may_run(&program).and_then(|()| interpreter().as_ref().map_or(Ok(()), may_run));
        if judged.is_err() && program.facts()?.st_mode & 0o111 != 0 {
            self.refused_program = Some(asked_for);
        }
        judged.map(|()| Reply::Continue)
    }

    /// Landlock does not guard a watch, which tells the names that change in a folder.
    pub(super) fn watch(&self, task: Task, name: &Name) -> Outcome {
        if let Ok(found) = self.view.find(task, name) {
            self.may_read(Action::Read, &found)?;
        }
        Ok(Reply::Continue)
    }
}

fn reply_with(file: OwnedFd, how: How) -> Reply {
    Reply::File { file, closes_on_exec: how.flags.contains(OFlags::CLOEXEC) }
}

/// Opens the very file that was judged. Only a regular one that nobody has leased opens without waiting.
fn reopen(found: Found, how: How) -> Outcome {
    let kind = found.kind()?;
    if kind == FileType::Directory && how.flags.contains(OFlags::CREATE) {
        return Err(Errno::ISDIR);
    }
    let flags = how.flags.difference(OFlags::CREATE | OFlags::EXCL | OFlags::NOFOLLOW) | ALWAYS;
    let open = move |more: OFlags| rustix::fs::open(handle(&found.file), flags | more, Mode::empty());
    if matches!(kind, FileType::RegularFile | FileType::Directory | FileType::Symlink) {
        match open(OFlags::NONBLOCK) {
            Err(Errno::WOULDBLOCK) => {}
            opened => {
                let file = opened?;
                if !flags.contains(OFlags::NONBLOCK) {
                    fcntl_setfl(&file, fcntl_getfl(&file)? - OFlags::NONBLOCK)?;
                }
                return Ok(reply_with(file, how));
            }
        }
    }
    Ok(Reply::Later(Box::new(move || Ok(reply_with(open(OFlags::empty())?, how)))))
}

fn file_in_memory(bytes: &[u8]) -> std::io::Result<OwnedFd> {
    let mut file = File::from(rustix::fs::memfd_create("toolbay", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file.into())
}

/// The program that a script's first line names.
fn interpreter_of(script: &Found) -> Option<PathBuf> {
    let mut start = Vec::new();
    let file = rustix::fs::open(handle(&script.file), OFlags::NONBLOCK | ALWAYS, Mode::empty()).ok()?;
    File::from(file).take(256).read_to_end(&mut start).ok()?;
    let word = start.strip_prefix(b"#!")?.split(u8::is_ascii_whitespace).find(|word| !word.is_empty())?;
    Some(Path::new(std::ffi::OsStr::from_bytes(word)).to_owned()).filter(|path| path.is_absolute())
}
