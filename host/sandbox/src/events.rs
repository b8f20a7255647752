//! What a confined process was denied, changed and reached.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolbay_abi::Permissions;
use toolbay_abi::names::as_one_word;

/// Hears each event before the process learns the result of its request. It must not wait.
pub type Witness = Arc<dyn Fn(Event) + Send + Sync>;

/// Paths are written as a grant would name them.
#[derive(Clone, Debug)]
pub enum Event {
    /// It was refused something.
    Denied(Box<Denial>),
    /// It made, opened for writing, moved or removed this path.
    Changed(String),
    /// It connected to this host and port.
    Reached(String),
}

/// One refusal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Denial {
    /// Continues "The sandbox", as in "refused to read".
    pub action: String,
    /// The path, or the host and port.
    pub subject: String,
    /// Set if more than a missing grant is the cause. It continues "as".
    pub reason: Option<String>,
    /// What would allow it; empty if no grant does.
    pub needs: Permissions,
    /// How likely it is to matter.
    pub weight: Weight,
}

/// Programs try much that they can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Weight {
    /// It is worth telling even if the program goes on as if nothing had happened.
    Always,
    /// It is worth telling if the program fails.
    OnFailure,
    /// It is worth telling only if the program's own words name it.
    IfNamed,
}

impl Denial {
    /// One that no grant lifts. `verb` is such as "connect to".
    pub fn new(verb: &str, subject: impl Into<String>) -> Self {
        let (action, subject) = (format!("refused to {verb}"), subject.into());
        Self { action, subject, reason: None, needs: Permissions::default(), weight: Weight::Always }
    }

    /// Of a connection that this `entry` of `net` would allow.
    pub fn of_connection(server: impl Into<String>, entry: String) -> Self {
        let mut denial = Self::new("connect to", server);
        denial.needs.net.push(entry);
        denial
    }

    /// Adds the reason.
    #[must_use]
    pub fn because(self, reason: impl fmt::Display) -> Self {
        Self { reason: Some(reason.to_string()), ..self }
    }
}

/// Continues "The sandbox".
impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.action, if self.subject == "." { "the root folder" } else { &self.subject })?;
        self.reason.as_ref().map_or(Ok(()), |reason| write!(f, ", as {reason}"))
    }
}

/// A sentence that says how the user grants `needs` to `toolkit`; `None` if it is empty.
pub fn how_to_allow(toolkit: &str, needs: &Permissions) -> Option<String> {
    let mut flags = String::new();
    let mut keys = Vec::new();
    for grant in needs.grants() {
        match grant.entry() {
            Some(entry) => flags += &format!(" --{} {}", grant.key(), as_one_word(entry)),
            None => keys.push(format!("{} = true", grant.key())),
        }
    }
    let mut ways = Vec::new();
    if !keys.is_empty() {
        ways.push(format!("`{}` in `also_allow` under [toolkits.{toolkit}]", keys.join(", ")));
    }
    if !flags.is_empty() {
        ways.push(format!("`toolbay allow {toolkit}{flags}`"));
    }
    if ways.is_empty() { None } else { Some(format!("The user can allow that with {}.", ways.join(" and "))) }
}
