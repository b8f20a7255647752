//! How a plugin can fail its host. Each `&str` is the name of a slot or an export in `toolbay.h`.

use std::fmt;

/// A plugin did not keep the contract of `toolbay.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    /// A slot that is needed is null.
    NullSlot(&'static str),
    /// A slot that must answer before it returns did not.
    NoAnswer(&'static str),
    /// A slot that must answer on the caller's thread did not. Only a strict host notices.
    OtherThread(&'static str),
    /// A reply was used once too often. Only a strict host notices.
    ExtraAnswer(&'static str),
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NullSlot(slot) => write!(f, "its `{slot}` is NULL"),
            Self::NoAnswer(slot) => write!(f, "`{slot}` returned without an answer"),
            Self::OtherThread(slot) => write!(f, "`{slot}` answered on another thread than the caller's"),
            Self::ExtraAnswer(slot) => write!(f, "`{slot}` answered more often than it may"),
        }
    }
}

impl std::error::Error for Breach {}

/// Why `create_tools` made no toolkit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CreateError {
    /// The plugin gave this reason.
    Refused(String),
    /// It gave no reason in the way that it must.
    Breach(Breach),
}

impl fmt::Display for CreateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(reason) => f.write_str(reason),
            Self::Breach(Breach::NoAnswer(_)) => f.write_str("`create_tools` gave no reason"),
            Self::Breach(breach) => breach.fmt(f),
        }
    }
}

impl std::error::Error for CreateError {}
