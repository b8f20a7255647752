//! Checks a toolkit in Python or TypeScript. The `mcp` plugin keeps the ABI for it, so it is tried as a host runs it.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use toolbay::{Call, Failure, Host, Isolation, Root, State, ToolDefinition};
use toolbay_root::lockfile::Script;
use toolbay_root::state_of_a_root;

use super::report::{Findings, Report};
use super::{check_calls, check_definitions, check_manifest, check_settings};
use crate::cli::CheckArgs;

pub(super) fn examine(folder: &Path, script: &Script, args: &CheckArgs, report: &mut Report) -> Result<()> {
    report.plugin = Some(script.manifest.name.clone());
    report.add("manifest", check_manifest(&script.manifest));
    let Some(config) = report.add("settings", check_settings(&script.settings, &args.set)) else { return Ok(()) };
    let scratch = tempfile::tempdir()?;
    let root = Root::at(scratch.path())?;
    let examined = run(&start(&root, folder, script, &config)?, args, report);
    let _ = std::fs::remove_dir_all(state_of_a_root(root.path())?);
    examined
}

/// As for a library, it gets no file of the user's and no host.
fn start(root: &Root, folder: &Path, script: &Script, config: &Value) -> Result<Host> {
    let plugin = root.plugins().join(&script.manifest.name);
    for (name, _) in toolbay_root::plugin::list_folder(folder).map_err(|error| anyhow::anyhow!("{error}"))? {
        let bytes = std::fs::read(folder.join(&name))?;
        toolbay_system::replace_file(&plugin.join(name), &bytes, toolbay_system::Access::Unchanged)?;
    }
    let has_a_sandbox = toolbay_sandbox::examine().unavailable.is_none();
    if !has_a_sandbox {
        eprintln!("This system has no sandbox, so the plugin runs with all your rights.");
    }
    let isolation = if has_a_sandbox { Isolation::Sandbox } else { Isolation::Process };
    let table = serde_json::json!({
        "isolation": isolation.to_string(), "config": config, "allow": {"run": true, "state": true, "write": ["."]},
    });
    let settings = toml_edit::ser::to_string(&serde_json::json!({"toolkits": {&script.manifest.name: table}}))?;
    std::fs::write(root.settings(), settings.replace("${", "$${"))?;
    Ok(Host::builder().root(root).trust(true).build()?)
}

fn run(host: &Host, args: &CheckArgs, report: &mut Report) -> Result<()> {
    let catalog = host.catalog();
    let failed = catalog.statuses().iter().find(|status| status.state != State::Ready);
    let found = failed.map(|status| Findings::fault(status.cause.clone().unwrap_or_default())).unwrap_or_default();
    if report.add("create", found).is_none() {
        return Ok(());
    }
    let tools: Vec<ToolDefinition> = catalog.tools().iter().map(|tool| tool.definition().clone()).collect();
    if let (true, Some(named)) = (check_definitions(&tools, report), &args.call) {
        let call = |tool: &ToolDefinition, arguments: Value| {
            let result = host.run_blocking(Call::new(&tool.name, arguments).confirmed().timeout(args.timeout));
            let is_a_fault = matches!(result.failure(), Some(Failure::Timeout | Failure::Crashed));
            Ok(if is_a_fault { vec![result.to_text()] } else { Vec::new() })
        };
        report.add("calls", check_calls(call, &tools, named, args.seed)?);
    }
    Ok(())
}
