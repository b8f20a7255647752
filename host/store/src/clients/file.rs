//! Finds a client's file, and puts Toolbay into it.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toolbay::Root;
use toolbay_root::lockfile::Texts;
use toolbay_root::{data_folder, read_text};
use toolbay_system::sha256;

use super::entries::Launch;
use super::table::{Client, PLACEHOLDER, Switch};
use crate::configure;
use crate::error::{Error, Result};
use crate::files::{self, Access};
use crate::import::client::{is_the_same_server, is_toolbay};
use crate::import::{PLUGIN, toolkit_name};
use crate::servers::Package;

const OWN_NAME: &str = "toolbay";

impl Client {
    /// The first of its files that exists, or else the first. With it, whether that serves all projects.
    pub fn file(&self, root: &Root) -> (PathBuf, bool) {
        let home = dirs::home_dir().unwrap_or_default();
        let is_a_project = root.path() != home && !data_folder().is_ok_and(|data| root.path().starts_with(data));
        let mut files = Vec::new();
        if is_a_project {
            files.extend(self.in_project.map(|file| (root.path().join(file), false)));
        }
        files.extend(self.for_all.iter().map(|file| (place(file, &home), true)));
        files.iter().find(|(file, _)| file.exists()).unwrap_or(&files[0]).clone()
    }

    /// Whether an entry can be switched off, and need not be removed.
    pub fn has_a_switch(&self) -> bool {
        !matches!(self.switch, Switch::None)
    }

    /// Whether its entry can name a variable, without its value.
    pub fn can_pass_variables(&self) -> bool {
        self.reference != PLACEHOLDER || self.keys.iter().any(|(usual, _)| *usual == "passed")
    }

    /// A file of this client's with only Toolbay in it.
    pub fn settings_for(&self, launch: &Launch) -> Result<String> {
        self.format.with_value("", &[self.list, OWN_NAME], Some(&self.entry_for(launch))).map_err(Error::Invalid)
    }

    /// The servers in `file` that the client still starts by itself, and that one of the toolkits `ready` runs too.
    pub fn imported(&self, file: &Path, root: &Root, ready: &[String]) -> Result<Vec<String>> {
        let settings = self.format.read(file, &read_text(file)?)?;
        let texts = Texts::read(root)?;
        let (tables, lock) = (configure::tables(&texts, PLUGIN), texts.parse_lock(root)?);
        let mut names = Vec::new();
        for (name, entry) in self.servers_in(&settings) {
            let toolkit = toolkit_name(&name);
            let runs_it = |toolkit: &String| {
                let package = lock.servers.get(toolkit).and_then(|server| Package::parse(&server.source).ok());
                let is_the_same = |table| is_the_same_server(&entry, table, package, &texts.variables);
                ready.contains(toolkit) && tables.get(toolkit).is_some_and(is_the_same)
            };
            let is_on = entry["enabled"] != false && entry["disabled"] != true;
            if is_on && [format!("{toolkit}_mcp"), toolkit].iter().any(runs_it) && !is_toolbay(&name, &entry) {
                names.push(name);
            }
        }
        Ok(names)
    }

    /// Puts Toolbay into `file`, and switches off the servers `replaced`. Returns where the old file is kept, if it changed.
    pub fn connect(&self, file: &Path, launch: &Launch, replaced: &[String]) -> Result<Option<PathBuf>> {
        let before = read_text(file)?;
        let settings = self.format.read(file, &before)?;
        let mut text = before.clone();
        let mut set = |path: &[&str], value: Option<&Value>| -> Result<()> {
            let cannot =
                |why| Error::Unfit(format!("{} was not changed, as {why}; add the entry by hand", file.display()));
            text = self.format.with_value(&text, path, value).map_err(cannot)?;
            Ok(())
        };
        let own = &settings[self.list][OWN_NAME];
        if own.is_object() {
            // What the user has added to the entry stays, their values of its variables too.
            for (key, value) in self.entry_for(launch).as_object().into_iter().flatten() {
                match (value, &own[key]) {
                    (Value::Object(variables), Value::Object(old)) => {
                        for (name, value) in variables.iter().filter(|(name, _)| !old.contains_key(*name)) {
                            set(&[self.list, OWN_NAME, key, name], Some(value))?;
                        }
                    }
                    _ => set(&[self.list, OWN_NAME, key], Some(value))?,
                }
            }
        } else {
            set(&[self.list, OWN_NAME], Some(&self.entry_for(launch)))?;
        }
        let mut excluded = settings["mcp"]["excluded"].as_array().cloned().unwrap_or_default();
        for name in replaced {
            match self.switch {
                Switch::Key(key, value) => set(&[self.list, name, key], Some(&json!(value)))?,
                Switch::ExcludedList => {
                    excluded.push(json!(name));
                    set(&["mcp", "excluded"], Some(&json!(excluded)))?;
                }
                Switch::None => set(&[self.list, name], None)?,
            }
        }
        if text == before {
            return Ok(None);
        }
        let copy = if file.exists() { Some(keep_a_copy(file)?) } else { None };
        if read_text(file)? != before {
            return Err(Error::Unfit(format!("{} has changed meanwhile; run this again", file.display())));
        }
        files::replace(file, text.as_bytes(), Access::Unchanged)?;
        Ok(copy)
    }
}

/// It may hold secrets, so it is not left where git would find it.
fn keep_a_copy(file: &Path) -> Result<PathBuf> {
    let bytes = std::fs::read(file).map_err(crate::error::io("read", file))?;
    let copy = data_folder()?.join("copies").join(&sha256(&bytes)[..12]).join(file.file_name().unwrap_or_default());
    files::replace(&copy, &bytes, Access::Private)?;
    Ok(copy)
}

fn place(file: &str, home: &Path) -> PathBuf {
    let (start, rest) = file.split_once('/').unwrap_or_default();
    let given = |variable: &str| std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = match start {
        "SYSTEM" => dirs::config_dir(),
        "XDG" if cfg!(windows) => dirs::config_dir(),
        "XDG" => given("XDG_CONFIG_HOME").or_else(|| Some(home.join(".config"))),
        "CODEX" => given("CODEX_HOME").or_else(|| Some(home.join(".codex"))),
        _ => None,
    };
    folder.unwrap_or_else(|| home.to_owned()).join(rest)
}
