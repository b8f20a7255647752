//! Judges real paths by a policy.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Stat;
use toolbay_abi::names::{Names, Refusal, folded, is_a_folder_of_dependencies, is_committed};

use super::Surroundings;
use super::advice::{self, Action};
use crate::identity::Identity;
use crate::linux::files::{Part, readable_parts};
use crate::linux::mounts::has_room_for_temporary;
use crate::paths::{is_inside_any, real_path};
use crate::policy::TEMPORARY;
use crate::protected::is_protected;
use crate::{Denial, Policy, Weight, system};

pub(super) type Verdict<T> = Result<T, Box<Denial>>;

const HOSTS_OWN: &str = "the host itself uses it";

/// Who opens a file that may be read.
#[derive(PartialEq)]
pub(super) enum Reader {
    Kernel,
    /// Landlock has no rule for it, as it was made beside something unreadable after the start.
    Broker,
    /// It is a folder of the host's, which is to look empty.
    Nobody,
    /// It is a file of the host's, of which git may have a version.
    StandIn,
}

/// Where a path is that may be changed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    /// A write grant, in which only the broker can.
    Grant,
    /// The process's temporary or private folder, or a device, which Landlock lets it change.
    Own,
    /// The mount over a folder of the host's, in which git may rewrite the files that it tracks.
    Cover,
}

pub(in crate::linux) struct Rules {
    pub(super) policy: Policy,
    names: Names,
    has_namespaces: bool,
    own: Vec<PathBuf>,
    system: Vec<PathBuf>,
    /// Without namespaces, what Landlock lets it read of the grants. Such a right clings to the file.
    with_a_right: HashMap<PathBuf, Option<Identity>>,
    /// By their paths in lower case: what the start found, and what of the host's is in a write grant.
    fixed: HashMap<String, Fixed>,
    /// The folders above those, which must stay where they are.
    above_fixed: HashSet<String>,
    /// Those of them that have another name too, by device and inode.
    linked: HashMap<(u64, u64), PathBuf>,
}

enum Fixed {
    Guarded(PathBuf),
    Hidden(PathBuf),
    Hosts,
}

impl Rules {
    pub(in crate::linux) fn new(policy: Policy, surroundings: &Surroundings) -> Self {
        let has_namespaces = surroundings.machine.no_namespaces.is_none();
        let allow = &policy.grants.allow;
        let mut own: Vec<PathBuf> = policy.state.iter().chain(&surroundings.temporary).cloned().collect();
        own.push("/dev/null".into());
        let mut system = system::readable(allow.run, allow.sockets || surroundings.routes.is_some());
        system.extend(policy.certificates.iter().cloned().chain(["/proc".into()]));
        let mut with_a_right = HashMap::new();
        if has_namespaces {
            if allow.run {
                own.extend(["/dev/pts", "/dev/ptmx", "/dev/tty"].map(PathBuf::from));
            }
            own.extend(has_room_for_temporary(&policy).then(|| real_path(TEMPORARY.as_ref())));
        }
        for grant in policy.readable.iter().chain(&policy.writable) {
            let parts = if has_namespaces { vec![Part::Whole(grant.clone())] } else { readable_parts(&policy, grant) };
            for part in parts {
                if let Part::Whole(path) = part {
                    with_a_right.insert(path.clone(), Identity::at(&path));
                }
            }
        }

        let mut rules = Self {
            names: Names::new(&policy.root, &policy.rules),
            policy: policy.clone(),
            has_namespaces,
            own,
            system,
            with_a_right,
            fixed: HashMap::new(),
            above_fixed: HashSet::new(),
            linked: HashMap::new(),
        };
        policy.read_only.iter().for_each(|path| rules.fix(path, Fixed::Guarded(path.clone())));
        policy.hidden.iter().for_each(|path| rules.fix(path, Fixed::Hidden(path.clone())));
        let hosts = policy.protected.iter().chain(&policy.never_writable);
        hosts.filter(|path| is_inside_any(path, &policy.rules.write)).for_each(|path| rules.fix(path, Fixed::Hosts));
        // A link in the root's place would lead the host elsewhere.
        rules.above_fixed.extend(policy.root.ancestors().map(folded));
        rules
    }

    fn fix(&mut self, path: &Path, how: Fixed) {
        self.fixed.insert(folded(path), how);
        self.above_fixed.extend(path.ancestors().skip(1).map(folded));
        if let Some(facts) = path.symlink_metadata().ok().filter(|facts| facts.is_file() && facts.nlink() > 1) {
            self.linked.insert((facts.dev(), facts.ino()), path.to_owned());
        }
    }

