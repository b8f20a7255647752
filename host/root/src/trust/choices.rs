//! What the user has chosen for single toolkits. It is in the root's record, so that no file in the root, which others
//! may write, weakens a toolkit on this machine.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{stored, version_0_1};
use crate::{Isolation, Root};

/// That part of a root's record.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    /// Less than the sandbox: for an installed build by its hash, or for an imported toolkit.
    pub(super) isolation: BTreeMap<String, String>,
    /// The toolkits whose programs may run with a write grant where there can be no broker.
    pub(super) may_lack_broker: BTreeSet<String>,
}

/// What stands for one imported toolkit, in place of a build.
pub fn key_of_toolkit(name: &str) -> String {
    format!("toolkit {name}")
}

/// How `build` may run in `root`.
pub fn chosen_isolation(root: &Root, build: &str) -> Isolation {
    Choices::read(root).isolation(root, build)
}

impl Choices {
    /// From a record that cannot be read, nothing counts as chosen.
    pub fn read(root: &Root) -> Self {
        #[derive(Deserialize)]
        struct Part {
            #[serde(default)]
            choices: Choices,
        }
        stored::read::<Part>(root).ok().flatten().map(|part| part.choices).unwrap_or_default()
    }

    /// How `build` may run: in the sandbox, unless the user chose less.
    pub fn isolation(&self, root: &Root, build: &str) -> Isolation {
        match self.isolation.get(build).cloned().or_else(|| version_0_1::isolation(root, build)).as_deref() {
            Some("none") => Isolation::None,
            Some("process") => Isolation::Process,
            _ => Isolation::Sandbox,
        }
    }

    /// The weaker isolation that the user chose for the toolkit `name` as they imported it.
    pub fn for_imported(&self, root: &Root, name: &str, plugin: Option<&str>) -> Option<Isolation> {
        if plugin.unwrap_or(name) != "mcp" {
            return None;
        }
        Some(self.isolation(root, &key_of_toolkit(name))).filter(|chosen| *chosen != Isolation::Sandbox)
    }

    /// Whether the toolkit `name` may have a write grant where there can be no broker.
    pub fn may_lack_broker(&self, name: &str) -> bool {
        self.may_lack_broker.contains(name)
    }
}
