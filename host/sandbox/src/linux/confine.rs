//! Forks a child, and confines it.
#![allow(unsafe_code, reason = "forks, and sets variables")]

use std::ffi::OsString;
use std::fmt::Display;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::process::{Pid, WaitOptions, waitpid};
use rustix::thread::{CapabilitySet, CapabilitySets};
use tempfile::TempDir;
use toolbay_abi::names::BROKERED;

use super::broker::{self, Broker, Surroundings};
use super::mounts::{self, PrivateMounts};
use super::namespaces::{self, Forked};
use super::network::{self, Network};
use super::tracked::Tracked;
use super::{files, handover, home, syscalls};
use crate::machine::MOVES_FROM;
use crate::paths::is_inside_any;
use crate::snapshot::Missed;
use crate::{Error, Machine, Policy, Reach, Report, Unavailable, Upstream, Witness};

/// The two returns of [`fork`].
#[derive(Debug)]
pub enum Fork {
    /// In the keeper.
    Parent(Outside),
    /// In the child.
    Child(Inside),
}

/// What the keeper holds for its child. Drop it once that, and all that it started, is gone.
#[derive(Debug)]
pub struct Outside {
    /// The child.
    pub child: Pid,
    /// Whether that is the first process of a PID namespace.
    pub has_namespaces: bool,
    machine: Machine,
    answers_stat: bool,
    from_child: UnixStream,
    temporary: Option<TempDir>,
}

/// A child that is yet to be confined.
#[derive(Debug)]
pub struct Inside {
    machine: Machine,
    answers_stat: bool,
    /// Takes the listeners to the keeper.
    to_keeper: UnixStream,
    /// A temporary folder, where there can be no mount for one.
    temporary: Option<PathBuf>,
}

/// A process that is confined.
#[derive(Debug)]
pub struct Confined {
    /// How.
    pub report: Report,
    tracked: Vec<Tracked>,
}

/// Finds out what this system can enforce, by trying.
pub fn examine() -> Machine {
    let powers = broker::probe();
    // SAFETY: the child only exits.
    let attempt = unsafe { namespaces::fork(true) };
    match attempt.forked {
        // SAFETY: ends the child at once, without the exit handlers of its parent.
        Some(Forked::Child) => unsafe { libc::_exit(0) },
        Some(Forked::Parent(child)) => _ = waitpid(Some(child), WaitOptions::empty()),
        None => {}
    }
    describe(&attempt, powers)
}

fn describe(attempt: &namespaces::Attempt, powers: broker::Powers) -> Machine {
    let landlock = files::landlock_abi();
    let mut unavailable = None;
    if landlock == 0 {
        unavailable = Some(Unavailable::NoLandlock);
    } else if !syscalls::is_available() {
        unavailable = Some(Unavailable::NoSeccomp);
    }
    let namespaces::Attempt { no_namespaces, no_network, .. } = *attempt;
    let broker::Powers { has_broker, can_take_sockets } = powers;
    Machine { unavailable, landlock, no_namespaces, no_network, has_broker, can_take_sockets }
}

/// Forks a child, in new namespaces if the system allows them. The parent must then [`serve`](Outside::serve) it.
///
/// # Safety
/// The process must have one thread.
pub unsafe fn fork(policy: &Policy) -> io::Result<Fork> {
    let powers = broker::probe();
    let (to_keeper, from_child) = UnixStream::pair()?;
    // SAFETY: the caller has one thread.
    let attempt = unsafe { namespaces::fork(!policy.grants.allow.sockets) };
    let machine = describe(&attempt, powers);
    let answers_stat = machine.has_broker && attempt.forked.is_none() && broker::has_unstaged_settings(policy);
    let mut temporary = None;
    let forked = match attempt.forked {
        Some(forked) => forked,
        None => {
            let folder = Path::new("/tmp").canonicalize().unwrap_or_default();
            temporary = tempfile::Builder::new().prefix("toolbay-sandbox-").tempdir_in(folder).ok();
            // SAFETY: as above.
            match unsafe { libc::fork() } {
                -1 => return Err(io::Error::last_os_error()),
                pid => Pid::from_raw(pid).map_or(Forked::Child, Forked::Parent),
            }
        }
    };
    let Forked::Parent(child) = forked else {
        return Ok(Fork::Child(Inside { machine, answers_stat, to_keeper, temporary: temporary.map(TempDir::keep) }));
    };
    Ok(Fork::Parent(Outside {
        child,
        has_namespaces: machine.no_namespaces.is_none(),
        machine,
        answers_stat,
        from_child,
        temporary,
    }))
}

