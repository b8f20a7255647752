//! A plugin whose files are at hand, and of which no code has run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use toolbay::internal::{self, Locked};
use toolbay::{Isolation, Permissions};
use toolbay_abi::Manifest;

use crate::error::{Error, Result, io};

/// What is known of a plugin without running it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// Its own line about itself.
    pub description: String,
    /// Where it comes from.
    pub source: String,
    /// Of the package or the library file.
    pub sha256: Option<String>,
    /// The minisign public key whose signature it bears.
    pub signer: Option<String>,
    /// What it has builds for.
    pub platforms: Vec<String>,
    /// What it may reach in the sandbox.
    pub permissions: Permissions,
    /// Where it runs.
    pub isolation: Isolation,
    /// An `allow` in the settings replaces `permissions`.
    pub has_own_grants: bool,
}

impl Description {
    pub(crate) fn new(name: &str, locked: &Locked, about: &str, isolation: Isolation) -> Self {
        Self {
            name: name.to_owned(),
            version: locked.version.clone(),
            description: about.to_owned(),
            source: locked.source.clone(),
            sha256: locked.sha256.clone(),
            signer: locked.signer.clone(),
            platforms: locked.builds.keys().cloned().collect(),
            permissions: locked.allow.clone(),
            isolation,
            has_own_grants: false,
        }
    }

    /// Each permission, in words.
    fn grants(&self) -> Vec<String> {
        let Permissions { read, write, env, net, run, sockets, .. } = &self.permissions;
        let lists =
            [("read", read), ("read and write", write), ("see the variable", env), ("send HTTP requests to", net)];
        let name = |entry: &String| match entry.strip_prefix("{config.").and_then(|key| key.strip_suffix('}')) {
            Some(key) => format!("what you set as {key:?}"),
            None if entry == "." => "all in the root but .toolbay/".to_owned(),
            None => format!("{entry:?}"),
        };
        let flags = [
            (run, "start programs, which stay in its sandbox"),
            (sockets, "connect to any address, on this machine too"),
        ];
        let listed = lists
            .into_iter()
            .flat_map(|(verb, entries)| entries.iter().map(move |entry| format!("{verb} {}", name(entry))));
        listed.chain(flags.into_iter().filter(|(is_on, _)| **is_on).map(|(_, words)| words.to_owned())).collect()
    }

    pub(crate) fn grown_since(&self, old: &Self) -> Vec<String> {
        let had = old.grants();
        self.grants().into_iter().filter(|grant| !had.contains(grant)).collect()
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A stranger wrote these, and must not be able to fake a line, or push one off the screen.
        let line = |text: &str| {
            text.replace(char::is_control, " ")
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .chars()
                .take(200)
                .collect::<String>()
        };
        writeln!(
            f,
            "{}",
            format!("{} {}  {}", line(&self.name), line(&self.version), line(&self.description)).trim_end()
        )?;
        writeln!(f, "  from     {}", line(&self.source))?;
        self.sha256.iter().try_for_each(|hash| writeln!(f, "  sha256   {}", line(hash)))?;
        writeln!(f, "  signer   {}", line(self.signer.as_deref().unwrap_or("none")))?;
        writeln!(f, "  builds   {}", line(&self.platforms.join(", ")))?;
        match (self.isolation, self.grants()) {
            (Isolation::Sandbox, _) if self.has_own_grants => {
                write!(f, "  may      reach what `allow` in your settings grants it: it is sandboxed")
            }
            (Isolation::Sandbox, grants) if grants.is_empty() => {
                write!(f, "  may      touch nothing: it is sandboxed, and asks for no permission")
            }
            (Isolation::Sandbox, grants) => {
                write!(f, "  may      {}\n           and nothing else: it is sandboxed", grants.join("\n           "))?;
                // So many could push a wide one off the screen.
                let is_long = grants.concat().len() > 600;
                if is_long {
                    write!(f, "\n  caution  these are {} permissions; read them from the first", grants.len())
                } else {
                    Ok(())
                }
            }
            (mode, _) => write!(f, "  may      do all that you can: its isolation is \"{mode}\""),
        }
    }
}

pub(crate) struct Candidate {
    pub(crate) manifest: Manifest,
    /// Its entry for the lock file.
    pub(crate) locked: Locked,
    /// This platform's files, if it has a build for it.
    pub(crate) folder: PathBuf,
    /// It was downloaded, by a name that does not fix its content.
    pub(crate) needs_proof: bool,
}

