//! What each key of the settings means.

use serde_json::Value;
use toolbay_abi::host::GrantSlot;
use toolbay_abi::{Permissions, ToolDefinition};
use toolbay_schema::suggest::hint;

use super::entry::{Entry, Read, Source};
use super::section::Section;
use super::variables::Variables;
use super::{ChangedTools, Controls, Settings, ToolkitSettings};
use crate::text::line_at;
use crate::{Error, Isolation, Root, Secrets};

const CONTROLS: [&str; 9] = [
    "timeout",
    "max_output",
    "max_concurrent",
    "cache_size",
    "repair",
    "inline",
    "isolation",
    "max_memory",
    "idle_timeout",
];
const TOOLKIT: [&str; 15] = [
    "plugin",
    "enabled",
    "prefix",
    "include",
    "exclude",
    "confirm",
    "no_confirm",
    "return_direct",
    "external",
    "user_input",
    "cache",
    "allow",
    "also_allow",
    "changed_tools",
    "config",
];

/// `text` is that of the settings, and `variables` that of `.env`. `secrets` learns each value that is filled in.
pub fn read(root: &Root, text: &str, variables: &str, secrets: &Secrets) -> Result<Settings, Error> {
    read_with(root, text, Variables::load(&root.variables(), variables, secrets)?, secrets)
}

/// The same, for what is shown to a person. A variable that is not set, or may be secret, stays as it is written.
pub(crate) fn read_for_showing(root: &Root, text: &str, variables: &str) -> Result<Settings, Error> {
    let secrets = Secrets::default();
    let mut variables = Variables::load(&root.variables(), variables, &secrets)?;
    variables.is_for_showing = true;
    read_with(root, text, variables, &secrets)
}

fn read_with(root: &Root, text: &str, variables: Variables<'_>, secrets: &Secrets) -> Result<Settings, Error> {
    let file = root.settings();
    let error = |line, message| Error::Settings { file: file.clone(), line, message };
    // The parser's own report quotes the line, which may hold a key.
    let document = toml_edit::Document::parse(text).map_err(|fault| {
        let line = fault.span().map(|span| line_at(text, span.start));
        let advice = advice(line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default());
        error(line, format!("invalid TOML: {}{advice}", fault.message().trim().replace('\n', "; ")))
    })?;
    let source = Source { text, variables };
    settings(&Entry::root(document.as_table(), &source))
        .map_err(|mistake| error(Some(mistake.line), secrets.hidden(mistake.message)))
}

/// The table `[name]` of a root, once `schema` accepts it.
pub fn section(root: &Root, text: &str, variables: &str, name: &str, schema: Value) -> Result<Option<Value>, Error> {
    let settings = read(root, text, variables, &Secrets::default())?;
    settings.sections.get(name).map(|section| section.check(schema, root)).transpose()
}

/// The table `[name]` as it is written, with no variable filled in; `None` if `text` is not TOML.
pub fn raw_section(text: &str, name: &str) -> Option<Value> {
    Some(toml_edit::de::from_str::<Value>(text).ok()?[name].take())
}

/// Names a cause that is hard to see in an editor.
fn advice(line: &str) -> &'static str {
    if line.contains(['“', '”', '‘', '’']) {
        " (the line has curly quotes; use straight ones)"
    } else if line.contains(|c: char| (c.is_whitespace() && !c.is_ascii()) || matches!(c, '\u{200b}' | '\u{feff}')) {
        " (the line has a no-break or invisible space; use an ordinary one)"
    } else if line.contains('\\') {
        " (put a path with backslashes in 'single quotes')"
    } else {
        ""
    }
}

fn settings(root: &Entry<'_>) -> Read<Settings> {
    let mut settings = Settings::default();
    for section in root.table()? {
        match section.key {
            "defaults" => {
                for entry in section.table()? {
                    control(&mut settings.defaults, &entry, &[])?;
                }
            }
            "toolkits" => settings.toolkits = section.map(|table| Ok(toolkit(table)))?,
            "audit" => {
                for entry in section.table()? {
                    match entry.key {
                        "file" => settings.audit = Some(toolbay_system::expand_home(entry.text()?.into())),
                        _ => return Err(entry.unknown(&["file"])),
                    }
                }
            }
            "serve" | "agent" | "indexes" => {
                settings.sections.insert(section.key.to_owned(), Section::read(&section));
            }
            key if CONTROLS.contains(&key) => {
                return Err(section.mistake("belongs under [defaults] or [toolkits.NAME]"));
            }
            _ => return Err(section.unknown(&["defaults", "toolkits", "audit", "serve", "agent", "indexes"])),
        }
    }
    Ok(settings)
}

