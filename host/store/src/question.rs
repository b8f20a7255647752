//! What an operation asks of a person.

use std::fmt;

use crate::Description;

/// A yes-or-no question. Its `Display` is what to show before asking.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Question<'a> {
    /// Build this source? Its build scripts run with all the user's rights.
    Build(&'a str),
    /// Go on with a download that has neither a trusted signer nor a pinned hash?
    Unverified(&'a Description),
    /// Install this, with the permissions that it asks for?
    Install(&'a Description),
    /// Replace the first with the second, which asks for more or has another signer?
    Update(&'a Description, &'a Description),
    /// There is no sandbox here, for this reason. Run it in a worker with all the user's rights?
    Unconfined(&'a str),
    /// Add these toolkits, with the grants that are listed?
    Import(&'a str),
    /// Replace the first with the second, which is an older version?
    Older(&'a Description, &'a Description),
    /// Run this new build outside the sandbox, as the one before it does?
    StillUnconfined(&'a Description),
    /// An index cannot be reached, for this reason. Take it as it was last seen?
    StaleIndex(&'a str),
}

impl Question<'_> {
    /// The plugin, or its new version, that it is about.
    pub fn plugin(&self) -> Option<&Description> {
        match self {
            Self::Unverified(found) | Self::Install(found) | Self::StillUnconfined(found) => Some(found),
            Self::Update(_, new) | Self::Older(_, new) => Some(new),
            Self::Build(_) | Self::Unconfined(_) | Self::Import(_) | Self::StaleIndex(_) => None,
        }
    }

    /// Whether a blanket `--yes` may answer it. The others give up a protection, and need an answer of their own.
    pub fn is_routine(&self) -> bool {
        !matches!(self, Self::Unverified(_) | Self::Unconfined(_) | Self::Older(..) | Self::StaleIndex(_))
    }

    pub(crate) fn how_to_agree(&self) -> &'static str {
        match self {
            Self::Unverified(_) => {
                "a download needs --signer KEY or --sha256 HASH from its author, or else --unverified"
            }
            Self::Unconfined(_) => "to run it without the sandbox, pass --isolation process",
            Self::Older(..) => "to go back to an older version, pass --allow-older",
            Self::StaleIndex(_) => "to take the index as it was last seen, pass --offline",
            _ => "agree on a terminal, or pass --yes",
        }
    }
}

impl fmt::Display for Question<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Build(source) => write!(
                f,
                "Building {source} runs its build scripts and macros with all your rights, outside any sandbox."
            ),
            Self::Unverified(found) => match &found.signer {
                Some(signer) => {
                    write!(f, "{} is signed by {signer}, whom you have not named as trusted.", found.source)
                }
                None => write!(f, "{} is not signed, so nothing shows who made it.", found.source),
            },
            Self::Install(found) => found.fmt(f),
            Self::Update(old, new) => {
                write!(f, "{new}")?;
                if old.signer != new.signer {
                    let before = match &old.signer {
                        Some(key) => format!("signed by {key}"),
                        None => "not signed".to_owned(),
                    };
                    write!(f, "\nThe signer has changed: {} was {before}.", old.version)?;
                }
                for grant in new.grants_added_since(old) {
                    write!(f, "\nNew since {}: it may {grant}.", old.version)?;
                }
                Ok(())
            }
            Self::Import(text) | Self::StaleIndex(text) => f.write_str(text),
            Self::Older(old, new) => {
                write!(f, "{} {} is older than {}, which is installed.", new.name, new.version, old.version)
            }
            Self::StillUnconfined(new) => write!(
                f,
                "The new build of {} runs with all your rights: its isolation is \"{}\".",
                new.name, new.isolation
            ),
            Self::Unconfined(cause) => write!(f, "It cannot be confined: {cause}."),
        }
    }
}

/// A setting that a plugin requires, and that has no value yet.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Setting {
    /// Its key in `config`.
    pub name: String,
    /// What the plugin says of it.
    pub description: Option<String>,
    /// It should not be shown as it is typed, and is kept in a private file.
    pub is_secret: bool,
}
