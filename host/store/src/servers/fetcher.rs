//! Runs a package manager, whose install scripts are strangers' code.

use std::net::ToSocketAddrs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use toolbay::internal::confined_command;
use toolbay_sandbox::{Grants, Places, Policy, installation_of, toolchains_on_path};
use url::Url;

use super::Confiner;
use crate::error::{Error, Result, io};

/// What npm and uv show in place of a secret in a registry's URL.
pub(crate) const MASK: &str = "***";
/// Of a program's error output.
const LINES_SHOWN: usize = 12;

pub(super) struct Fetcher<'a> {
    /// The only folder that it can write in.
    pub(super) folder: PathBuf,
    /// The real path of `node` or `python`.
    pub(super) interpreter: PathBuf,
    pub(super) variables: Vec<(&'static str, String)>,
    /// The URLs of the registry, and of where that keeps its files.
    pub(super) registry: Vec<String>,
    pub(super) confiner: Confiner<'a>,
}

impl Fetcher<'_> {
    /// The sandbox makes this in the folder, and it holds only caches.
    pub(super) const HOME: &'static str = "home";

    /// Returns what it prints. `purpose` continues "cannot".
    pub(super) fn run(&self, purpose: &str, program: &str, arguments: &[&str]) -> Result<String> {
        let program = find(program)?;
        let mut command = match self.confiner {
            Some(worker) => {
                let mut command = confined_command(worker, &self.policy()?).map_err(io("start", worker))?;
                command.arg(&program);
                command
            }
            None => {
                let mut command = Command::new(&program);
                command.stdin(Stdio::null());
                command
            }
        };
        command.args(arguments).envs(self.variables.iter().cloned()).current_dir(&self.folder);
        let output = command.output().map_err(io("run", &program))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let is_telling = |line: &&str| {
            !line.trim().is_empty()
                && !line.contains("complete log")
                && !line.starts_with("The sandbox refused to read")
        };
        let lines: Vec<&str> = said.lines().filter(is_telling).collect();
        let mut shown = lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n  ");
        if self.registry.iter().any(|url| url.contains(MASK)) {
            shown += "\nThe URL of a registry of yours holds a secret, which an install does not get. \
                      If the package is there, install it yourself, and import its command.";
        }
        Err(Error::Source(format!("cannot {purpose}:\n  {shown}")))
    }

    pub(super) fn write(&self, name: &str, text: &str) -> Result<()> {
        let file = self.folder.join(name);
        std::fs::write(&file, text).map_err(io("write", &file))
    }

    /// What a server must read to run: its files, and its interpreter's.
    pub(super) fn needed_to_run(&self) -> Vec<String> {
        let home = dirs::home_dir().and_then(|home| dunce::canonicalize(home).ok()).unwrap_or_default();
        let paths = installation_of(&self.interpreter, &home).into_iter().filter(|path| !path.starts_with("/usr/bin"));
        paths.chain([self.folder.clone()]).map(|path| path.display().to_string()).collect()
    }

    /// A `PATH` with `programs`, the interpreter's folder and the system's.
    pub(super) fn path_with(&self, programs: &Path) -> String {
        let system = if cfg!(unix) {
            "/usr/local/bin:/usr/bin:/bin".into()
        } else {
            std::env::var_os("PATH").unwrap_or_default()
        };
        let own = [programs, self.interpreter.parent().unwrap_or(programs)].map(Path::to_owned);
        std::env::join_paths(own.into_iter().chain(std::env::split_paths(&system)))
            .unwrap_or_default()
            .display()
            .to_string()
    }

    fn policy(&self) -> Result<Policy> {
        let mut grants = Grants::default();
        grants.allow.run = true;
        grants.allow.env = ["PATH", "LANG", "PYENV_ROOT"].map(str::to_owned).to_vec();
        grants.allow.read = toolchains_on_path(&self.folder);
        grants.allow.read.extend(self.needed_to_run().into_iter().filter(|path| self.folder != Path::new(path)));
        for server in self.registry.iter().filter_map(|url| server_of(url)) {
            // The user has chosen the registry, and it may be on their own network.
            grants.allow.net.extend(server.to_socket_addrs().into_iter().flatten().map(|address| address.to_string()));
            grants.allow.net.push(server);
        }
        let folder = || self.folder.clone();
        let places = Places { root: folder(), code: folder(), state: Some(folder()), ..Places::default() };
        Ok(Policy::new(&grants, &places).map_err(|error| Error::Unfit(error.to_string()))?.0)
    }
}

pub(super) fn server_of(url: &str) -> Option<String> {
    let url = Url::parse(url).ok().filter(|url| url.scheme().starts_with("http"))?;
    Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
}

fn find(program: &str) -> Result<PathBuf> {
    which::which(program)
        .map_err(|_| Error::Source(format!("this needs `{program}`, which is not on your PATH; install it")))
}

/// What the user's own `program` prints, with their settings. It runs in an empty folder, and must run no package's code.
pub(crate) fn ask(program: &str, arguments: &[&str], input: &str) -> Result<String> {
    let empty = crate::files::temp_folder()?;
    let (program, file) = (find(program)?, empty.path().join("input"));
    std::fs::write(&file, input).map_err(io("write", &file))?;
    let mut command = Command::new(&program);
    let output =
        command.args(arguments).current_dir(empty.path()).stdin(Stdio::null()).output().map_err(io("run", &program))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::Source(format!("`{} {}` failed: {}", program.display(), arguments.join(" "), said.trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

pub(super) fn real(path: &Path) -> Result<PathBuf> {
    dunce::canonicalize(path).map_err(io("find", path))
}

/// The program that a user would get: the one that they named, the one with the package's name, or the only one.
pub(super) fn choose_program(package: &super::Package, offered: &[String]) -> Result<String> {
    let wanted = package.program.as_deref().unwrap_or(package.short_name());
    match offered {
        _ if offered.iter().any(|name| name == wanted) => Ok(wanted.to_owned()),
        [only] if package.program.is_none() => Ok(only.clone()),
        [] => Err(Error::Unfit(format!("{package} has no program, so it is no server"))),
        _ => Err(Error::Unfit(format!(
            "{package} has no program `{wanted}`, only {}; to choose one, import a command that names it with --from or --package",
            offered.join(", ")
        ))),
    }
}
