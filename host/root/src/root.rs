//! A root, and the files that it has.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use toolbay_abi::names::PRIVATE;
use toolbay_system::{create_new, sha256};

use crate::Error;

/// The folder in the user's data folder that holds the private state of every toolkit.
const STATE: &str = "state";
const LOGINS: &str = "logins";

/// A folder that tools work in, with its settings and plugins in `.toolbay/`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root(PathBuf);

impl Root {
    /// A folder that the user named.
    pub fn at(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let failed = Error::io("open the root folder", path);
        match dunce::canonicalize(path) {
            Ok(real) if real.is_dir() => Ok(Self(real)),
            Ok(_) => Err(failed(ErrorKind::NotADirectory.into())),
            Err(error) => Err(failed(error)),
        }
    }

    /// The nearest folder that holds `.toolbay/`, from the working directory upward, trusted or not.
    pub fn nearest() -> Option<Self> {
        let here = std::env::current_dir().ok()?;
        Self::at(here.ancestors().find(|folder| folder.join(PRIVATE).is_dir())?).ok()
    }

    /// Makes `path` a root with a commented settings file. What exists there is kept.
    pub(crate) fn create(path: &Path) -> Result<Self, Error> {
        let root = Self::with_plugins_folder(path)?;
        write_if_missing(&root.settings(), include_str!("template.toml"))?;
        write_if_missing(&root.private().join(".gitignore"), ".env\n*.jsonl\n")?;
        Ok(root)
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

    /// Its `.env`.
    pub fn variables(&self) -> PathBuf {
        self.private().join(".env")
    }

    /// Its lock file.
    pub fn lock_file(&self) -> PathBuf {
        self.private().join("toolbay.lock")
    }

    /// Its `.toolbay/`.
    pub fn private(&self) -> PathBuf {
        self.0.join(PRIVATE)
    }

    /// Makes that folder if it is missing.
    pub(crate) fn with_plugins_folder(path: &Path) -> Result<Self, Error> {
        let plugins = Self(path.to_owned()).plugins();
        fs::create_dir_all(&plugins).map_err(Error::io("create", &plugins))?;
        Self::at(path)
    }

    /// Its file in a folder of the user's records. With one file a root, two writers never lose each other's record.
    #[doc(hidden)]
    pub fn record_in(&self, folder: &str) -> Result<PathBuf, Error> {
        Ok(data_folder()?.join(folder).join(sha256(self.0.as_os_str().as_encoded_bytes())))
    }
}

/// The folder with the private state of all toolkits of the root at `path`, which need not exist any more.
pub fn state_of_a_root(path: &Path) -> Result<PathBuf, Error> {
    Root(path.to_owned()).record_in(STATE)
}

/// The same for their logins.
pub fn logins_of_a_root(path: &Path) -> Result<PathBuf, Error> {
    Root(path.to_owned()).record_in(LOGINS)
}

/// Has git ignore `.env`, and an `audit` file in `.toolbay/`. Where that cannot be written, nobody commits either.
pub fn keep_out_of_git(root: &Root, audit: Option<&Path>) {
    let audit = audit.map(|file| root.0.join(file));
    let audit = audit.as_ref().and_then(|file| file.strip_prefix(root.private()).ok()?.to_str());
    let audit =
        audit.filter(|name| !name.contains('\n')).map(|name| if name.ends_with(".jsonl") { "*.jsonl" } else { name });
    let file = root.private().join(".gitignore");
    let text = fs::read_to_string(&file).unwrap_or_default();
    let needed = root.variables().exists().then_some(".env").into_iter().chain(audit);
    let missing: Vec<_> = needed.filter(|pattern| !text.lines().any(|line| line == *pattern)).collect();
    // git follows no link here, and one from a repository could lead anywhere.
    if !missing.is_empty() && !file.is_symlink() {
        let start = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        let appending = fs::File::options().create(true).append(true).open(file);
        let _ = appending.and_then(|mut file| writeln!(file, "{start}{}", missing.join("\n")));
    }
}

/// The file that holds the token which `serve --http` makes for a root that names none.
pub fn token_file(root: &Root) -> Result<PathBuf, Error> {
    root.record_in("tokens")
}

impl AsRef<Path> for Root {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

fn write_if_missing(file: &Path, text: &str) -> Result<(), Error> {
    match create_new(file, false) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        created => created.and_then(|mut new| new.write_all(text.as_bytes())).map_err(Error::io("write", file)),
    }
}

/// Where this user's trust and consent records, keys and fallback root are.
pub fn data_folder() -> Result<PathBuf, Error> {
    Ok(dirs::data_local_dir().ok_or(Error::NoDataFolder)?.join("toolbay"))
}
