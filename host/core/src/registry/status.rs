//! Describes one toolkit, for the catalog.

use super::entry::Entry;
use super::plan::{Condition, ToolkitPlan};
use crate::model::{Findings, State, Status};
use crate::runner::RunError;
use crate::toolkit::{Spec, StartError};

/// `entry` is as it is after `plan` was applied.
pub(super) fn describe(name: &str, plan: &ToolkitPlan, entry: &Entry) -> Status {
    let mut status = Status { name: name.to_owned(), plugin: Some(plan.plugin.clone()), ..Status::default() };
    status.findings.settings_schema.clone_from(&entry.settings_schema);

    let not_as_wanted = if entry.toolkit.is_some() { State::Stale } else { State::Failed };
    status.state = match plan.condition {
        Condition::Fine => State::Ready,
        Condition::OnOldBuild(_) | Condition::Blocked(_) | Condition::Failed => not_as_wanted,
        Condition::Removed | Condition::Disabled { .. } => State::Disabled,
        Condition::Unconfigured => State::Unconfigured,
    };
    match &plan.condition {
        Condition::OnOldBuild(cause) | Condition::Blocked(cause) => status.cause = Some(cause.clone()),
        Condition::Disabled { misspelt } => status.diagnostics.extend(misspelt.clone()),
        _ => {}
    }
    if let Some(failure) = &entry.failure
        && let Some(wanted) = &plan.wanted
    {
        status.cause = Some(failure.error.located_in(&wanted.settings));
        note_findings(&failure.error, &mut status.findings);
    }

    if let Some(wanted) = &plan.wanted {
        status.findings.unset_variable.clone_from(&wanted.settings.unset_variable);
    }

    if let Some(toolkit) = &entry.toolkit {
        status.findings.changes.clone_from(&toolkit.review.changes);
    }

    let shown = entry.toolkit.as_ref().map(|toolkit| &toolkit.spec).or(plan.wanted.as_ref());
    if let Some(Spec { start_options, settings }) = shown {
        status.plugin = Some(start_options.plugin.name().to_owned());
        status.findings.renamed_settings.clone_from(&start_options.plugin.manifest.renamed_settings);
        status.version =
            Some(settings.server_version.as_ref().unwrap_or(&start_options.plugin.manifest.version).clone());
        status.isolation = start_options.isolation;
        status.path = start_options.plugin.file().map(|file| file.source.clone());
        status.hash = start_options.plugin.hash().map(str::to_owned);
        status.installed = start_options.plugin.installed.is_some();
        status.terms.description.clone_from(&start_options.plugin.manifest.description);
        status.terms.permissions.clone_from(&start_options.plugin.manifest.permissions);
        status.terms.granted.clone_from(start_options.grants.as_ref().unwrap_or(&start_options.host_grants));
    }
    status
}

fn note_findings(error: &StartError, findings: &mut Findings) {
    match error {
        StartError::Run(RunError::NotStarted(_)) => findings.did_not_start = true,
        StartError::Run(RunError::Sandbox(toolbay_sandbox::Error::Unavailable(why))) => {
            findings.no_sandbox = Some(why.to_string());
        }
        StartError::Run(RunError::Sandbox(toolbay_sandbox::Error::NoBroker(_))) => findings.lacks_broker = true,
        StartError::Settings { key, .. } => findings.has_wrong_config = key.starts_with("config."),
        _ => {}
    }
}
