//! Lets an app manage its toolkits while they run.

use std::sync::Arc;

use serde_json::Value;
use toolbay_root::Error;
use toolbay_root::settings::ToolkitSettings;

use super::Host;
use crate::registry::Adjustment;

/// Each change blocks until it is in force, and then overrides the settings file for as long as this host lives.
/// No file is written: to keep a change, store it, and give it to
/// [`HostBuilder::configure`](crate::HostBuilder::configure) at the next start.
impl Host {
    /// The JSON Schema of a toolkit's `config`; `None` if its plugin has none. [`Status`](crate::Status) has its
    /// permissions.
    ///
    /// A plugin that has never run is loaded for this in a sandbox that grants nothing. Where the app has no
    /// worker, or the system no sandbox, that gives `None`.
    pub fn settings_schema(&self, toolkit: &str) -> Option<Value> {
        self.parts.registry().ok()?.settings_schema(toolkit)
    }

    /// Switches a toolkit on. If it does not start, it stays off, and the error says why.
    pub fn enable(&self, toolkit: &str) -> Result<(), Error> {
        self.parts.registry()?.adjust(toolkit, Adjustment::Enabled(true))
    }

    /// Switches a toolkit off. Its running calls finish.
    pub fn disable(&self, toolkit: &str) -> Result<(), Error> {
        self.parts.registry()?.adjust(toolkit, Adjustment::Enabled(false))
    }

    /// Changes `[toolkits.NAME]`, or adds such a table. If the toolkit does not run that way, nothing changes.
    /// `change` runs again at each reload, and must not use this host.
    pub fn configure(
        &self,
        toolkit: &str,
        change: impl Fn(&mut ToolkitSettings) + Send + Sync + 'static,
    ) -> Result<(), Error> {
        self.parts.registry()?.adjust(toolkit, Adjustment::Configure(Arc::new(change)))
    }

    /// Drops all that those three have changed for a toolkit.
    pub fn reset(&self, toolkit: &str) -> Result<(), Error> {
        self.parts.registry()?.adjust(toolkit, Adjustment::Reset)
    }
}