fn control(controls: &mut Controls, entry: &Entry<'_>, other_keys: &[&str]) -> Read<()> {
    match entry.key {
        "timeout" => controls.timeout = Some(entry.duration()?),
        "max_output" => controls.max_output = Some(entry.size()?),
        "max_concurrent" => controls.max_concurrent = Some(entry.count()?),
        "cache_size" => controls.cache_size = Some(entry.size()?),
        "max_memory" => controls.max_memory = Some(entry.size()?),
        "idle_timeout" => controls.idle_timeout = Some(entry.duration()?),
        "repair" => controls.repair = Some(entry.flag()?),
        "inline" => controls.inline = Some(entry.flag()?),
        "isolation" => {
            controls.isolation = Some(match entry.text()?.as_str() {
                "none" => Isolation::None,
                "process" => Isolation::Process,
                "sandbox" => Isolation::Sandbox,
                other => {
                    return Err(entry
                        .mistake(format_args!("has no such mode; {}", hint(other, ["none", "process", "sandbox"]))));
                }
            });
        }
        _ => return Err(entry.unknown(&[other_keys, &CONTROLS].concat())),
    }
    Ok(())
}

/// Reads on past a mistake, so that `plugin` and `enabled` count wherever they stand.
fn toolkit(table: &Entry<'_>) -> ToolkitSettings {
    let mut toolkit = ToolkitSettings::default();
    table.note_lines("", &mut toolkit.lines);
    let mistakes: Vec<_> = match table.table() {
        _ if !ToolDefinition::is_valid_name(table.key) => {
            vec![table.mistake("is no name for a toolkit; use letters, digits, `_` and `-`")]
        }
        Ok(entries) => entries.iter().filter_map(|entry| toolkit_key(&mut toolkit, entry).err()).collect(),
        Err(mistake) => vec![mistake],
    };
    toolkit.fault = mistakes.first().map(|first| format!("config.toml, line {}: {}", first.line, first.message));
    if mistakes.iter().all(|mistake| mistake.unset_variable.is_some()) {
        toolkit.unset_variable = mistakes.into_iter().find_map(|mistake| mistake.unset_variable);
    }
    toolkit
}

fn toolkit_key(toolkit: &mut ToolkitSettings, entry: &Entry<'_>) -> Read<()> {
    match entry.key {
        "plugin" => toolkit.plugin = Some(entry.text()?),
        "enabled" => toolkit.enabled = Some(entry.flag()?),
        "prefix" => toolkit.prefix = entry.text()?,
        "include" => toolkit.include = Some(entry.names()?),
        "exclude" => toolkit.exclude = entry.names()?,
        "confirm" => toolkit.confirm = entry.names()?,
        "no_confirm" => toolkit.no_confirm = entry.names()?,
        "return_direct" => toolkit.return_direct = entry.names()?,
        "external" => toolkit.external = entry.names()?,
        "user_input" => toolkit.user_input = entry.map(Entry::names)?,
        "cache" => toolkit.cache = entry.map(Entry::duration)?,
        "allow" => toolkit.allow = Some(permissions(entry, toolkit)?),
        "also_allow" => toolkit.also_allow = Some(permissions(entry, toolkit)?),
        "changed_tools" => {
            toolkit.changed_tools = Some(match entry.text()?.as_str() {
                "report" => ChangedTools::Report,
                "hold" => ChangedTools::Hold,
                "accept" => ChangedTools::Accept,
                other => {
                    let known = hint(other, ["report", "hold", "accept"]);
                    return Err(entry.mistake(format_args!("has no such choice; {known}")));
                }
            });
        }
        "config" => toolkit.config = entry.map(Entry::json)?.into_iter().collect(),
        _ => control(&mut toolkit.controls, entry, &TOOLKIT)?,
    }
    Ok(())
}

/// Its `protect` and `hide` take rights away, and so are added to those of the `toolkit`.
fn permissions(table: &Entry<'_>, toolkit: &mut ToolkitSettings) -> Read<Permissions> {
    let mut allow = Permissions::default();
    let mut slots = allow.slots();
    let keys: Vec<&str> = slots.iter().map(|(key, _)| *key).chain(["protect", "hide"]).collect();
    for entry in table.table()? {
        match slots.iter_mut().find(|(key, _)| *key == entry.key) {
            Some((_, GrantSlot::List(list))) => **list = entry.names()?,
            Some((_, GrantSlot::Flag(flag))) => **flag = entry.flag()?,
            None if entry.key == "protect" => toolkit.protect.extend(globs(&entry)?),
            None if entry.key == "hide" => toolkit.hide.extend(globs(&entry)?),
            None => return Err(entry.unknown(&keys)),
        }
    }
    Ok(allow)
}

/// A glob that is misread would leave open what it was to close.
fn globs(entry: &Entry<'_>) -> Read<Vec<String>> {
    let globs = entry.names()?;
    let is_unclear = |glob: &&String| {
        let has_loose_stars = glob.split('/').any(|part| part.contains("**") && part != "**");
        glob.trim().is_empty() || glob.starts_with('!') || has_loose_stars || (glob.contains('{') && glob.contains(','))
    };
    match globs.iter().find(is_unclear) {
        Some(glob) => Err(entry.mistake(format_args!(
            "takes paths with *, ?, [a-z], and ** between slashes; {glob:?} is none, so give each name by itself"
        ))),
        None => Ok(globs),
    }
}
