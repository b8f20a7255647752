//! What the app changes about its toolkits while the host runs. It is laid over the settings after each reload.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolbay_root::settings::ToolkitSettings;

pub(crate) type Configure = Arc<dyn Fn(&mut ToolkitSettings) + Send + Sync>;

/// One change.
pub(crate) enum Adjustment {
    Enabled(bool),
    Configure(Configure),
    /// Drops the earlier ones.
    Reset,
}

/// All the changes to one toolkit.
#[derive(Clone, Default)]
pub(super) struct Adjusted {
    enabled: Option<bool>,
    configure: Vec<Configure>,
}

/// By the name of the toolkit.
#[derive(Clone, Default)]
pub(super) struct Adjustments(BTreeMap<String, Adjusted>);

impl Adjustments {
    pub(super) fn add(&mut self, toolkit: &str, adjustment: Adjustment) {
        match adjustment {
            Adjustment::Enabled(enabled) => self.0.entry(toolkit.to_owned()).or_default().enabled = Some(enabled),
            Adjustment::Configure(change) => self.0.entry(toolkit.to_owned()).or_default().configure.push(change),
            Adjustment::Reset => _ = self.0.remove(toolkit),
        }
    }

    pub(super) fn apply(&self, tables: &mut BTreeMap<String, ToolkitSettings>) {
        for (name, adjusted) in &self.0 {
            let table = tables.entry(name.clone()).or_default();
            for change in &adjusted.configure {
                change(table);
            }
            table.enabled = adjusted.enabled.or(table.enabled);
        }
    }
}