impl Outside {
    /// Serves the child's requests and connections on other threads, until the process ends. Connections leave by way of
    /// `upstream`. All brokers of a user must be given the same `lock` file, which no sandbox can open.
    pub fn serve(
        &self,
        policy: &Policy,
        upstream: Upstream,
        lock: Option<PathBuf>,
        witness: Witness,
    ) -> io::Result<()> {
        let network = Network::new(policy, &self.machine).map_err(io::Error::other)?;
        if !self.machine.has_broker && !network.listens() {
            return Ok(());
        }
        let (policy, machine, child) = (policy.clone(), self.machine.clone(), self.child);
        let from_child = self.from_child.try_clone()?;
        let temporary = self.temporary.as_ref().map(|folder| folder.path().to_owned());
        let answers_stat = self.answers_stat;
        let serve = move || {
            let routes = network.serve(&from_child, &policy.grants.toolkit, upstream, Arc::clone(&witness))?;
            if !machine.has_broker {
                return Ok(());
            }
            drop_capabilities()?;
            let surroundings = Surroundings { machine, temporary, answers_stat, routes, lock, witness };
            let rules = broker::Rules::new(policy, &surroundings);
            let Some(listener) = handover::receive(&from_child) else { return Ok(()) };
            Broker::with(rules, child, surroundings)?.serve(listener)
        };
        std::thread::Builder::new().name("toolbay-broker".to_owned()).spawn(move || {
            // With the listener closed, each request fails.
            if let Err(error) = serve() as io::Result<()> {
                eprintln!("the sandbox's broker has stopped: {error}");
            }
        })?;
        Ok(())
    }
}

impl Inside {
    /// Whether this is the first process of a PID namespace.
    pub fn has_namespaces(&self) -> bool {
        self.machine.no_namespaces.is_none()
    }

    /// Confines this process for good. After an error, it must run nothing that was to be confined.
    ///
    /// # Safety
    /// The process must have one thread.
    pub unsafe fn confine(self, policy: &Policy) -> Result<Confined, Error> {
        let Self { machine, answers_stat, to_keeper, temporary } = self;
        if let Some(why) = machine.unavailable {
            return Err(Error::Unavailable(why));
        }
        if !machine.has_broker {
            check_without_broker(policy, &machine)?;
        }
        let network = Network::new(policy, &machine)?;
        let mut variables = network.arrange(policy, &to_keeper).map_err(failed("arrange its network"))?;
        let private = match machine.no_namespaces {
            None => mounts::arrange(policy, machine.has_broker).map_err(failed("arrange its mounts"))?,
            Some(_) => PrivateMounts { temporary, ..PrivateMounts::default() },
        };

        std::env::set_current_dir(&policy.root).map_err(failed("enter the root"))?;
        files::restrict(policy, &machine, network.is_used(), &private)?;
        // With no new privileges, which Landlock has set, not even root gets these back by `exec`.
        drop_capabilities().map_err(failed("drop its capabilities"))?;
        variables.extend(variables_for_programs(policy, &machine, private.temporary.as_deref()));
        for (name, value) in variables {
            // SAFETY: the caller has one thread.
            unsafe { std::env::set_var(name, value) };
        }
        if machine.has_broker {
            let filter = syscalls::for_the_broker(policy, &machine, network.is_used(), answers_stat);
            let listener = broker::listen(&filter.map_err(failed("filter system calls"))?);
            listener.and_then(|listener| handover::send(&to_keeper, listener)).map_err(failed("reach its broker"))?;
        }
        drop(to_keeper);
        syscalls::restrict(policy, &machine, network.is_used()).map_err(failed("filter system calls"))?;

        let missed = match (machine.no_namespaces, machine.has_broker) {
            (Some(_), false) => Missed::All,
            (Some(_), true) if policy.grants.allow.run => Missed::Programs,
            _ => Missed::None,
        };
        let report = Report { has_broker: machine.has_broker, notes: notes(policy, &machine), missed };
        let mut confined = Confined { report, tracked: private.tracked };
        confined.refresh();
        Ok(confined)
    }
}

