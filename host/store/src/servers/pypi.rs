//! A server from PyPI. Each of its pins is a requirement with its hashes, for every platform.

use std::collections::BTreeMap;
use std::path::Path;

use toolbay_root::lockfile::ServerStart;
use toolbay_root::read_text;

use super::fetcher::{Fetcher, ask, choose_program, real};
use super::{Confiner, Package};
use crate::error::{Error, Result};

const PROGRAMS: &str = if cfg!(windows) { "Scripts" } else { "bin" };
/// Prints the names of a distribution's programs.
const LIST_PROGRAMS: &str = "import importlib.metadata as m, sys\n\
                             print(*[it.name for it in m.distribution(sys.argv[1]).entry_points if it.group == 'console_scripts'])";

const COMPILE: [&str; 6] = ["pip", "compile", "input", "--no-header", "--no-build", "--no-deps"];

/// Where the user's own uv downloads from.
pub(crate) struct Indexes {
    pub(crate) usual: String,
    /// These are searched first. Without them, a stranger's package of the same name would be installed.
    pub(crate) others: Vec<String>,
}

impl Indexes {
    pub(crate) fn ask() -> Result<Self> {
        let said = ask("uv", &[&COMPILE[..], &["--emit-index-url"]].concat(), "")?;
        let usual = said.lines().find_map(|line| line.strip_prefix("--index-url "));
        let usual =
            usual.ok_or_else(|| Error::Source("`uv` does not say which index it uses; update it".to_owned()))?;
        let others = said.lines().filter_map(|line| line.strip_prefix("--extra-index-url "));
        Ok(Self { usual: usual.to_owned(), others: others.map(str::to_owned).collect() })
    }

    /// Their own, and those of some files in them.
    pub(crate) fn urls(&self, package: Option<&Package>) -> Vec<String> {
        let mut urls: Vec<String> = [&self.usual].into_iter().chain(&self.others).cloned().collect();
        // An index may keep its files on another host, which any package with a wheel shows.
        for name in package.map(|package| package.name.as_str()).into_iter().chain(["pip"]) {
            let lock = ask("uv", &[&COMPILE[..], &["--format", "pylock.toml"]].concat(), name).unwrap_or_default();
            urls.extend(lock.split('"').find(|part| part.starts_with("http")).map(str::to_owned));
        }
        urls
    }
}

pub(super) fn fetcher<'a>(package: Option<&Package>, folder: &Path, confiner: Confiner<'a>) -> Result<Fetcher<'a>> {
    let indexes = Indexes::ask()?;
    let found = ask("uv", &["python", "find", "--system"], "")?;
    let interpreter = real(ask(&found, &["-I", "-c", "import sys; print(sys._base_executable)"], "")?.as_ref())?;
    let variables = vec![
        ("UV_DEFAULT_INDEX", indexes.usual.clone()),
        ("UV_INDEX", indexes.others.join(" ")),
        ("UV_PYTHON_DOWNLOADS", "never".to_owned()),
        ("UV_NO_PROGRESS", "1".to_owned()),
    ];
    Ok(Fetcher { folder: real(folder)?, interpreter, variables, registry: indexes.urls(package), confiner })
}

/// Returns its version and its pins.
pub(super) fn resolve(package: &Package, with: &Fetcher<'_>) -> Result<(String, Vec<String>)> {
    let pins = pin(&format!("find {package}"), &[format!("{}{}", package.name, package.versions)], with)?;
    let start = format!("{}==", package.name.to_lowercase().replace(['_', '.'], "-"));
    let version = pins.iter().find_map(|pin| pin.strip_prefix(&start)?.split(' ').next());
    Ok((version.ok_or_else(|| Error::Source(format!("`uv` pinned no version of {package}")))?.to_owned(), pins))
}

pub(super) fn pin(purpose: &str, requirements: &[String], with: &Fetcher<'_>) -> Result<Vec<String>> {
    with.write("wanted.txt", &requirements.join("\n"))?;
    let python = with.interpreter.display().to_string();
    let words = ["pip", "compile", "wanted.txt", "--universal", "--generate-hashes", "--no-header", "--no-annotate"];
    with.run(purpose, "uv", &[&words[..], &["--python", &python, "-o", "pins.txt"]].concat())?;
    read_pins(with)
}

/// The versions that the author has tested with.
pub(super) fn pins_of_lock(project: &str, lock: &str, with: &Fetcher<'_>) -> Result<Vec<String>> {
    with.write("pyproject.toml", project)?;
    with.write("uv.lock", lock)?;
    let python = with.interpreter.display().to_string();
    let words = ["export", "--no-default-groups", "--no-emit-project", "--no-header", "--no-annotate"];
    with.run("read uv.lock", "uv", &[&words[..], &["--python", &python, "-o", "pins.txt"]].concat())?;
    read_pins(with)
}

fn read_pins(with: &Fetcher<'_>) -> Result<Vec<String>> {
    let text = read_text(&with.folder.join("pins.txt"))?.replace("\r\n", "\n").replace("\\\n", " ");
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    Ok(lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect())
}

/// With no `package`, its program is the interpreter.
pub(super) fn install(package: Option<&Package>, pins: &[String], with: &Fetcher<'_>) -> Result<ServerStart> {
    let purpose = format!("install {}", package.map_or("its dependencies".to_owned(), Package::to_string));
    let programs = with.folder.join(".venv").join(PROGRAMS);
    let python = programs.join("python").display().to_string();
    with.write("pins.txt", &pins.join("\n"))?;
    with.run(&purpose, "uv", &["venv", "--no-project", "--python", &with.interpreter.display().to_string(), ".venv"])?;
    let flags = ["--require-hashes", "--no-deps", "--compile-bytecode", "--link-mode=copy"];
    with.run(&purpose, "uv", &[&["pip", "install", "--python", &python, "-r", "pins.txt"], &flags[..]].concat())?;

    let mut program = "python".to_owned();
    if let Some(package) = package {
        let offered = with.run(&purpose, &python, &["-c", LIST_PROGRAMS, &package.name])?;
        program = choose_program(package, &offered.split_whitespace().map(str::to_owned).collect::<Vec<_>>())?;
    }
    let program = programs.join(program + std::env::consts::EXE_SUFFIX).display().to_string();
    // Its modules are compiled where they are, for every root.
    let env = [("PATH", with.path_with(&programs)), ("PYTHONPYCACHEPREFIX", String::new())];
    Ok(ServerStart {
        program,
        args: Vec::new(),
        env: BTreeMap::from(env.map(|(name, value)| (name.to_owned(), value))),
        read: with.needed_to_run(),
    })
}
