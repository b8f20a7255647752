//! Why a file did not become a plugin. Each text is one line with the cause and the fix, for a status.
//!
//! A system's error is kept as its words, so that a scan can be compared with the one before.

use std::path::PathBuf;

use toolbay_abi::{ABI, ToolDefinition};

use super::c_library::OtherCLibrary;
use crate::plugin::FILES_PER_PLUGIN;

/// Why a plugin cannot be found, copied, read or opened.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum LoadError {
    // Finding its files.
    #[error("cannot list this folder: {0}")]
    ListFolder(String),
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: String },
    #[error("{0}")]
    Script(String),
    #[error("it is run by the plugin `mcp`, which comes with Toolbay and is missing here")]
    NoRunner,
    #[error("{} is a broken link ({cause}); fix or remove it", path.display())]
    BrokenLink { path: PathBuf, cause: String },
    #[error("{} is not a regular file; remove it", .0.display())]
    NotAFile(PathBuf),
    #[error("the folder holds more than {FILES_PER_PLUGIN} files; keep only the plugin and its data there")]
    TooManyFiles,
    #[error("a Python file is not run from a plugins folder; move it out, and run `toolbay import {0}`")]
    Python(String),
    #[error("the folder holds no library; build the plugin first")]
    NoLibrary,
    #[error("the folder holds two plugins, `{0}` and `{1}`; give each its own")]
    TwoPlugins(String, String),
    /// None of a folder's libraries is a plugin. Each has its own reason.
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))]
    NoPlugin(Vec<LoadError>),
    #[error("{library}: {cause}")]
    InLibrary { library: String, cause: Box<LoadError> },

    // An installed one.
    #[error("it has no build for {0}; ask its author for one")]
    NoBuild(String),
    #[error("it is in the lock file, but not installed; run `toolbay install`")]
    NotInstalled,
    #[error("its files no longer match the hash in the lock file; run `toolbay install` to restore them")]
    HashDiffers,
    #[error("the lock file has it under another name than its own, `{0}`; install it again")]
    NameDiffers(String),

    // Copying it.
    #[error("cannot keep private copies in {}: {cause}; set TOOLBAY_CACHE_DIR to a folder of your own", folder.display())]
    UnsafeCache { folder: PathBuf, cause: String },
    #[error("cannot read it: {0}")]
    Hash(String),
    #[error("cannot copy it to {}: {cause}", folder.display())]
    Copy { folder: PathBuf, cause: String },

    // Inspecting it.
    #[error("the file is empty; copy or build it again")]
    Empty,
    #[error("the file is incomplete or damaged; copy or build it again")]
    Incomplete,
    #[error("the file is not a shared library; remove it, or replace it with the built plugin")]
    UnknownFormat,
    #[error("it is a program or an object file, not a shared library; build it as a cdylib, or with -shared")]
    NotShared,
    #[error("it is a macOS universal library; use the build for this CPU")]
    Universal,
    #[error("it is built for {theirs}, and this is {ours}; get a build for {ours}")]
    OtherSystem { theirs: &'static str, ours: &'static str },
    #[error("it is built for another CPU, {0}; get a build for {ours}", ours = std::env::consts::ARCH)]
    OtherCpu(String),
    #[error(transparent)]
    OtherCLibrary(#[from] OtherCLibrary),
    #[error(
        "the library does not export `create_tools`; a Rust plugin needs `export!`, with no `builtin` feature on. \
         A library that a plugin links to belongs in a folder with that plugin"
    )]
    NoFactory,
    #[error("the library has no manifest; add one with TOOLBAY_MANIFEST from toolbay.h")]
    NoManifest,
    #[error("its manifest is invalid: {0}")]
    InvalidManifest(String),
    #[error(
        "it needs ABI version {0}, and this host has version {ABI}; update Toolbay, or get a build for version {ABI}"
    )]
    OtherAbi(u64),
    #[error("its name, {0:?}, is not valid: {rule}", rule = ToolDefinition::NAME_RULE)]
    InvalidName(String),

    // Opening it.
    #[error(
        "this process has loaded as many builds as the system has thread keys for; \
         restart the host, or set isolation = \"process\""
    )]
    TooManyBuilds,
    #[error(
        "it links to {library} but does not bring it, and would run on the copy that `{owner}` brought; \
         put {library} in a folder with the plugin, or set isolation = \"process\""
    )]
    BorrowedLibrary { library: String, owner: String },
    #[error(
        "it brings its own {library}, but {owner} has loaded a different {library} into this process; \
         set isolation = \"process\" for this toolkit"
    )]
    LibraryClash { library: String, owner: String },
    #[error(
        "it links to {0}, which is in its folder but lacks that name as its SONAME; \
         link that library with -Wl,-soname,NAME or run `patchelf --set-soname NAME` on it, with its file's name as NAME, \
         and link the plugin with -L and -l"
    )]
    NoSoname(String),
    #[error("the system cannot load it: {reason}; {fix}")]
    Loader { reason: String, fix: &'static str },
    #[error(
        "its tables are laid out differently from this host's (-vv shows how); rebuild it with an unchanged toolbay-abi"
    )]
    OtherLayout,
}

impl LoadError {
    /// Whether the trouble is a library that does not export `create_tools`.
    pub fn is_missing_factory(&self) -> bool {
        match self {
            Self::NoFactory => true,
            Self::InLibrary { cause, .. } => cause.is_missing_factory(),
            Self::NoPlugin(causes) => causes.iter().any(Self::is_missing_factory),
            _ => false,
        }
    }

    /// For a file that cannot be read.
    pub fn read(path: &std::path::Path, error: &std::io::Error) -> Self {
        Self::Read { path: path.to_owned(), cause: error.to_string() }
    }

    /// Says that it is about one library of a plugin's folder.
    pub fn in_library(self, library: impl std::fmt::Display) -> Self {
        Self::InLibrary { library: library.to_string(), cause: Box::new(self) }
    }
}
