//! Shows git the files that it tracks in `.toolbay/`, where there is no mount to do that.
//!
//! Git stops at a changed file that it cannot read, and every `toolbay allow` changes the settings. So while they differ
//! from git's index, the process gets the index's version, which it could read from the repository anyway.

use std::path::Path;

use rustix::io::Errno;
use toolbay_abi::names::{PRIVATE, staged_version};

use super::listener::Reply;
use super::request::Name;
use super::task::Task;
use super::{Broker, Outcome};
use crate::Policy;

const FILES: [&str; 3] = ["config.toml", "toolbay.lock", ".gitignore"];

/// Whether the broker must also answer `lstat`, which slows all of git's work.
pub(in crate::linux) fn has_unstaged_settings(policy: &Policy) -> bool {
    let files = FILES.iter().map(|name| policy.root.join(PRIVATE).join(name));
    policy.grants.allow.run
        && files
            .into_iter()
            .any(|file| staged_version(&file).is_some_and(|staged| std::fs::read(file).is_ok_and(|now| now != staged)))
}

impl Broker {
    /// What the process may be given in place of a file of the host's.
    pub(super) fn stand_in_for(&self, path: &Path) -> Option<Vec<u8>> {
        if !self.rules.policy.grants.allow.run || path.ends_with(".env") {
            return None;
        }
        // Git reads as many bytes as `lstat` has told it.
        staged_version(path)
            .filter(|staged| self.surroundings.answers_stat || std::fs::read(path).is_ok_and(|now| now == *staged))
    }

    pub(super) fn stat(&self, task: Task, name: &Name, into: u64) -> Outcome {
        let may_be_ours = name
            .path
            .as_ref()
            .is_some_and(|path| path.split(|byte| *byte == b'/').any(|part| part == PRIVATE.as_bytes()));
        let found = may_be_ours.then(|| self.view.find(task, name).ok()).flatten();
        let found =
            found.filter(|found| found.path.starts_with(self.rules.policy.root.join(PRIVATE)) && found.path.is_file());
        let Some((staged, found)) = found.and_then(|found| Some((self.stand_in_for(&found.path)?, found))) else {
            return Ok(Reply::Continue);
        };
        let mut facts = found.facts()?;
        facts.st_size = staged.len().try_into().map_err(|_| Errno::OVERFLOW)?;
        // Git puts this in the index, where it must not match the real file.
        facts.st_mtime = 1;
        Ok(Reply::Facts { memory: task.memory()?, into, facts: Box::new(facts) })
    }
}
