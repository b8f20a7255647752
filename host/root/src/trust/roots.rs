//! Finding and trusting a root.

use std::path::Path;

use toolbay_system::expand_home;

use super::record::{self, Record};
use super::{repositories, trusted};
use crate::{Error, Root, data_folder};

impl Root {
    /// The root as the `toolbay` command finds it: `TOOLBAY_ROOT`, else the nearest folder upward
    /// that holds `.toolbay/`, which must be trusted, else one in the user's data folder.
    pub fn find() -> Result<Self, Error> {
        if let Some(named) = std::env::var_os("TOOLBAY_ROOT").filter(|named| !named.is_empty()) {
            return Self::at(expand_home(named.into()));
        }
        let fallback = data_folder().map(|data| data.join("root"));
        let Some(root) = Self::nearest() else { return Self::with_plugins_folder(&fallback?) };
        let is_fallback =
            fallback.is_ok_and(|folder| dunce::canonicalize(folder).is_ok_and(|real| real == root.path()));
        if is_fallback || root.is_trusted() { Ok(root) } else { Err(Error::Untrusted { root: root.path().to_owned() }) }
    }

    /// Makes `path` a root with a commented settings file, which is then found by looking upward. What exists there is
    /// kept, and what a repository has brought still waits for [`trust`](Self::trust).
    pub fn init(path: impl AsRef<Path>) -> Result<Self, Error> {
        let root = Self::create(path.as_ref())?;
        if repositories::is_in_a_granted_one(&root) {
            repositories::mark_exposed(&root)?;
        }
        Record::edit(&root, |record| record.trusted = Some(root.path().display().to_string()))?;
        Ok(root)
    }

    /// Accepts the root's settings, lock file and plugins as they are now, and lets it be found by looking upward.
    pub fn trust(&self) -> Result<(), Error> {
        record::accept_all(self, repositories::is_in_a_granted_one(self))
    }

    /// Whether [`init`](Self::init) or [`trust`](Self::trust) was recorded.
    pub fn is_trusted(&self) -> bool {
        trusted::is_trusted(self)
    }
}
