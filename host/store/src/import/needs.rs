//! What a command needs of the sandbox, as far as its words tell. It only looks at files, and runs none of them.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use toolbay_root::read_text;
use toolbay_root::settings::expand;
use toolbay_system::expand_home;
use url::Url;

use super::Mount;
use super::values::literal;
use crate::plugin_folder::with_slashes;

/// A sandbox that may run programs has these already.
const SYSTEM: [&str; 10] = [
    "/bin",
    "/sbin",
    "/lib",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/etc/ssl/certs",
];
const SCRIPTS: [&str; 8] = ["py", "js", "mjs", "cjs", "ts", "jar", "rb", "sh"];
/// A server writes such a file, and its journal or its draft beside it.
const DATA: [&str; 5] = ["db", "sqlite", "sqlite3", "duckdb", "jsonl"];
const MOST_LINKS: usize = 16;

/// What has been found so far.
pub(super) struct Needs<'a> {
    pub(super) root: &'a Path,
    /// The text of `.env`.
    variables: &'a str,
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    net: Vec<String>,
    /// The folders of the programs that it finds by `PATH`.
    path: Vec<PathBuf>,
    programs_seen: usize,
    /// The folders that it names, and that no guess may grant.
    too_wide: Vec<PathBuf>,
}

impl<'a> Needs<'a> {
    pub(super) fn new(root: &'a Path, variables: &'a str) -> Self {
        Self {
            root,
            variables,
            read: Vec::new(),
            write: Vec::new(),
            net: Vec::new(),
            path: Vec::new(),
            programs_seen: 0,
            too_wide: Vec::new(),
        }
    }

    pub(super) fn value(&self, text: &str) -> String {
        expand(self.variables, text).unwrap_or_default()
    }

    /// Returns whether it is a relative path.
    pub(super) fn add_value(&mut self, value: &str, folder: &Path, is_written: bool) -> bool {
        self.add_url(value);
        // A word such as `run` is no path, even if a folder has that name.
        if !value.contains(['/', '\\', '.', '~']) || value.starts_with(['-', '@']) || value.contains("://") {
            return false;
        }
        let typed = expand_home(value.into());
        let path = folder.join(&typed);
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let parent = path.parent().unwrap_or(folder);
        if let Some(wide) = dunce::canonicalize(&path).ok().filter(|real| is_too_wide(real)) {
            self.too_wide.push(wide);
        } else if path.is_dir() {
            self.write.extend(dunce::canonicalize(&path));
        } else if (is_written || DATA.contains(&ending.as_str())) && parent.is_dir() {
            self.write.extend(dunce::canonicalize(if is_too_wide(parent) { &path } else { parent }));
        } else if !path.is_file() {
            return false;
        } else if SCRIPTS.contains(&ending.as_str()) {
            self.add_script(&path);
        } else {
            self.add_read(&path);
        }
        typed.is_relative()
    }

    pub(super) fn add_url(&mut self, text: &str) {
        let Ok(url) = Url::parse(text) else { return };
        let port = url.port_or_known_default().or(match url.scheme() {
            "postgres" | "postgresql" => Some(5432),
            "mysql" | "mariadb" => Some(3306),
            "redis" | "rediss" => Some(6379),
            "mongodb" => Some(27017),
            _ => None,
        });
        let Some((host, port)) = url.host_str().zip(port) else { return };
        let entry = format!("{}{host}:{port}", if url.scheme().starts_with("http") { "" } else { "tcp://" });
        if !self.net.contains(&entry) {
            self.net.push(entry);
        }
    }

    pub(super) fn add_read(&mut self, path: &Path) {
        self.read.extend(dunce::canonicalize(path));
    }

    /// A script needs the project that it is a part of.
    fn add_script(&mut self, script: &Path) {
        let Ok(script) = dunce::canonicalize(script) else { return };
        let folders = || script.ancestors().skip(1).take_while(|folder| !is_too_wide(folder));
        let is_project =
            |folder: &&Path| ["package.json", "pyproject.toml"].iter().any(|file| folder.join(file).is_file());
        let packages = folders().filter(|folder| folder.ends_with("node_modules")).last();
        self.read.push(packages.or_else(|| folders().find(is_project)).or(folders().next()).unwrap_or(&script).into());
    }

