//! Trusting a root.

use std::path::Path;

use super::record::{self, Record};
use super::repositories;
use crate::model::{Error, Root};

impl Root {
    /// Makes `path` a root with a commented settings file, which is then found by looking upward. What exists there is
    /// kept, and what a repository has brought still waits for [`trust`](Self::trust).
    pub fn init(path: impl AsRef<Path>) -> Result<Self, Error> {
        let root = Self::create(path.as_ref())?;
        // A trusted root without a record would be taken for one of version 0.1.
        Record::change(&root, |there| there)?;
        if repositories::is_in_a_granted_one(&root) {
            repositories::guard(&root)?;
        }
        root.mark_trusted()?;
        Ok(root)
    }

    /// Accepts the root's settings, lock file and plugins as they are now, and lets it be found by looking upward.
    pub fn trust(&self) -> Result<(), Error> {
        record::accept_all(self, repositories::is_in_a_granted_one(self))?;
        self.mark_trusted()
    }
}
