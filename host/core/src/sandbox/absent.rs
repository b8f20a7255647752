//! The sandbox on a system that has none: a toolkit that asks for it is refused.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolbay_abi::Permissions;

use crate::installed::NO_SANDBOX;

#[derive(Serialize, Deserialize)]
pub(crate) enum Grants {}

impl Grants {
    pub(crate) fn new(_: &Permissions, _: &Path, _: &Path, _: &[PathBuf], _: &[PathBuf]) -> Result<Self, String> {
        Err(format!("{NO_SANDBOX}, which needs Linux; isolation = \"process\" runs it with all your rights"))
    }

    pub(crate) fn environment(&self) -> Vec<(String, String)> {
        match *self {}
    }
}
