//! What goes with a plugin's library: the libraries beside it that it links to, and the project's `bundle/`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use toolbay_root::lockfile::Script;
use toolbay_root::plugin::{list_folder, needed_by};

use crate::terminal::printable;

const FOLDER: &str = "bundle";

pub struct Bundle {
    pub library: PathBuf,
    /// Where each of the others is, by its path in the plugin's folder.
    others: BTreeMap<PathBuf, PathBuf>,
}

impl Bundle {
    pub fn of(project: &Path, library: PathBuf) -> Result<Self> {
        let mut bundle = Self::of_library(library)?;
        let folder = project.join(FOLDER);
        if folder.is_dir() {
            for (name, _) in list_folder(&folder).map_err(|error| anyhow!("in {FOLDER}/, {error}"))? {
                bundle.others.entry(name.clone()).or_insert(folder.join(name));
            }
            warn_of_hidden_files(&folder);
        }
        Ok(bundle)
    }

    /// For a library that is named by itself.
    pub fn of_library(library: PathBuf) -> Result<Self> {
        let mut others = BTreeMap::new();
        let mut unread = vec![library.clone()];
        while let Some(file) = unread.pop() {
            for needed in needed_by(&fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?) {
                let Some(name) = Path::new(&needed).file_name() else { continue };
                let beside = library.with_file_name(name);
                if beside != library && beside.is_file() && others.insert(name.into(), beside.clone()).is_none() {
                    unread.push(beside);
                }
            }
        }
        Ok(Self { library, others })
    }

    /// For the folder that a project in Python or TypeScript was built into.
    pub fn of_script(folder: &Path) -> Result<Self> {
        let files = list_folder(folder).map_err(|error| anyhow!("{error}"))?.into_iter().map(|(name, _)| name);
        let others =
            files.filter(|name| name.starts_with(Script::SOURCES)).map(|name| (name.clone(), folder.join(name)));
        Ok(Self { library: folder.join(Script::FILE), others: others.collect() })
    }

    /// What a host would read to learn its manifest.
    pub fn plugin(&self) -> &Path {
        match self.library.parent() {
            Some(folder) if self.library.ends_with(Script::FILE) => folder,
            _ => &self.library,
        }
    }

    pub fn is_one_file(&self) -> bool {
        self.others.is_empty()
    }

    /// The plugin as a host would get it: the library, or `folder` with a copy of all its files.
    pub fn gathered_in(self, folder: &Path) -> Result<PathBuf> {
        if self.is_one_file() {
            return Ok(self.library);
        }
        self.copy_to(folder)?;
        Ok(folder.to_owned())
    }

    /// Makes `folder` the plugin's folder.
    pub fn copy_to(&self, folder: &Path) -> Result<()> {
        let own = (Path::new(self.library.file_name().unwrap_or_default()), &self.library);
        for (name, file) in self.others.iter().map(|(name, file)| (name.as_path(), file)).chain([own]) {
            let copy = folder.join(name);
            fs::create_dir_all(copy.parent().unwrap_or(folder))
                .and_then(|()| fs::copy(file, &copy))
                .with_context(|| format!("cannot copy {} to {}", file.display(), folder.display()))?;
        }
        Ok(())
    }
}

/// A name that starts with a dot is no part of a plugin, wherever it is in the plugin's folder.
pub fn warn_of_hidden_files(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            let path = printable(&entry.path().display().to_string()).to_string();
            eprintln!("warning: {path} is left out, as its name starts with a dot; rename it if the plugin needs it");
        } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            warn_of_hidden_files(&entry.path());
        }
    }
}
