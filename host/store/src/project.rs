//! What a `pyproject.toml` or a `package.json` says.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use toolbay::Permissions;
use toolbay_abi::Manifest;
use toolbay_root::read_text;

use crate::error::{Error, Result};
use crate::formats::Format;
use crate::servers::Wanted;

pub(crate) struct Project {
    pub(crate) manifest: Manifest,
    pub(crate) entry: String,
    pub(crate) settings: Value,
    pub(crate) wanted: Wanted,
}

/// `[tool.toolbay]`, or `"toolbay"`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    entry: String,
    /// If not the project's.
    name: Option<String>,
    #[serde(default)]
    permissions: Permissions,
    #[serde(default)]
    settings: Map<String, Value>,
    #[serde(default, rename = "renamedSettings")]
    renamed_settings: std::collections::BTreeMap<String, String>,
}

/// Whether `folder` has a `pyproject.toml` or a `package.json` with a manifest.
pub fn is_a_scripted_project(folder: &Path) -> bool {
    !matches!(Project::read(folder), Ok(None))
}

impl Project {
    /// `None` if `folder` has no manifest of Toolbay's.
    pub(crate) fn read(folder: &Path) -> Result<Option<Self>> {
        let file = folder.join("pyproject.toml");
        let whole = read_if_for_toolbay(&file)?;
        if let Some(table) = whole["tool"].get("toolbay") {
            let lock = read_text(&folder.join("uv.lock"))?;
            let wanted = if lock.is_empty() {
                Wanted::Requirements(requirements_in(folder, &whole)?)
            } else {
                Wanted::LockedByUv { project: read_text(&file)?, lock }
            };
            return Self::new(&file, &whole["project"], table, wanted).map(Some);
        }
        let file = folder.join("package.json");
        let whole = read_if_for_toolbay(&file)?;
        let Some(table) = whole.get("toolbay") else { return Ok(None) };
        let mut dependencies = whole["dependencies"].as_object().cloned().unwrap_or_default();
        if table["entry"].as_str().is_some_and(|entry| entry.ends_with("ts")) {
            dependencies.entry("tsx").or_insert(json!("^4"));
        }
        let wanted = Wanted::Npm { dependencies, lock: read_text(&folder.join("package-lock.json"))? };
        Self::new(&file, &whole, table, wanted).map(Some)
    }

    fn new(file: &Path, about: &Value, table: &Value, wanted: Wanted) -> Result<Self> {
        let invalid = |why: &dyn std::fmt::Display| Error::Invalid(format!("in {}, {why}", file.display()));
        let read = Table::deserialize(table).map_err(|error| invalid(&format_args!("`toolbay` is wrong: {error}")))?;
        let known = json!(read.permissions);
        let asked = table["permissions"].as_object().into_iter().flatten();
        if let Some((key, _)) = asked
            .filter(|(_, value)| **value != false && **value != json!([]))
            .find(|(key, _)| known.get(key).is_none())
        {
            return Err(invalid(&format_args!(
                "`{key}` is no permission; the usual ones are read, write, net and env"
            )));
        }
        let text =
            |key: &str| about[key].as_str().ok_or_else(|| invalid(&format_args!("the project needs a fixed `{key}`")));
        let name = match &read.name {
            Some(name) => name,
            None => text("name")?.rsplit('/').next().unwrap_or_default(),
        };
        let mut manifest = Manifest::new(name, text("version")?);
        manifest.description = text("description").unwrap_or_default().to_owned();
        manifest.permissions = read.permissions;
        manifest.renamed_settings = read.renamed_settings;
        // Its interpreter is a program, and needs a home.
        (manifest.worker, manifest.permissions.run, manifest.permissions.state) = (true, true, true);
        let entry = read.entry.trim_start_matches("./").trim_end_matches('/').to_owned();
        Ok(Self { manifest, entry, settings: schema_of(read.settings), wanted })
    }
}

/// Another project's file may be in a dialect that is no concern of Toolbay's.
fn read_if_for_toolbay(file: &Path) -> Result<Value> {
    let text = read_text(file)?;
    if text.contains("toolbay") { Format::of(file).read(file, &text) } else { Ok(Value::Null) }
}

/// A setting is required unless it has a default, or `required = false`.
fn schema_of(mut settings: Map<String, Value>) -> Value {
    let mut required = Vec::new();
    for (key, schema) in &mut settings {
        let is_optional = schema["required"] == false || schema.get("default").is_some();
        if let Some(fields) =
            schema.as_object_mut().filter(|fields| fields.get("required").is_some_and(Value::is_boolean))
        {
            fields.shift_remove("required");
        }
        if !is_optional {
            required.push(key.clone());
        }
    }
    json!({"type": "object", "properties": settings, "required": required, "additionalProperties": false})
}

/// Those of `[project]` in `pyproject`, or else of the `requirements.txt` in `folder`.
fn requirements_in(folder: &Path, pyproject: &Value) -> Result<Vec<String>> {
    if let Some(listed) = pyproject["project"].get("dependencies") {
        return Vec::deserialize(listed).map_err(|_| Error::Invalid("`dependencies` is no list of texts".to_owned()));
    }
    requirements_of_file(&folder.join("requirements.txt"), 0)
}

/// With those of each file that it names by `-r`.
fn requirements_of_file(file: &Path, depth: usize) -> Result<Vec<String>> {
    const DEEPEST: usize = 8;
    let mut requirements = Vec::new();
    for line in read_text(file)?.replace("\r\n", "\n").replace("\\\n", " ").lines() {
        let line = line.split(" #").next().unwrap_or_default().trim();
        if let Some(name) = line.strip_prefix("--requirement").or(line.strip_prefix("-r")) {
            let other = file.with_file_name(name.trim_start_matches(['=', ' ']));
            if !other.is_file() || depth == DEEPEST {
                let (file, other) = (file.display(), other.display());
                return Err(Error::Invalid(format!("{file} names {other}, which is missing or leads in a circle")));
            }
            requirements.extend(requirements_of_file(&other, depth + 1)?);
        } else if !line.is_empty() && !line.starts_with('#') {
            requirements.push(line.to_owned());
        }
    }
    Ok(requirements)
}

/// What the Python file or package `target` says that it needs: in its inline metadata, or in a file beside it.
pub(crate) fn requirements_beside(target: &Path) -> Result<Vec<String>> {
    let source = if target.is_file() { std::fs::read(target).unwrap_or_default() } else { Vec::new() };
    let source = String::from_utf8_lossy(&source);
    let block = source
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim_end)
        .skip_while(|line| *line != "# /// script")
        .skip(1);
    let inline: Vec<&str> =
        block.take_while(|line| *line != "# ///").map_while(|line| line.strip_prefix('#')).collect();
    let folder = target.parent().unwrap_or(target);
    if !inline.is_empty() {
        return requirements_in(folder, &json!({"project": Format::Toml.read(target, &inline.join("\n"))?}));
    }
    let file = folder.join("pyproject.toml");
    requirements_in(folder, &Format::Toml.read(&file, &read_text(&file)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_requirements_brings_those_that_it_names() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        std::fs::create_dir(folder.path().join("more")).unwrap();
        write("requirements.txt", "a # first\r\n-r more/base.txt\r\n");
        write("more/base.txt", "--requirement=last.txt\nc");
        write("more/last.txt", "b");
        assert_eq!(requirements_in(folder.path(), &Value::Null).unwrap(), ["a", "b", "c"]);
        write("more/last.txt", "-r base.txt");
        assert!(requirements_in(folder.path(), &Value::Null).unwrap_err().to_string().contains("circle"));
    }
}
