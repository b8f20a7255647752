//! The roots in which the user has run `init` or `trust`.

use std::path::PathBuf;

use serde::Deserialize;

use super::{stored, version_0_1};
use crate::Root;

/// The part of a record that says whether its root is trusted.
#[derive(Deserialize)]
struct Trusted {
    trusted: Option<PathBuf>,
}

pub(super) fn is_trusted(root: &Root) -> bool {
    matches!(stored::read(root), Ok(Some(Trusted { trusted: Some(_) }))) || version_0_1::is_trusted(root)
}

/// Every root that the user has trusted.
pub fn trusted_roots() -> Vec<Root> {
    trusted_paths().into_iter().filter_map(|path| Root::at(path).ok()).collect()
}

/// Where those are, or were.
pub fn trusted_paths() -> Vec<PathBuf> {
    let paths = stored::read_all().into_iter().filter_map(|Trusted { trusted }| trusted);
    paths.chain(version_0_1::trusted_roots()).collect()
}
