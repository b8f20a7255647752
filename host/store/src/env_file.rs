//! Edits the text of a root's `.env`, where its secrets are kept.

use toolbay_root::lockfile::Texts;
use toolbay_root::settings::variables_in_file;

/// The text of `.env` without the lines that set one of `names`.
pub(crate) fn without_variables(variables: &str, names: &[&str]) -> String {
    let is_kept = |line: &&str| line.split_once('=').is_none_or(|(name, _)| !names.contains(&name));
    variables.split_inclusive('\n').filter(is_kept).collect()
}

/// The variables in `text` that hold a secret which Toolbay has stored.
pub(crate) fn stored_secrets(text: &str) -> Vec<&str> {
    toolbay_system::variables_in(text).filter(|name| name.starts_with("TOOLBAY_")).collect()
}

/// The names that the variable for the secret `label` can have, best first.
fn names_for(label: &str) -> impl Iterator<Item = String> {
    let stem = format!("TOOLBAY_{}", label.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
    (1..).map(move |number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") })
}

/// A variable for the secret `label` that `variables` do not have.
pub(crate) fn unused_name(variables: &str, label: &str) -> String {
    names_for(label).find(|name| !variables.contains(name)).unwrap_or_default()
}

/// Adds a secret to the text of `.env`, and returns its variable's name. A name with another value is not reused,
/// as the running version may need that value: the new one gets a number.
pub(crate) fn store_secret(variables: &mut String, label: &str, secret: &str) -> String {
    let holds_it = |name: &String| variables.lines().any(|line| line == assignment(name, secret));
    if let Some(name) = names_for(label).take_while(|name| variables.contains(name)).find(holds_it) {
        return name;
    }
    let name = unused_name(variables, label);
    append_variable(variables, &name, secret);
    name
}

pub(crate) fn append_variable(variables: &mut String, name: &str, value: &str) {
    *variables = format!("{}\n{}\n", variables.trim_end(), assignment(name, value)).trim_start().to_owned();
}

fn assignment(name: &str, value: &str) -> String {
    let escaped = value.replace('\\', "\\\\").replace('"', "\\\"").replace("\r\n", "\n").replace(['\n', '\r'], "\\n");
    format!("{name}=\"{escaped}\"")
}

/// If `after` only has new secrets in the place of old ones, gives those the old names. Then the settings, which other
/// branches and teammates have too, stay as they are.
pub(crate) fn keep_names(before: &Texts, after: Texts) -> Texts {
    let (old_names, new_names) = (stored_secrets(&before.settings), stored_secrets(&after.settings));
    let (had, has) = (variables_in_file(&before.variables), variables_in_file(&after.variables));
    let mut renamed = after.clone();
    for (old, new) in old_names.iter().zip(&new_names) {
        if let Some(secret) = has.get(*new)
            && !had.contains_key(*new)
            && !new_names.contains(old)
        {
            renamed.settings = renamed.settings.replace(&format!("${{{new}}}"), &format!("${{{old}}}"));
            renamed.variables = without_variables(&renamed.variables, &[old, new]);
            append_variable(&mut renamed.variables, old, secret);
        }
    }
    if (&renamed.settings, &renamed.lock) == (&before.settings, &before.lock) { renamed } else { after }
}
