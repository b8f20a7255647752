//! Learns the schema of a plugin's settings before anyone has agreed to run it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio_util::sync::CancellationToken;
use toolbay_root::log::ToolkitLog;
use toolbay_root::plugin::discover;
use toolbay_root::{Root, Secrets};
use toolbay_sandbox::{Grants, Places, Protected};

use crate::executor::Executor;
use crate::load::{Code, Copies, Plugin, Symbols};
use crate::runner::WorkerLauncher;
use crate::toolkit::DEFAULT_MAX_MEMORY;

const LOADS_WITHIN: Duration = Duration::from_secs(10);

/// Loads the plugin in `folder` in a sandbox that grants nothing, and makes no toolkit. `None` if it has no
/// settings, if it does not load, or if there is no sandbox.
pub(crate) fn peek_at_settings(root: &Root, folder: &Path, copies: &Copies, program: Option<PathBuf>) -> Option<Value> {
    if let Some(script) = toolbay_root::lockfile::Script::in_folder(folder) {
        return Some(script.ok()?.settings);
    }
    let plugin = Plugin::read(&discover::at(folder.to_owned()), None, None, copies, None).ok()?;
    peek_at_plugin(root, &plugin, program)
}

/// The same for a plugin that has been read.
pub(super) fn peek_at_plugin(root: &Root, plugin: &Plugin, program: Option<PathBuf>) -> Option<Value> {
    let file = match &plugin.code {
        Code::Builtin(builtin) => return builtin.settings_schema().cloned(),
        Code::File(file) if let Some(script) = &file.script => return Some(script.settings.clone()),
        Code::File(file) => file,
    };
    let places = Places {
        root: root.path().to_owned(),
        code: file.copy.folder().to_owned(),
        state: None,
        protected: Arc::new(Protected::new(vec![root.private()], &[])),
    };
    let launcher = WorkerLauncher {
        program,
        library: file.library.clone(),
        plugin: plugin.name().to_owned(),
        symbols: Symbols::Global,
        is_exclusive: false,
        idle_timeout: None,
        max_memory: Some(DEFAULT_MAX_MEMORY),
        grants: Some(Grants::default()),
        places: Box::new(move || places.clone()),
        load_timeout: LOADS_WITHIN,
        abandoned: CancellationToken::new(),
        secrets: Secrets::default(),
        log: ToolkitLog::default(),
        executor: Executor::default(),
    };
    launcher.settings_schema().ok()?
}
