//! Starts the server of `python/`, which needs no file: its modules travel in variables.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

pub const USUAL_INTERPRETER: &str = if cfg!(windows) { "python" } else { "python3" };

const START: &str = include_str!("../python/start.py");
/// Each comes after those that it imports. On Windows, a variable holds at most 32,767 characters.
const MODULES: [(&str, &str); 8] = [
    ("toolbay_agents", include_str!("../python/toolbay_agents.py")),
    ("toolbay_tool", include_str!("../python/toolbay_tool.py")),
    ("toolbay_functions", include_str!("../python/toolbay_functions.py")),
    ("toolbay_agno", include_str!("../python/toolbay_agno.py")),
    ("toolbay_langchain", include_str!("../python/toolbay_langchain.py")),
    ("toolbay_folderbot", include_str!("../python/toolbay_folderbot.py")),
    ("toolbay_source", include_str!("../python/toolbay_source.py")),
    ("toolbay_server", include_str!("../python/toolbay_server.py")),
];

/// Completes an interpreter's command, so that it serves the tools of `target`.
pub fn add_server(
    arguments: &mut Vec<OsString>,
    variables: &mut BTreeMap<OsString, OsString>,
    target: &Path,
    root: &Path,
) {
    arguments.extend(["-c".into(), START.into(), target.into(), root.into()]);
    for (name, source) in MODULES {
        arguments.push(name.into());
        variables.insert(name.to_uppercase().into(), source.into());
    }
}
