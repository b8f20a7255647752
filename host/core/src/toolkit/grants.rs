//! Says which grants and services a toolkit lacks.

use toolbay_abi::Permissions;
use toolbay_abi::host::Grant;
use toolbay_abi::pattern::matches;
use toolbay_sandbox::how_to_allow;
use toolbay_system::expand_home;

use super::{Instance, Spec, StartOptions};
use crate::model::CallResult;
use crate::runner::Denied;

/// What is amiss with the grants of the toolkit `name`, for its status.
pub(super) fn diagnose(name: &str, spec: &Spec) -> Vec<String> {
    let Spec { start_options, settings } = spec;
    let mut lines = Vec::new();
    let asked = start_options.plugin.manifest.permissions.filled_in(&start_options.config).for_the_host();
    let is_for_a_sandbox = |allow: &Permissions| {
        *allow != allow.for_the_host() || (*allow == Permissions::default() && asked == Permissions::default())
    };
    match (&start_options.grants, &settings.allow, &settings.also_allow) {
        (Some(_), None, None) if start_options.plugin.installed.is_none() => {
            let line =
                |asked| format!("it is granted nothing, and asks for allow = {{ {asked} }} under [toolkits.{name}]");
            return missing(start_options).map(line).into_iter().collect();
        }
        (None, Some(allow), _) if is_for_a_sandbox(allow) && asked != Permissions::default() => {
            lines.push(
                "`allow` limits only services, tools, events and state without isolation = \"sandbox\"".to_owned(),
            );
        }
        (None, Some(allow), _) if is_for_a_sandbox(allow) => {
            lines.push("`allow` limits nothing without isolation = \"sandbox\"".to_owned());
        }
        (None, _, Some(more)) if more.for_the_host() == Permissions::default() => {
            lines.push("`also_allow` has no effect without isolation = \"sandbox\"".to_owned());
        }
        _ => {}
    }
    if let Some(keys) = as_keys(&asked.missing_from(&start_options.host_grants)) {
        lines.push(format!("it asks for {keys}, which is missing from {}", start_options.place_for_grants(name)));
    }
    lines
}

/// Names each service that it needs and that is not `on_offer`, and each of the `events` that it will never hear.
pub(super) fn diagnose_needs(start_options: &StartOptions, on_offer: &[String], events: &[String]) -> Vec<String> {
    let asked = start_options.plugin.manifest.permissions.filled_in(&start_options.config);
    let mut lines = Vec::new();
    for service in asked.services.iter().filter(|pattern| !on_offer.iter().any(|name| matches(pattern, name))) {
        lines.push(format!("it needs the service `{service}`, which this app does not offer"));
    }
    for event in events {
        let mut named = asked.events.iter().chain(&start_options.host_grants.events);
        if !named.any(|entry| matches(entry, event) || matches(event, entry)) {
            lines.push(format!(
                "it listens to `{event}`, and will not hear that without events = [{event:?}] in its `permissions`"
            ));
        }
    }
    lines
}

/// What to add to the `result` of a sandboxed toolkit's call, given what it was `denied`.
pub(crate) fn explain_denials(
    instance: &Instance,
    toolkit: &str,
    denied: Option<&Denied>,
    result: &CallResult,
) -> Option<String> {
    let grants = instance.start_options.grants.as_ref()?;
    // A plugin's own code knows what it can do without. A program that it runs may hide a failure.
    if !result.is_error && (denied.is_none() || !grants.run) {
        return None;
    }
    let said = result.to_text();
    let mut words = denied.and_then(|denied| denied.explain(toolkit, &said, result.is_error, &instance.log));
    if !result.is_error {
        return words;
    }
    let is_unseen = instance.runner.confinement().is_some_and(|confinement| !confinement.has_broker);
    if is_unseen && ["Permission denied", "Read-only file system", "not permitted"].iter().any(|it| said.contains(it)) {
        let unseen = format!(
            "The toolkit is sandboxed, and this system cannot tell what it was refused; `toolbay allow {toolkit} --help` says how to grant more."
        );
        words = words.or(Some(unseen));
    }
    if let Some((words, asked)) = words.as_mut().zip(missing(&instance.start_options))
        && *grants == Permissions::default()
    {
        *words += &format!(" The plugin asks for {asked}.");
    }
    words.or_else(|| withheld_variable(&instance.start_options, toolkit, &said))
}

/// No system call reads a variable. So this looks for one that the error names, and that the host has.
fn withheld_variable(start_options: &StartOptions, toolkit: &str, error: &str) -> Option<String> {
    let grants = start_options.grants.as_ref()?;
    let is_withheld = |name: &&str| {
        name.contains('_')
            && !name.contains(char::is_lowercase)
            && !grants.env.iter().any(|granted| granted == name)
            && start_options.grantable_variables.as_ref().is_none_or(|names| names.iter().any(|it| it == name))
            && std::env::var_os(name).is_some()
    };
    let name = error.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').find(is_withheld)?;
    let mut needs = Permissions::default();
    needs.env.push(name.to_owned());
    Some(format!("The sandbox does not pass on the variable {name}. {}", how_to_allow(toolkit, &needs)?))
}

/// What the manifest asks for and is not granted, as the keys of `allow`; `None` if there is nothing.
fn missing(start_options: &StartOptions) -> Option<String> {
    let grants = start_options.grants.as_ref()?;
    // The plugin's settings have `~` spelt out, and a grant may not.
    let mut spelt_out = grants.clone();
    for path in spelt_out.read.iter_mut().chain(&mut spelt_out.write) {
        *path = expand_home(path.as_str().into()).display().to_string();
    }
    spelt_out.add(grants);
    as_keys(&start_options.plugin.manifest.permissions.filled_in(&start_options.config).missing_from(&spelt_out))
}

/// As they would stand in `allow`; `None` if there are none.
fn as_keys(grants: &[Grant]) -> Option<String> {
    let mut keys = Vec::new();
    for of_one_key in grants.chunk_by(|a, b| a.key() == b.key()) {
        let key = of_one_key[0].key();
        let entries: Vec<&str> = of_one_key.iter().filter_map(|grant| grant.entry()).collect();
        keys.push(if entries.is_empty() { format!("{key} = true") } else { format!("{key} = {entries:?}") });
    }
    if keys.is_empty() { None } else { Some(keys.join(", ")) }
}
