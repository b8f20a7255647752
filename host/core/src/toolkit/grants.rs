//! Says which grants and services a toolkit lacks.

use toolbay_abi::Permissions;
use toolbay_abi::host::Grant;
use toolbay_abi::pattern::matches;
use toolbay_sandbox::Report;
use toolbay_system::expand_home;

use super::{Recipe, Spec};

/// How programs say that the proxy refused them, or that there is none. None of these is a server's own answer.
const NO_ROUTE: [&str; 7] = [
    "tunnel failed, response 403",
    "403 from proxy",
    "the sandbox refused a connection",
    "network is unreachable",
    "could not resolve host",
    "failure in name resolution",
    "connection refused",
];

/// What is amiss with the grants of the toolkit `name`, for its status.
pub(super) fn diagnose(name: &str, spec: &Spec) -> Vec<String> {
    let Spec { recipe, settings } = spec;
    let mut lines = Vec::new();
    let asked = recipe.plugin.manifest.permissions.filled_in(&recipe.config).for_the_host();
    let is_for_a_sandbox = |allow: &Permissions| {
        *allow != allow.for_the_host() || (*allow == Permissions::default() && asked == Permissions::default())
    };
    match (&recipe.grants, &settings.allow, &settings.also_allow) {
        (Some(_), None, None) if recipe.plugin.installed.is_none() => {
            let line =
                |asked| format!("it is granted nothing, and asks for allow = {{ {asked} }} under [toolkits.{name}]");
            return missing(recipe).map(line).into_iter().collect();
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
    if let Some(keys) = as_keys(&asked.missing_from(&recipe.host_grants)) {
        lines.push(format!("it asks for {keys}, which is missing from {}", recipe.place_for_grants(name)));
    }
    lines
}

/// Names each service that it needs and that is not `on_offer`, and each of the `events` that it will never hear.
pub(super) fn diagnose_needs(recipe: &Recipe, on_offer: &[String], events: &[String]) -> Vec<String> {
    let asked = recipe.plugin.manifest.permissions.filled_in(&recipe.config);
    let mut lines = Vec::new();
    for service in asked.services.iter().filter(|pattern| !on_offer.iter().any(|name| matches(pattern, name))) {
        lines.push(format!("it needs the service `{service}`, which this app does not offer"));
    }
    for event in events {
        let mut named = asked.events.iter().chain(&recipe.host_grants.events);
        if !named.any(|entry| matches(entry, event) || matches(event, entry)) {
            lines.push(format!(
                "it listens to `{event}`, and will not hear that without events = [{event:?}] in its `permissions`"
            ));
        }
    }
    lines
}

/// Names the grant that a sandboxed toolkit's error points to. The host never sees a denial, only what the
/// plugin wrote about it, so this hint has to go by the system's words for each error.
pub(crate) fn explain_denial(
    recipe: &Recipe,
    confinement: Option<&Report>,
    toolkit: &str,
    error: &str,
) -> Option<String> {
    let grants = recipe.grants.as_ref()?;
    if let Some(hint) = confinement.and_then(|confinement| explain_guarded(confinement, toolkit, error)) {
        return Some(hint);
    }
    let lacks = likely_grant(&error.to_lowercase(), grants)?;
    let mut hint = format!("The toolkit is sandboxed, and may lack {lacks} of {}.", recipe.place_for_grants(toolkit));
    if let Some(asked) = missing(recipe) {
        hint += &format!(" The plugin asks for {asked}.");
    }
    Some(hint)
}

/// Names the line that lifts the guard on a path, if `output` says that the path could not be written.
pub(crate) fn explain_guarded(confinement: &Report, toolkit: &str, output: &str) -> Option<String> {
    let path = guarded_path_in(output, confinement)?;
    Some(format!(
        "The sandbox keeps {path} read-only, as the user's own tools run what is there. To lift that, the user \
         can add also_allow = {{ write = [{path:?}] }} under [toolkits.{toolkit}]."
    ))
}

/// The longest of the guarded paths that a denial names.
fn guarded_path_in<'a>(error: &str, confinement: &'a Report) -> Option<&'a String> {
    let lower = error.to_lowercase();
    if !["read-only file system", "resource busy", "could not lock", "unable to lock"]
        .iter()
        .any(|words| lower.contains(words))
    {
        return None;
    }
    let is_named = |path: &&String| {
        let goes_on = |at: usize| error[at + path.len()..].starts_with(char::is_alphanumeric);
        error.match_indices(path.as_str()).any(|(at, _)| !goes_on(at))
    };
    // Where git finds no place for an object, it does not say which it tried.
    let repository = || confinement.guarded.iter().find(|path| *path == ".git" && lower.contains("temporary file"));
    confinement.guarded.iter().filter(is_named).max_by_key(|path| path.len()).or_else(repository)
}

fn likely_grant(error: &str, grants: &Permissions) -> Option<&'static str> {
    let has = |words: &str| error.contains(words);
    Some(if has("address family not supported") && !grants.sockets {
        "`sockets = true`"
    } else if has("operation not permitted") && !grants.run {
        "`run = true`"
    } else if has("unable to open database file") || has("attempt to write a readonly database") {
        "the database's folder, where SQLite keeps its journal, in `write`"
    } else if has("read-only file system") {
        "this path in `write`"
    } else if has("permission denied") {
        "this path in `read` or `write`"
    } else if has("environment variable") {
        "this variable in `env`"
    } else if grants.run && !grants.sockets && NO_ROUTE.into_iter().any(has) {
        "this host and port in `net`"
    } else {
        return None;
    })
}

/// What the manifest asks for and is not granted, as the keys of `allow`; `None` if there is nothing.
fn missing(recipe: &Recipe) -> Option<String> {
    let grants = recipe.grants.as_ref()?;
    // The plugin's settings have `~` spelt out, and a grant may not.
    let mut spelt_out = grants.clone();
    for path in spelt_out.read.iter_mut().chain(&mut spelt_out.write) {
        *path = expand_home(path.as_str().into()).display().to_string();
    }
    spelt_out.add(grants);
    as_keys(&recipe.plugin.manifest.permissions.filled_in(&recipe.config).missing_from(&spelt_out))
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
