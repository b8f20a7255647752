//! Builds a Python or TypeScript project into a plugin's folder: its sources, its manifest and its pinned dependencies.

use std::fs;
use std::path::Path;

use toolbay::Isolation;
use toolbay_root::lockfile::{LockedServer, Script};

use crate::error::{Error, Result, io};
use crate::project::Project;
use crate::servers::{self, Wanted};
use crate::{Store, files};

/// Nobody needs these to run it, or they are made from the others.
const NO_SOURCES: [&str; 6] = ["node_modules", "__pycache__", "uv.lock", "package-lock.json", "venv", "tests"];

/// Builds one project again and again. It asks the registry only when the dependencies change.
#[derive(Default)]
pub struct ScriptBuilder {
    pinned: Option<(Wanted, LockedServer)>,
}

impl ScriptBuilder {
    /// Makes `to` the plugin's folder, and puts its dependencies in the store.
    pub fn build(&mut self, store: &Store, folder: &Path, to: &Path) -> Result<()> {
        let project =
            Project::read(folder)?.ok_or_else(|| Error::Invalid("the project's manifest is gone".to_owned()))?;
        copy_sources(folder, &to.join(Script::SOURCES))?;
        if !to.join(Script::SOURCES).join(&project.entry).exists() {
            let entry = &project.entry;
            return Err(Error::Invalid(format!(
                "its `entry` is {entry}, which is missing, hidden, or named in .gitignore"
            )));
        }
        let environment = match self.pinned.take() {
            Some((wanted, pinned)) if wanted == project.wanted => pinned,
            _ => servers::resolve_environment(&project.wanted, store.confiner(Isolation::Sandbox))?,
        };
        self.pinned = Some((project.wanted, environment.clone()));
        let script =
            Script { manifest: project.manifest, entry: project.entry, settings: project.settings, environment };
        let json = serde_json::to_vec_pretty(&script).map_err(|error| Error::Invalid(error.to_string()))?;
        files::create(&to.join(Script::FILE), &json, false)?;
        store.fetch_dependencies(to, Isolation::Sandbox)
    }
}

impl Store {
    /// Does nothing unless the plugin in `folder` is a script.
    pub(crate) fn fetch_dependencies(&self, folder: &Path, isolation: Isolation) -> Result<()> {
        let Some(script) = Script::in_folder(folder) else { return Ok(()) };
        self.fetch_server(&script.map_err(Error::Invalid)?.environment, isolation)
    }
}

/// Leaves out hidden files, links, secrets, and what `.gitignore` names.
fn copy_sources(folder: &Path, to: &Path) -> Result<()> {
    let names = toolbay_abi::names::Names::new(folder, &Default::default());
    let is_a_source = |entry: &ignore::DirEntry| {
        let is_left_out =
            NO_SOURCES.iter().any(|name| entry.file_name() == *name && (*name != "tests" || entry.depth() == 1));
        !is_left_out
            && !entry.path().join("pyvenv.cfg").exists()
            && entry.path().extension().is_none_or(|end| end != "toolbay")
    };
    // In a repository, the files above count as they do for git.
    let is_in_a_repository =
        dunce::canonicalize(folder).is_ok_and(|real| real.ancestors().any(|it| it.join(".git").exists()));
    let mut walk = ignore::WalkBuilder::new(folder);
    for entry in walk.parents(is_in_a_repository).require_git(is_in_a_repository).filter_entry(is_a_source).build() {
        let entry = entry.map_err(|error| Error::Invalid(format!("cannot list the project: {error}")))?;
        let (file, kind) = (entry.path(), entry.file_type());
        if kind.is_some_and(|kind| kind.is_dir()) {
            continue;
        }
        let name = file.strip_prefix(folder).unwrap_or(file);
        if !kind.is_some_and(|kind| kind.is_file()) || names.refusal_to_read(file).is_some() {
            let name = name.display();
            return Err(Error::Invalid(format!(
                "{name} is a link or may hold secrets; move it, or name it in .gitignore"
            )));
        }
        files::create(&to.join(name), &fs::read(file).map_err(io("read", file))?, false)?;
    }
    Ok(())
}
