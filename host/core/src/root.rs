//! Which folder is the root, and whether its plugins may run.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::load::hash::sha256;
use crate::{Error, os};

/// The folder in a root that holds its settings and plugins.
pub(crate) const PRIVATE: &str = ".toolbay";

/// A folder that tools work in, with its settings and plugins in `.toolbay/`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root(PathBuf);

impl Root {
    /// A folder that the user named, which is consent to run its plugins.
    pub fn at(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let real = dunce::canonicalize(path)
            .and_then(|real| if real.is_dir() { Ok(real) } else { Err(ErrorKind::NotADirectory.into()) });
        real.map(Self).map_err(Error::io("open the root folder", path))
    }

    /// The root as the `toolbay` command finds it: `TOOLBAY_ROOT`, else the nearest folder upward
    /// that holds `.toolbay/`, which must be trusted, else one in the user's data folder.
    pub fn find() -> Result<Self, Error> {
        if let Some(named) = std::env::var_os("TOOLBAY_ROOT").filter(|named| !named.is_empty()) {
            return Self::at(named);
        }
        let own = data_folder().map(|data| data.join("root"));
        let is_own =
            |root: &Self| own.as_ref().is_ok_and(|own| dunce::canonicalize(own).is_ok_and(|own| own == root.0));
        match Self::nearest() {
            Some(root) if root.is_trusted() || is_own(&root) => Ok(root),
            Some(root) => Err(Error::Untrusted { root: root.0 }),
            None => {
                let own = own?;
                let plugins = Self(own.clone()).plugins();
                fs::create_dir_all(&plugins).map_err(Error::io("create", &plugins))?;
                Self::at(own)
            }
        }
    }

    /// The nearest folder that holds `.toolbay/`, from the working directory upward, trusted or not.
    pub fn nearest() -> Option<Self> {
        let here = std::env::current_dir().ok()?;
        Self::at(here.ancestors().find(|folder| folder.join(PRIVATE).is_dir())?).ok()
    }

    /// Makes `path` a trusted root with a commented settings file. What exists there is kept.
    pub fn init(path: impl AsRef<Path>) -> Result<Self, Error> {
        let plugins = Self(path.as_ref().to_owned()).plugins();
        fs::create_dir_all(&plugins).map_err(Error::io("create", &plugins))?;
        let root = Self::at(path)?;
        for (file, text) in
            [(root.settings(), include_str!("settings/template.toml")), (root.private().join(".gitignore"), ".env\n")]
        {
            match os::create_new(&file, false) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                created => {
                    created.and_then(|mut new| new.write_all(text.as_bytes())).map_err(Error::io("write", &file))?
                }
            }
        }
        root.trust()?;
        Ok(root)
    }

    /// Records, outside the root, that its plugins may run when it is found by looking upward.
    pub fn trust(&self) -> Result<(), Error> {
        let record = self.trust_record()?;
        let written = fs::create_dir_all(data_folder()?.join("trusted"));
        written
            .and_then(|()| fs::write(&record, format!("{}\n", self.0.display())))
            .map_err(Error::io("write", &record))
    }

    /// Whether [`trust`](Self::trust) was recorded.
    pub fn is_trusted(&self) -> bool {
        self.trust_record().is_ok_and(|record| record.is_file())
    }

    /// Every root that the user has trusted.
    pub(crate) fn all_trusted() -> Vec<Self> {
        let records =
            data_folder().ok().and_then(|data| data.join("trusted").read_dir().ok()).into_iter().flatten().flatten();
        records
            .filter_map(|record| Self::at(fs::read_to_string(record.path()).ok()?.strip_suffix('\n')?).ok())
            .collect()
    }

    /// The folder, as an absolute path without links.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Its plugins folder.
    pub fn plugins(&self) -> PathBuf {
        self.private().join("plugins")
    }

    /// Its settings file.
    pub fn settings(&self) -> PathBuf {
        self.private().join("config.toml")
    }

    pub(crate) fn variables(&self) -> PathBuf {
        self.private().join(".env")
    }

    pub(crate) fn private(&self) -> PathBuf {
        self.0.join(PRIVATE)
    }

    /// One file a root, so that two writers never lose each other's record.
    fn trust_record(&self) -> Result<PathBuf, Error> {
        Ok(data_folder()?.join("trusted").join(sha256(self.0.as_os_str().as_encoded_bytes())))
    }
}

impl AsRef<Path> for Root {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

pub(crate) fn data_folder() -> Result<PathBuf, Error> {
    Ok(dirs::data_local_dir().ok_or(Error::NoDataFolder)?.join("toolbay"))
}