    /// What the start found at or above `path`, unless one of `grants` lies between.
    fn fixed_above<'a>(&'a self, path: &'a Path, grants: &'a [PathBuf]) -> impl Iterator<Item = &'a Fixed> {
        let parts = path.ancestors().take_while(|above| !grants.iter().any(|grant| grant == above));
        parts.filter_map(|above| self.fixed.get(&folded(above)))
    }

    pub(super) fn is_own(&self, path: &Path) -> bool {
        // A pipe or a file in memory has no path.
        !path.is_absolute()
            || is_inside_any(path, &self.own)
            || path.as_os_str().as_encoded_bytes().starts_with(b"/memfd:")
    }

    fn is_hosts(&self, path: &Path) -> bool {
        is_protected(path, &self.policy.protected, self.policy.excepted.as_deref())
    }

    pub(super) fn folder_of_dependencies<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.ancestors().take_while(|above| self.names.is_exempt(above)).last()
    }

    /// The guarded or hidden file of which the one with these `facts` is another name.
    pub(super) fn other_name(&self, facts: impl FnOnce() -> Option<Stat>) -> Option<&Path> {
        if self.linked.is_empty() {
            return None;
        }
        facts().and_then(|facts| self.linked.get(&(facts.st_dev, facts.st_ino))).map(PathBuf::as_path)
    }

    /// `action` is to read or to run.
    pub(super) fn reading(&self, action: Action, path: &Path) -> Verdict<Reader> {
        let policy = &self.policy;
        if self.is_own(path) || path.starts_with(&policy.code) {
            return Ok(Reader::Kernel);
        }
        let is_granted = is_inside_any(path, &policy.rules.write) || is_inside_any(path, &policy.rules.read);
        if self.is_hosts(path) {
            return self.reading_of_the_hosts(action, path, is_granted);
        }
        if !is_granted && is_inside_any(path, &self.system) {
            return Ok(Reader::Kernel);
        }
        if let Some(refusal) = self.names.refusal_to_read(path) {
            // Outside the grants, no more than the one file is asked for.
            let refusal = if !is_granted && matches!(refusal, Refusal::Hidden(_)) {
                Refusal::Hidden(path.to_owned())
            } else {
                refusal
            };
            return Err(advice::by_name(policy, action, path, &refusal));
        }
        if !is_granted {
            return Err(advice::not_granted(policy, action, path));
        }
        if !policy.hidden.is_empty()
            && let Some(Fixed::Hidden(hidden)) = self.fixed_above(path, &[]).find(|it| matches!(it, Fixed::Hidden(_)))
        {
            return Err(advice::by_name(policy, action, path, &Refusal::Hidden(hidden.clone())));
        }
        let has_a_right = |above: &Path| {
            self.with_a_right.get(above).is_some_and(|known| self.has_namespaces || *known == Identity::at(above))
        };
        Ok(if path.ancestors().any(has_a_right) { Reader::Kernel } else { Reader::Broker })
    }

    fn reading_of_the_hosts(&self, action: Action, path: &Path, is_granted: bool) -> Verdict<Reader> {
        if is_granted && self.has_namespaces && !self.policy.protected.iter().any(|file| file == path && file.is_file())
        {
            return Ok(Reader::Kernel);
        }
        if is_granted && path.is_dir() {
            return Ok(Reader::Nobody);
        }
        if is_granted && !self.has_namespaces && action == Action::Read {
            return Ok(Reader::StandIn);
        }
        Err(self.denial_of_the_hosts(action, path))
    }

    pub(super) fn denial_of_the_hosts(&self, action: Action, path: &Path) -> Box<Denial> {
        let mut denial = advice::with_reason(&self.policy, action, path, HOSTS_OWN);
        denial.weight = Weight::IfNamed;
        denial
    }

    /// A link with a secret's name is refused wherever it leads, unless git has committed that.
    pub(super) fn reading_by_a_link(&self, asked: &Path, real: &Path) -> Verdict<()> {
        if asked.file_name() == real.file_name() || self.is_own(asked) {
            return Ok(());
        }
        match self.names.refusal_to_read(asked) {
            Some(refusal @ Refusal::Hidden(_)) if !is_inside_any(real, &self.system) && !is_committed(real) => {
                let is_named = self.policy.rules.read.iter().chain(&self.policy.rules.write).any(|grant| grant == real);
                if is_named { Ok(()) } else { Err(advice::by_name(&self.policy, Action::Read, asked, &refusal)) }
            }
            _ => Ok(()),
        }
    }

    /// The same for writing through a link with a guarded name.
    pub(super) fn writing_by_a_link(&self, asked: &Path, real: &Path) -> Verdict<()> {
        let is_by_a_link = asked != real && is_inside_any(asked, &self.policy.rules.write);
        if !is_by_a_link || self.policy.rules.write.iter().any(|grant| grant == real) {
            return Ok(());
        }
        match self.names.refusal_to_change(asked) {
            Some(refusal) if !refusal.lifted_by().iter().any(|it| self.policy.rules.write.contains(&real_path(it))) => {
                Err(advice::by_name(&self.policy, Action::Write, asked, &refusal))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn changing(&self, action: Action, path: &Path) -> Verdict<Place> {
        let policy = &self.policy;
        let grants = &policy.rules.write;
        if self.is_own(path) {
            return Ok(Place::Own);
        }
        if self.is_hosts(path) {
            let may_commit = grants.iter().any(|grant| grant.ends_with(".git"));
            if self.has_namespaces && may_commit && !policy.protected.iter().any(|cover| cover == path) {
                return Ok(Place::Cover);
            }
            return Err(advice::with_reason(policy, action, path, HOSTS_OWN));
        }
        if is_inside_any(path, &policy.never_writable) {
            return Err(advice::with_reason(policy, action, path, HOSTS_OWN));
        }
        let refusal = self.names.refusal_to_change(path);
        let is_granted = is_inside_any(path, grants);
        if let Some(refusal) =
            refusal.filter(|it| is_granted || it.lifted_by().is_empty() || path.starts_with(&policy.root))
            && !(action == Action::MakeFolder && self.names.is_for_a_new_repository(path))
        {
            return Err(advice::by_name(policy, action, path, &refusal));
        }
        // A granted path is an entry of the folder around it. It can be made, but not replaced or removed.
        let is_a_grant_itself =
            || !is_inside_any(path.parent().unwrap_or(path), grants) && path.symlink_metadata().is_ok();
        if !is_granted || (action == Action::ChangeEntry && is_a_grant_itself()) {
            return Err(advice::not_granted(policy, action, path));
        }
        match self.fixed_above(path, grants).last() {
            None => Ok(Place::Grant),
            Some(Fixed::Guarded(guarded)) => {
                Err(advice::by_name(policy, action, path, &Refusal::Guarded(guarded.clone())))
            }
            Some(Fixed::Hidden(hidden)) => Err(advice::by_name(policy, action, path, &Refusal::Hidden(hidden.clone()))),
            Some(Fixed::Hosts) => Err(advice::with_reason(policy, action, path, HOSTS_OWN)),
        }
    }

    /// Both ends are in write grants, and may be changed. All that is inside a folder must be free to leave and to arrive.
    pub(super) fn moving(&self, from: &Path, to: &Path) -> Verdict<()> {
        let refuse = |path: &Path, reason| Err(advice::with_reason(&self.policy, Action::ChangeEntry, path, reason));
        let mut unvisited = vec![(from.to_owned(), to.to_owned())];
        while let Some((from, to)) = unvisited.pop() {
            let Ok(facts) = from.symlink_metadata() else { return refuse(&from, "it cannot be examined") };
            if let Ok(target) = from.read_link() {
                self.linking(&to, &target)?;
            } else if facts.is_file() && facts.nlink() > 1 {
                self.naming_again(&to)?;
            } else if facts.is_dir() && (self.may_hold_a_rule(&from) || self.may_hold_a_rule(&to)) {
                let names = from.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
                let Ok::<Vec<_>, _>(names) = names else { return refuse(&from, "it cannot be searched") };
                for name in names {
                    let (from, to) = (from.join(&name), to.join(&name));
                    self.changing(Action::ChangeEntry, &from)?;
                    self.changing(Action::ChangeEntry, &to)?;
                    unvisited.push((from, to));
                }
            }
        }
        if self.above_fixed.contains(&folded(from)) && from.is_dir() {
            let holds_one = |path: &&PathBuf| path.starts_with(from) && path.symlink_metadata().is_ok();
            if let Some(held) = self
                .policy
                .protected
                .iter()
                .chain(&self.policy.never_writable)
                .chain([&self.policy.root])
                .find(holds_one)
            {
                return refuse(held, HOSTS_OWN);
            }
        }
        Ok(())
    }

    /// No name counts among dependencies, but what the settings list and what git's config names does.
    fn may_hold_a_rule(&self, folder: &Path) -> bool {
        let has_lists = !self.policy.rules.protect.is_empty() || !self.policy.rules.hide.is_empty();
        has_lists || !self.names.is_exempt(folder) || self.above_fixed.contains(&folded(folder))
    }

    /// A link at `path` must not make a guarded name appear below it, or lead the user's secrets into another file.
    pub(super) fn linking(&self, path: &Path, target: &Path) -> Verdict<()> {
        let refuse = |reason| Err(advice::with_reason(&self.policy, Action::ChangeEntry, path, reason));
        if self.above_fixed.contains(&folded(path)) || self.names.leads_to_a_rule(path) {
            return refuse("a link there would get round what is guarded");
        }
        if self.names.is_exempt(path) {
            return Ok(());
        }
        self.naming_again(path)?;
        let end = real_path(&path.parent().unwrap_or(path).join(target));
        let is_writable = is_inside_any(&end, &self.policy.rules.write);
        let passes_dependencies = target.is_relative() && target.ancestors().any(is_a_folder_of_dependencies);
        if passes_dependencies
            || (is_writable && self.names.leads_to_dependencies(&end))
            || (self.is_own(&end) && !end.starts_with("/dev/null"))
        {
            return refuse("a link to dependencies or temporary files would get round what is guarded");
        }
        Ok(())
    }

    /// What the user later writes into a file with a secret's name could be read under its other name.
    pub(super) fn naming_again(&self, path: &Path) -> Verdict<()> {
        if self.names.would_hide(path) {
            return Err(advice::by_name(&self.policy, Action::ChangeEntry, path, &Refusal::Hidden(path.to_owned())));
        }
        Ok(())
    }

    pub(super) fn would_hide(&self, path: &Path) -> bool {
        self.names.would_hide(path)
    }
}
