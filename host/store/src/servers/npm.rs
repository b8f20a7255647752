//! A server from npm. Each of its pins is one entry of npm's own lock file, as `[PLACE, ENTRY]` in JSON.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value, json};
use toolbay_root::lockfile::ServerStart;
use toolbay_root::read_text;

use super::fetcher::{Fetcher, ask, choose_program, real};
use super::{Confiner, Package};
use crate::error::{Error, Result};

/// npm would wait a minute before its last try. With the last flag, the lock file names no registry, so a teammate's mirror serves as well.
const FLAGS: [&str; 5] = [
    "--fetch-retry-maxtimeout=10000",
    "--no-audit",
    "--no-fund",
    "--no-update-notifier",
    "--omit-lockfile-registry-resolved",
];

const SETTINGS: &str = ".npmrc";

/// Where the user's own npm downloads from.
pub(crate) struct Registries {
    pub(crate) usual: String,
    /// By keys such as `@team:registry`. Without them, a stranger's package of the same name would be installed.
    pub(crate) of_scopes: BTreeMap<String, String>,
}

impl Registries {
    pub(crate) fn ask() -> Result<Self> {
        // `--json` would leave out a URL that holds a secret. This masks the secret, so that its use fails.
        let listed = ask("npm", &["config", "list", "--long", "--json=false"], "")?;
        let settings = listed.lines().filter_map(|line| line.split_once(" = "));
        let mut texts: BTreeMap<String, String> =
            settings.filter_map(|(key, value)| Some((key.to_owned(), serde_json::from_str(value).ok()?))).collect();
        let usual = texts.remove("registry");
        let usual =
            usual.ok_or_else(|| Error::Source("`npm` does not say which registry it uses; update it".to_owned()))?;
        texts.retain(|key, _| key.starts_with('@') && key.ends_with(":registry"));
        Ok(Self { usual, of_scopes: texts })
    }

    pub(super) fn urls(&self) -> Vec<String> {
        [&self.usual].into_iter().chain(self.of_scopes.values()).cloned().collect()
    }
}

pub(super) fn fetcher<'a>(folder: &Path, confiner: Confiner<'a>) -> Result<Fetcher<'a>> {
    let registries = Registries::ask()?;
    let interpreter = real(ask("node", &["-p", "process.execPath"], "")?.as_ref())?;
    let variables = vec![("npm_config_registry", registries.usual.clone())];
    let fetcher = Fetcher { folder: real(folder)?, interpreter, variables, registry: registries.urls(), confiner };
    fetcher
        .write(SETTINGS, &registries.of_scopes.iter().map(|(key, url)| format!("{key}={url}\n")).collect::<String>())?;
    Ok(fetcher)
}

/// Returns its version and its pins.
pub(super) fn resolve(package: &Package, with: &Fetcher<'_>) -> Result<(String, Vec<String>)> {
    with.write("package.json", r#"{"name": "server"}"#)?;
    let wanted = format!("{}{}", package.name, package.versions);
    let words =
        [&["install", "--package-lock-only", "--ignore-scripts", "--save-exact"], &FLAGS[..], &[&wanted]].concat();
    with.run(&format!("find {package}"), "npm", &words)?;
    let lock = read_lock(with)?;
    let version = lock["packages"][place_of(package)]["version"].as_str();
    let version = version
        .ok_or_else(|| Error::Source(format!("npm wrote no lock file for {package}; it needs npm 7 or later")))?;
    Ok((version.to_owned(), pins_in(&lock)))
}

/// It keeps the versions of `lock`, unless that is empty.
pub(super) fn pin(dependencies: &Map<String, Value>, lock: &str, with: &Fetcher<'_>) -> Result<Vec<String>> {
    with.write("package.json", &json!({"name": "server", "dependencies": dependencies}).to_string())?;
    if !lock.is_empty() {
        with.write("package-lock.json", lock)?;
    }
    let words = [&["install", "--package-lock-only", "--ignore-scripts"], &FLAGS[..]].concat();
    with.run("find its dependencies", "npm", &words)?;
    Ok(pins_in(&read_lock(with)?))
}

fn read_lock(with: &Fetcher<'_>) -> Result<Value> {
    Ok(serde_json::from_str(&read_text(&with.folder.join("package-lock.json"))?).unwrap_or_default())
}

fn pins_in(lock: &Value) -> Vec<String> {
    lock["packages"].as_object().into_iter().flatten().map(|entry| json!(entry).to_string()).collect()
}

/// With no `package`, its program is the interpreter.
pub(super) fn install(package: Option<&Package>, pins: &[String], with: &Fetcher<'_>) -> Result<ServerStart> {
    let what = package.map_or("its dependencies".to_owned(), Package::to_string);
    let packages: Map<String, Value> = pins
        .iter()
        .map(|pin| serde_json::from_str::<(String, Value)>(pin))
        .collect::<Result<_, _>>()
        .map_err(|error| Error::Invalid(format!("a pin of {what} is damaged: {error}")))?;
    let entry = |place: &str| packages.get(place).cloned().unwrap_or_default();
    let modules = with.folder.join("node_modules");
    let mut start = ServerStart {
        program: with.interpreter.display().to_string(),
        args: Vec::new(),
        env: BTreeMap::from([("PATH".to_owned(), with.path_with(&modules.join(".bin")))]),
        read: with.needed_to_run(),
    };
    if let Some(package) = package {
        let programs =
            entry(&place_of(package))["bin"].as_object().map(|bins| bins.keys().cloned().collect::<Vec<_>>());
        let program = choose_program(package, &programs.unwrap_or_default())? + if cfg!(windows) { ".cmd" } else { "" };
        start.program = modules.join(".bin").join(program).display().to_string();
    } else {
        with.write("imports.mjs", include_str!("imports.mjs"))?;
        let typescript = packages.contains_key("node_modules/tsx").then(|| modules.join("tsx/dist/loader.mjs"));
        for file in typescript.into_iter().chain([with.folder.join("imports.mjs")]) {
            start.args.extend(url::Url::from_file_path(file).map(|url| format!("--import={url}")));
        }
        start.env.insert("NODE_PATH".to_owned(), modules.display().to_string());
    }
    with.write("package.json", &entry("").to_string())?;
    with.write(
        "package-lock.json",
        &json!({"lockfileVersion": 3, "requires": true, "packages": packages}).to_string(),
    )?;
    with.run(&format!("install {what}"), "npm", &[&["ci"], &FLAGS[..]].concat())?;
    // A registry's URL may hold a secret, and the server can read this folder.
    let _ = std::fs::remove_file(with.folder.join(SETTINGS));
    Ok(start)
}

fn place_of(package: &Package) -> String {
    format!("node_modules/{}", package.name)
}
