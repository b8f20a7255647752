//! Questions to the user: before a call, and from a tool that runs.

pub(crate) mod elicit;
pub(crate) mod form;
pub(crate) mod questions;
pub(crate) mod running;
pub(crate) mod suspended;
