//! What is read and written, in the forms of each revision.

pub(crate) mod content;
pub(crate) mod error_reply;
pub(crate) mod incoming;
pub(crate) mod reply;
pub(crate) mod revision;
