//! `path.read`: refuses what the sandbox would hide, for a toolkit that has none.

use std::path::PathBuf;

use toolbay_abi::host::Message;
use toolbay_abi::names::Names;

use super::Sender;
use super::request::{Responder, Service, parse};

pub(super) struct PathService {
    pub(super) toolkit: String,
    pub(super) names: Names,
    /// What a file holds decides whether it is hidden, and a sandboxed toolkit may learn that only in its grants.
    pub(super) only_inside: Option<Vec<PathBuf>>,
}

impl Service for PathService {
    fn serve(&self, _: &Sender, message: Message<'_>, responder: Responder<'_>) {
        let path: PathBuf = match parse(message) {
            Ok(path) => path,
            Err(error) => return responder.fail(&error),
        };
        let is_its_concern = self.only_inside.as_ref().is_none_or(|grants| {
            path.canonicalize().is_ok_and(|real| real == path) && grants.iter().any(|grant| path.starts_with(grant))
        });
        match is_its_concern.then(|| self.names.refusal_to_read(&path)).flatten() {
            Some(refusal) => responder.fail(&self.names.explain(&self.toolkit, "read", &path, &refusal)),
            None => responder.done(),
        }
    }
}