impl Candidate {
    pub(crate) fn new(manifest: Manifest, builds: BTreeMap<String, String>, folder: &Path) -> Self {
        let locked = Locked {
            version: manifest.version.clone(),
            allow: manifest.permissions.clone(),
            builds,
            ..Locked::default()
        };
        Self { manifest, locked, folder: folder.to_owned(), needs_proof: false }
    }

    /// Of the files that are in `folder` already.
    pub(crate) fn of_folder(folder: &Path) -> Result<Self> {
        let (manifest, platform) = inspect_folder(folder)?;
        Ok(Self::new(manifest, [(platform, internal::hash_folder(folder).map_err(Error::Invalid)?)].into(), folder))
    }

    pub(crate) fn describe(&self, isolation: Isolation) -> Description {
        Description::new(&self.manifest.name, &self.locked, &self.manifest.description, isolation)
    }

    /// The hash of this platform's build.
    pub(crate) fn build(&self) -> Result<&String> {
        let (here, builds) = (internal::platform(), &self.locked.builds);
        let others = || builds.keys().cloned().collect::<Vec<_>>().join(", ");
        builds.get(&here).ok_or_else(|| {
            Error::Unfit(format!(
                "`{}` has no build for {here}, only for {}; ask its author for one",
                self.manifest.name,
                others()
            ))
        })
    }
}

/// The manifest and the platform of the one plugin in a folder.
pub(crate) fn inspect_folder(folder: &Path) -> Result<(Manifest, String)> {
    let is_library = |name: &PathBuf| {
        name.iter().count() == 1
            && name.extension().is_some_and(|end| ["so", "dll", "dylib"].iter().any(|known| end == *known))
    };
    let (mut plugins, mut cause) = (Vec::new(), "it holds no library".to_owned());
    for (name, _) in
        internal::list_folder(folder).map_err(Error::Invalid)?.into_iter().filter(|(name, _)| is_library(name))
    {
        let file = folder.join(name);
        match internal::inspect(&fs::read(&file).map_err(io("read", &file))?) {
            Ok(plugin) => plugins.push(plugin),
            Err(why) => cause = why,
        }
    }
    match plugins.pop() {
        Some(_) if !plugins.is_empty() => {
            Err(Error::Invalid("the folder holds several plugins; name one library".to_owned()))
        }
        only => only.ok_or_else(|| Error::Invalid(format!("that is no plugin: {cause}"))),
    }
}

/// Copies a library, or a plugin's folder, into the empty folder `to`.
pub(crate) fn copy_plugin(from: &Path, to: &Path) -> Result<()> {
    let read = |file: &Path| fs::read(file).map_err(io("read", file));
    if !from.is_dir() {
        return place_library(&read(from)?, to);
    }
    let files = internal::list_folder(from).map_err(Error::Invalid)?;
    files
        .into_iter()
        .try_for_each(|(name, executable)| write_file(&to.join(&name), &read(&from.join(&name))?, executable))
}

/// Named for its plugin, so that its hash does not depend on what the download was called.
pub(crate) fn place_library(bytes: &[u8], folder: &Path) -> Result<()> {
    let (manifest, platform) = internal::inspect(bytes)
        .map_err(|why| Error::Invalid(format!("that is neither a package nor a plugin: {why}")))?;
    let extension = if platform.ends_with("windows") {
        "dll"
    } else if platform.ends_with("macos") {
        "dylib"
    } else {
        "so"
    };
    write_file(&folder.join(format!("{}.{extension}", manifest.name)), bytes, false)
}

/// A relative path as every system reads it, for a package or the lock file.
pub(crate) fn with_slashes(path: &Path) -> OsString {
    path.iter().collect::<Vec<_>>().join(OsStr::new("/"))
}

/// Creates a file with its folders, and waits until it is on disk.
#[cfg_attr(not(unix), allow(unused_variables, reason = "only Unix has such a bit"))]
pub(crate) fn write_file(path: &Path, bytes: &[u8], executable: bool) -> Result<()> {
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if executable { 0o755 } else { 0o644 });
    let created =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| options.write(true).create_new(true).open(path));
    created
        .and_then(|mut file| std::io::Write::write_all(&mut file, bytes).and_then(|()| file.sync_all()))
        .map_err(io("write", path))
}
