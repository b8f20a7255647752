//! `doctor`: what the sandbox can enforce on this machine.

use std::fs::File;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use crate::terminal::print;

/// Exits with 1 if there is no sandbox at all.
pub fn run(json: bool, output: &File) -> Result<ExitCode> {
    let machine = toolbay_sandbox::examine();
    let limits = machine.limits();
    let fixes = machine.fixes(&std::env::current_exe()?);
    let (sandbox, summary) = match (&machine.unavailable, limits.is_empty()) {
        (Some(_), _) => ("none", "A sandboxed toolkit is refused here."),
        (None, false) => ("partial", "A sandboxed toolkit reaches only the files and hosts that it is granted."),
        (None, true) => ("full", "This machine enforces all that the manual describes."),
    };
    let (has_namespaces, has_network) = (machine.no_namespaces.is_none(), machine.no_network.is_none());

    let text = if json {
        serde_json::to_string_pretty(&json!({
            "sandbox": sandbox,
            "landlock_abi": machine.landlock,
            "user_namespaces": has_namespaces,
            "network_namespaces": has_network,
            "broker": machine.has_broker,
            "limits": limits,
            "fixes": fixes,
        }))?
    } else {
        let yes_or_no = |has| if has { "yes" } else { "no" };
        let landlock = if machine.landlock == 0 { "no".to_owned() } else { format!("ABI {}", machine.landlock) };
        let mut text = format!(
            "Sandbox             {sandbox}\nLandlock            {landlock}\nUser namespaces     {}\n\
             Network namespaces  {}\nBroker              {}\n\n{summary}",
            yes_or_no(has_namespaces),
            yes_or_no(has_network),
            yes_or_no(machine.has_broker)
        );
        if !limits.is_empty() {
            text += &format!("\n\nLimits:\n- {}\n\n{}", limits.join("\n- "), fixes.join("\n\n"));
        }
        text
    };
    print(output, &text)?;
    Ok(if machine.unavailable.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
