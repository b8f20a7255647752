//! Says which grants a sandboxed toolkit lacks.

use super::{Recipe, Spec};

/// What is amiss with the `allow` of the toolkit `name`, for its status.
pub(super) fn diagnose(name: &str, spec: &Spec) -> Option<String> {
    match (&spec.recipe.grants, &spec.settings.allow) {
        (Some(_), None) => {
            let asked = missing(&spec.recipe)?;
            Some(format!("it is granted nothing, and asks for allow = {{ {asked} }} under [toolkits.{name}]"))
        }
        (None, Some(_)) => Some("`allow` limits nothing without isolation = \"sandbox\"".to_owned()),
        _ => None,
    }
}

/// Names the grant that a sandboxed toolkit's error points to. The host never sees a denial, only what the
/// plugin wrote about it, so this hint has to go by the system's words for each error.
pub(crate) fn explain_denial(recipe: &Recipe, toolkit: &str, error: &str) -> Option<String> {
    let grants = recipe.grants.as_ref()?;
    let error = error.to_lowercase();
    let lacks = if error.contains("address family not supported") && !grants.sockets {
        "`sockets = true`"
    } else if error.contains("operation not permitted") && !grants.run {
        "`run = true`"
    } else if error.contains("read-only file system") {
        "this path in `write`"
    } else if error.contains("permission denied") {
        "this path in `read` or `write`"
    } else if error.contains("environment variable") {
        "this variable in `env`"
    } else {
        return None;
    };
    let mut hint = format!("The toolkit is sandboxed, and may lack {lacks} of `allow` under [toolkits.{toolkit}].");
    if let Some(asked) = missing(recipe) {
        hint += &format!(" The plugin asks for {asked}.");
    }
    Some(hint)
}

/// What the manifest asks for and is not granted, as the keys of `allow`; `None` if there is nothing.
fn missing(recipe: &Recipe) -> Option<String> {
    let asked = recipe.plugin.manifest.permissions.filled_in(&recipe.config);
    let missing = asked.missing_from(recipe.grants.as_ref()?);
    let mut keys = Vec::new();
    for of_one_key in missing.chunk_by(|a, b| a.key() == b.key()) {
        let key = of_one_key[0].key();
        let entries: Vec<&str> = of_one_key.iter().filter_map(|grant| grant.entry()).collect();
        keys.push(if entries.is_empty() { format!("{key} = true") } else { format!("{key} = {entries:?}") });
    }
    if keys.is_empty() { None } else { Some(keys.join(", ")) }
}
