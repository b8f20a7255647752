//! The text of the lock file.

use toml_edit::{DocumentMut, Item, Table};
use toolbay_root::lockfile::Lock;

use crate::error::{Error, Result};

const HEADING: &str =
    "# Written by `toolbay install`. Keep it in version control: a bare `toolbay install` restores it.\n";
const KEYS: [&str; 3] = ["format", "plugins", "servers"];
const KEYS_OF_A_VERSION: [&str; 8] = ["version", "source", "pinned", "sha256", "signer", "allow", "builds", "previous"];

/// Writes `lock` in place of `old`, whose text is `old_text`. A later Toolbay may have written keys that this one
/// does not know, and those stay.
pub(crate) fn write(lock: &Lock, old: &Lock, old_text: &str) -> Result<String> {
    let mut document = toml_edit::ser::to_document(lock)
        .map_err(|error| Error::Invalid(format!("cannot write the lock file: {error}")))?;
    let old_document = old_text.parse::<DocumentMut>().unwrap_or_default();

    // A table for each plugin and a line for each key, so that version control can merge the file.
    let mut plugins = std::mem::take(&mut document["plugins"]).into_table().unwrap_or_default();
    for (name, plugin) in plugins.iter_mut() {
        let before = old_document.get("plugins").and_then(|plugins| plugins.get(name.get()));
        let mut table = as_table(plugin);
        if let Some(before) = before {
            if lock.plugins.get(name.get()) == old.plugins.get(name.get()) {
                table = as_table(before);
            }
            copy_unknown(&as_table(before), &mut table, &KEYS_OF_A_VERSION);
        }
        if let Some(previous) = table.remove("previous") {
            table["previous"] = as_table(&previous).into();
        }
        *plugin = table.into();
    }
    plugins.set_implicit(true);
    document["plugins"] = plugins.into();
    document["format"] = toml_edit::value(i64::from(lock.needed_format()));
    if let Some(mut servers) = document.remove("servers").and_then(|servers| servers.into_table().ok()) {
        for (_, server) in servers.iter_mut() {
            let mut table = with_a_line_for_each_pin(server);
            if let Some(previous) = table.remove("previous") {
                table["previous"] = with_a_line_for_each_pin(&previous).into();
            }
            *server = table.into();
        }
        servers.set_implicit(true);
        document["servers"] = servers.into();
    }
    copy_unknown(&old_document, &mut document, &KEYS);
    Ok(format!("{HEADING}{document}"))
}

/// With each table in it made an inline one, and without its place and comments in the old file.
fn as_table(item: &Item) -> Table {
    let mut table = Table::new();
    for (key, item) in item.as_table_like().iter().flat_map(|old| old.iter()) {
        table.insert(key, as_value(item));
    }
    table
}

fn with_a_line_for_each_pin(server: &Item) -> Table {
    let mut table = as_table(server);
    if let Some(pins) = table.get_mut("pins").and_then(Item::as_array_mut) {
        pins.iter_mut().for_each(|pin| pin.decor_mut().set_prefix("\n    "));
        pins.set_trailing_comma(true);
        pins.set_trailing("\n");
    }
    table
}

fn as_value(item: &Item) -> Item {
    item.clone().into_value().map(|value| value.decorated(" ", "").into()).unwrap_or_default()
}

fn copy_unknown(from: &Table, to: &mut Table, known: &[&str]) {
    for (key, item) in from.iter().filter(|(key, _)| !known.contains(key)) {
        to.insert(key, as_value(item));
    }
}
