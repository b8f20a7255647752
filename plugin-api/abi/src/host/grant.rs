//! The kinds of permission. Whatever reads, compares or shows [`Permissions`] does so through this file, so
//! a new kind is added here, and enforced in the sandbox or in a service.

use std::fmt;

use crate::Permissions;
use crate::pattern::any_matches;

/// One thing that a toolkit may reach.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Grant {
    /// A path to read.
    Read(String),
    /// A path to read and write.
    Write(String),
    /// An environment variable.
    Env(String),
    /// A host or a URL, for the host's HTTP service.
    Net(String),
    /// Starting programs.
    Run,
    /// The open network.
    Sockets,
    /// Services of the app.
    Service(String),
    /// Other tools.
    Tool(String),
    /// Events to hear.
    Event(String),
    /// A private folder.
    State,
}

/// The place of one key of [`Permissions`].
#[derive(Debug)]
pub enum GrantSlot<'a> {
    /// It takes a list.
    List(&'a mut Vec<String>),
    /// It takes true or false.
    Flag(&'a mut bool),
}

impl Grant {
    /// Its key in `permissions` and in `allow`.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Read(_) => "read",
            Self::Write(_) => "write",
            Self::Env(_) => "env",
            Self::Net(_) => "net",
            Self::Run => "run",
            Self::Sockets => "sockets",
            Self::Service(_) => "services",
            Self::Tool(_) => "tools",
            Self::Event(_) => "events",
            Self::State => "state",
        }
    }

    /// Whether the host enforces it by itself, and so also for a toolkit that has no sandbox.
    pub fn is_for_the_host(&self) -> bool {
        matches!(self, Self::Service(_) | Self::Tool(_) | Self::Event(_) | Self::State)
    }

    /// Its entry in the key's list; `None` for a flag.
    pub fn entry(&self) -> Option<&str> {
        match self {
            Self::Read(entry) | Self::Write(entry) | Self::Env(entry) | Self::Net(entry) => Some(entry),
            Self::Service(entry) | Self::Tool(entry) | Self::Event(entry) => Some(entry),
            Self::Run | Self::Sockets | Self::State => None,
        }
    }
}

/// What a person is asked to accept. It continues "It may".
impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read(_) => "read",
            Self::Write(_) => "read and write",
            Self::Env(_) => "see the variable",
            Self::Net(entry) if entry.starts_with("tcp://") => "connect to",
            Self::Net(_) => "send HTTP requests to",
            Self::Run => "start programs, which stay in its sandbox",
            Self::Sockets => "connect to any address, on this machine too",
            Self::Service(_) => "use the app's service",
            Self::Tool(_) => "call the tool",
            Self::Event(_) => "hear the event",
            Self::State => "keep files in a private folder, outside the root",
        })?;
        let Some(entry) = self.entry() else { return Ok(()) };
        match entry.strip_prefix("{config.").and_then(|key| key.strip_suffix('}')) {
            Some(key) => match key.strip_suffix(":dir") {
                Some(key) => write!(f, " the whole folder that holds what you set as {key:?}"),
                None => write!(f, " what you set as {key:?}"),
            },
            None if self.is_for_the_host() && entry == "*" => f.write_str(" \"*\", which is every one"),
            None if self.is_for_the_host() => write!(f, " {entry:?}"),
            None if self.key() == "net" && entry == "*" => f.write_str(" any public address"),
            None if entry == "." => f.write_str(" all in the root but .toolbay/"),
            None if entry == "~" => f.write_str(" \"~\", your whole home folder"),
            None => write!(f, " {entry:?}"),
        }
    }
}

#[doc(hidden)]
impl Permissions {
    /// Each key, with its place.
    pub fn slots(&mut self) -> Vec<(&'static str, GrantSlot<'_>)> {
        let Self { read, write, env, net, run, sockets, services, tools, events, state } = self;
        vec![
            ("read", GrantSlot::List(read)),
            ("write", GrantSlot::List(write)),
            ("env", GrantSlot::List(env)),
            ("net", GrantSlot::List(net)),
            ("run", GrantSlot::Flag(run)),
            ("sockets", GrantSlot::Flag(sockets)),
            ("services", GrantSlot::List(services)),
            ("tools", GrantSlot::List(tools)),
            ("events", GrantSlot::List(events)),
            ("state", GrantSlot::Flag(state)),
        ]
    }

    /// All that it grants, key by key.
    pub fn grants(&self) -> Vec<Grant> {
        let Self { read, write, env, net, run, sockets, services, tools, events, state } = self.clone();
        let mut grants = Vec::new();
        grants.extend(read.into_iter().map(Grant::Read));
        grants.extend(write.into_iter().map(Grant::Write));
        grants.extend(env.into_iter().map(Grant::Env));
        grants.extend(net.into_iter().map(Grant::Net));
        if run {
            grants.push(Grant::Run);
        }
        if sockets {
            grants.push(Grant::Sockets);
        }
        grants.extend(services.into_iter().map(Grant::Service));
        grants.extend(tools.into_iter().map(Grant::Tool));
        grants.extend(events.into_iter().map(Grant::Event));
        if state {
            grants.push(Grant::State);
        }
        grants
    }

    /// Only the grants that [are for the host](Grant::is_for_the_host).
    #[must_use]
    pub fn for_the_host(&self) -> Self {
        let Self { services, tools, events, state, .. } = self.clone();
        Self { services, tools, events, state, ..Self::default() }
    }

    /// Adds all that `more` grants.
    pub fn add(&mut self, more: &Self) {
        for (own, added) in self.slots().into_iter().zip(more.clone().slots()) {
            match (own.1, added.1) {
                (GrantSlot::List(own), GrantSlot::List(added)) => {
                    added.retain(|entry| !own.contains(entry));
                    own.append(added);
                }
                (GrantSlot::Flag(own), GrantSlot::Flag(added)) => *own |= *added,
                _ => {}
            }
        }
    }

    /// Adds one grant.
    pub fn add_grant(&mut self, grant: &Grant) {
        match self.slots().into_iter().find(|(key, _)| *key == grant.key()) {
            Some((_, GrantSlot::List(list))) => list.extend(grant.entry().map(str::to_owned)),
            Some((_, GrantSlot::Flag(flag))) => *flag = true,
            None => {}
        }
    }

    /// What it asks for and `granted` does not name.
    pub fn missing_from(&self, granted: &Self) -> Vec<Grant> {
        let named = granted.grants();
        // `order.*` covers `order.p*`, as a `*` matches the other's `*` too.
        let is_granted = |asked: &Grant| match asked {
            Grant::Read(path) if granted.write.contains(path) => true,
            Grant::Service(name) => any_matches(&granted.services, name),
            Grant::Tool(name) => any_matches(&granted.tools, name),
            Grant::Event(name) => any_matches(&granted.events, name),
            _ => named.contains(asked),
        };
        self.grants().into_iter().filter(|asked| !is_granted(asked)).collect()
    }
}