/// Fails if the kernel alone cannot keep the policy, or the user has not agreed to what it leaves open.
fn check_without_broker(policy: &Policy, machine: &Machine) -> Result<(), Error> {
    // No mount can hide a link, and a file loses its mount when a build or a log rotation replaces it.
    let single_files =
        policy.protected.iter().chain(&policy.never_writable).filter(|it| it.is_symlink() || !it.is_dir());
    if let Some(path) = single_files.into_iter().find(|path| is_inside_any(path, &policy.writable)) {
        return Err(Error::CannotHide(path.clone()));
    }
    if let Some(obstacle) = machine.no_namespaces {
        mounts::do_without(policy, obstacle)?;
    }
    let grants = &policy.grants;
    if grants.allow.run && !policy.writable.is_empty() && !grants.may_lack_broker {
        return Err(Error::NoBroker(grants.toolkit.clone()));
    }
    Ok(())
}

fn variables_for_programs(
    policy: &Policy,
    machine: &Machine,
    temporary: Option<&Path>,
) -> Vec<(&'static str, OsString)> {
    let mut variables = Vec::new();
    variables.extend(temporary.map(|folder| ("TMPDIR", folder.into())));
    if machine.has_broker {
        variables.push((BROKERED, "1".into()));
    }
    if policy.grants.allow.run
        && std::env::var_os("HOME").is_none()
        && let Some(home) = home::arrange(policy, temporary)
    {
        // Java reads neither `HOME` nor `TMPDIR`.
        let temporary = temporary.unwrap_or(&home).display();
        let for_java = format!("-XX:-UsePerfData \"-Djava.io.tmpdir={temporary}\" \"-Duser.home={}\"", home.display());
        if std::env::var_os("JAVA_TOOL_OPTIONS").is_none() {
            variables.push(("JAVA_TOOL_OPTIONS", for_java.into()));
        }
        variables.push(("HOME", home.into()));
    }
    variables
}

/// Those of the calling thread.
fn drop_capabilities() -> io::Result<()> {
    let none = CapabilitySet::empty();
    Ok(rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

impl Confined {
    /// Whether [`refresh`](Self::refresh) can have anything to do.
    pub fn needs_refreshing(&self) -> bool {
        !self.tracked.is_empty()
    }

    /// Brings what git sees of the hidden folders in line with its index. Call it before each piece of work.
    pub fn refresh(&mut self) {
        for folder in &mut self.tracked {
            folder.refresh();
        }
    }
}

/// The grants that this machine cannot give in full.
fn notes(policy: &Policy, machine: &Machine) -> Vec<String> {
    let allow = &policy.grants.allow;
    let mut notes = policy.notes.clone();
    if let Some(obstacle) = machine.no_network
        && !machine.has_broker
        && !allow.net.is_empty()
        && Reach::new(&allow.net).is_ok_and(|reach| network::is_wanted(policy, &reach))
    {
        notes.push(format!(
            "this system has no network namespaces and no broker, so its programs get no proxy, and `net` holds only \
             for the host's HTTP service; {}",
            obstacle.advice()
        ));
    }
    if allow.run && machine.lacks_signal_scope() {
        notes.push("on this system it cannot signal its programs, which end only with its worker".to_owned());
    }
    if !policy.writable.is_empty() && machine.landlock < MOVES_FROM && !machine.has_broker {
        notes.push("before Linux 5.19, it cannot rename a file into another folder".to_owned());
    }
    notes
}

fn failed<E: Display>(step: &str) -> impl FnOnce(E) -> Error {
    move |cause| Error::Step { step: step.to_owned(), cause: cause.to_string() }
}