    /// A program needs where it is installed, and so does each link on the way to it, and its interpreter.
    pub(super) fn add_program(&mut self, program: &Path) {
        self.programs_seen += 1;
        let Some(folder) = program.parent().and_then(|folder| dunce::canonicalize(folder).ok()) else { return };
        if self.programs_seen > MOST_LINKS {
            return;
        }
        let is_in_prefix = ["bin", "sbin", "shims", "Scripts"].iter().any(|name| folder.ends_with(name));
        let prefix = folder.parent().filter(|prefix| is_in_prefix && !is_too_wide(prefix));
        if let Some(prefix) = prefix {
            self.add_read(prefix);
            if let Some(base) = base_of_environment(prefix) {
                self.add_program(&base);
            }
        }
        if let Ok(target) = fs::read_link(program) {
            return self.add_program(&folder.join(target));
        }
        let interpreter = interpreter_of(program);
        let is_of_a_package = folder.iter().any(|part| part == "node_modules");
        if interpreter.is_some() && (is_of_a_package || !is_in_prefix) {
            self.add_script(program);
        }
        self.add_read(program);
        match interpreter.as_deref() {
            Some([env, rest @ ..]) if env.ends_with("/env") => {
                if let Some(Ok(found)) = rest.iter().find(|word| !word.starts_with('-')).map(which::which) {
                    self.path.extend(found.parent().map(Path::to_owned));
                    self.add_program(&found);
                }
            }
            Some([interpreter, ..]) => self.add_program(interpreter.as_ref()),
            _ => {}
        }
    }

    pub(super) fn finish(mut self, mount: &mut Mount) {
        // The plugin's own `PATH` has the program's folder and the system's.
        let beside = mount.config.command.first().and_then(|program| Path::new(program).parent()).map(Path::to_owned);
        if self.path.iter().any(|folder| Some(folder) != beside.as_ref() && !is_system(folder)) {
            let usual = ["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from);
            if let Ok(path) = std::env::join_paths(self.path.iter().chain(&beside).chain(&usual)) {
                mount.config.env.entry("PATH".to_owned()).or_insert(literal(&path.to_string_lossy()));
            }
        }
        for wide in &self.too_wide {
            mount.notes.push(format!("it names {}, which holds far more than one server needs, and is not granted; add the folders that it should have to its `also_allow`", wide.display()));
        }
        self.read.retain(|path| !is_system(path) && !self.write.iter().any(|written| path.starts_with(written)));
        mount.grants.read = self.entries(&self.read);
        mount.grants.write = self.entries(&self.write);
        mount.grants.net = self.net;
    }

    /// The widest of `paths`, as the settings have them.
    fn entries(&self, paths: &[PathBuf]) -> Vec<String> {
        let mut paths = paths.to_vec();
        paths.sort();
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        let home = dirs::home_dir().filter(|home| home.parent().is_some());
        let entry = |path: &PathBuf| match home.as_ref().and_then(|home| path.strip_prefix(home).ok()) {
            Some(rest) if !path.starts_with(self.root) => literal(&format!("~/{}", with_slashes(rest).display())),
            _ => self.path_text(path),
        };
        paths.iter().map(entry).collect()
    }

    /// From the root if it is inside, so that the settings hold in another clone.
    pub(super) fn path_text(&self, path: &Path) -> String {
        literal(&match path.strip_prefix(self.root) {
            Ok(inside) if inside.components().next().is_none() => ".".into(),
            Ok(inside) => with_slashes(inside).to_string_lossy().into_owned(),
            Err(_) => path.to_string_lossy().into_owned(),
        })
    }
}

fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|system| path.starts_with(system))
}

/// Whether a folder holds far more than any one program, and often credentials.
pub(super) fn is_too_wide(folder: &Path) -> bool {
    let home = dirs::home_dir().unwrap_or_default();
    let is_users = home.starts_with(folder)
        || [".local", ".local/share", ".local/state", ".cache", ".cargo", ".config", ".ssh"]
            .iter()
            .any(|it| folder == home.join(it));
    is_users
        || folder.parent().is_none()
        || ["/usr", "/usr/local", "/opt", "/tmp", "/etc", "/var", "/srv", "/mnt"]
            .iter()
            .any(|it| folder == Path::new(it))
}

/// The words after the `#!` of a script.
fn interpreter_of(program: &Path) -> Option<Vec<String>> {
    let mut line = String::new();
    BufReader::new(File::open(program).ok()?.take(512)).read_line(&mut line).ok()?;
    Some(line.strip_prefix("#!")?.split_whitespace().map(str::to_owned).collect())
}

/// The interpreter that the virtual environment `prefix` was made from.
fn base_of_environment(prefix: &Path) -> Option<PathBuf> {
    let settings = read_text(&prefix.join("pyvenv.cfg")).ok()?;
    let (_, home) = settings.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == "home")?;
    Some(Path::new(home.trim()).join("python3"))
}
