//! A plugin that is fetched and has not run, and the description of it that a person sees.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use toolbay::{Isolation, Permissions, Root};
use toolbay_abi::Manifest;
use toolbay_abi::host::Grant;
use toolbay_root::lockfile::{Locked, Texts};
use toolbay_root::trust::PluginRights;

use crate::error::{Error, Result};
use crate::plugin_folder::{self, Library};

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
    /// The hash of the package or the library file.
    pub sha256: Option<String>,
    /// The minisign public key whose signature it bears.
    pub signer: Option<String>,
    /// What it has builds for.
    pub platforms: Vec<String>,
    /// The C library that each build for Linux needs, where that is known.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub needs: BTreeMap<String, String>,
    /// What it may reach in the sandbox.
    pub permissions: Permissions,
    /// Where it runs.
    pub isolation: Isolation,
    /// An `allow` in the settings replaces `permissions`.
    pub has_own_grants: bool,
    /// `permissions`, with the settings applied.
    #[serde(skip)]
    real_grants: Vec<Grant>,
    /// Continues "trusted, as".
    #[serde(skip)]
    why_trusted: Option<String>,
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
            needs: BTreeMap::new(),
            permissions: locked.allow.clone(),
            isolation,
            has_own_grants: false,
            real_grants: locked.allow.grants(),
            why_trusted: None,
        }
    }

    /// Applies the plugin's tables: their `isolation` and grants, and the values of `{config.KEY}`.
    pub(crate) fn with_settings(self, root: &Root, texts: &Texts) -> Self {
        let PluginRights { isolation, grants, has_own_grants } =
            toolbay_root::trust::rights_of_plugin(root, texts, &self.name, &self.permissions, self.isolation);
        Self { isolation, real_grants: grants, has_own_grants, ..self }
    }

    pub(crate) fn with_version(&self, version: &str) -> Self {
        Self { version: version.to_owned(), ..self.clone() }
    }

    pub(crate) fn trusted_as(self, why_trusted: Option<String>) -> Self {
        Self { why_trusted, ..self }
    }

    pub(crate) fn grants_added_since(&self, old: &Self) -> Vec<Grant> {
        self.permissions.missing_from(&old.permissions)
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = format!("{} {}  {}", one_line(&self.name), one_line(&self.version), one_line(&self.description));
        writeln!(f, "{}", title.trim_end())?;
        writeln!(f, "  from     {}", one_line(&self.source))?;
        if let Some(hash) = &self.sha256 {
            writeln!(f, "  sha256   {}", one_line(hash))?;
        }
        // A server has neither a signer nor builds.
        if !self.platforms.is_empty() || self.source.starts_with("toolbay:") {
            writeln!(f, "  signer   {}", one_line(self.signer.as_deref().unwrap_or("none")))?;
        }
        if let Some(why) = &self.why_trusted {
            writeln!(f, "           trusted, as {}", one_line(why))?;
        }
        let builds = self.platforms.iter().map(|platform| match self.needs.get(platform) {
            Some(needed) => format!("{platform} ({needed})"),
            None => platform.clone(),
        });
        if !self.platforms.is_empty() {
            writeln!(f, "  builds   {}", one_line(&builds.collect::<Vec<_>>().join(", ")))?;
        }

        if self.isolation != Isolation::Sandbox {
            return write!(f, "  may      do all that you can: its isolation is \"{}\"", self.isolation);
        }
        if self.has_own_grants {
            writeln!(f, "  grants   `allow` in your settings replaces what it asks for")?;
        }
        let grants: Vec<String> = self.real_grants.iter().map(ToString::to_string).collect();
        if grants.is_empty() {
            return write!(f, "  may      touch nothing: it is sandboxed, and asks for no permission");
        }
        write!(f, "  may      {}\n           and nothing else: it is sandboxed", grants.join("\n           "))?;
        // A long list could scroll a dangerous permission off the screen.
        if grants.concat().len() > 600 {
            write!(f, "\n  caution  these are {} permissions; read them from the first", grants.len())?;
        }
        Ok(())
    }
}

/// Makes one short line of a plugin author's text, so that it cannot fake another line or push one off the screen.
pub(crate) fn one_line(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    let words: Vec<_> = text.split_whitespace().collect();
    words.join(" ").chars().take(200).collect()
}

/// A plugin that is fetched and not yet installed.
pub(crate) struct Candidate {
    pub(crate) manifest: Manifest,
    /// Its entry for the lock file.
    pub(crate) locked: Locked,
    /// This platform's files, if it has a build for it.
    pub(crate) folder: PathBuf,
    /// It was downloaded by a name whose content can change, so it needs a trusted signer or a pinned hash.
    pub(crate) needs_verification: bool,
    /// The signed index that lists its hash.
    pub(crate) listed_in: Option<String>,
    /// As its package states it.
    pub(crate) needs: BTreeMap<String, String>,
}

/// `grants`, and for each that follows a setting `from`, the same for `to`.
pub(crate) fn with_other_keys<'a>(
    grants: &Permissions,
    keys: impl Iterator<Item = (&'a String, &'a String)>,
) -> Permissions {
    let mut all = grants.clone();
    for (from, to) in keys {
        let mut text = serde_json::json!(grants).to_string();
        for end in ["}", ":"] {
            text = text.replace(&format!("{{config.{from}{end}"), &format!("{{config.{to}{end}"));
        }
        all.add(&serde_json::from_str(&text).unwrap_or_default());
    }
    all
}

impl Candidate {
    pub(crate) fn new(manifest: Manifest, builds: BTreeMap<String, String>, folder: &Path) -> Self {
        // A grant that follows a renamed setting follows its old key too.
        let allow =
            with_other_keys(&manifest.permissions, manifest.renamed_settings.iter().map(|(old, new)| (new, old)));
        let locked = Locked { version: manifest.version.clone(), allow, builds, ..Locked::default() };
        Self {
            manifest,
            locked,
            folder: folder.to_owned(),
            needs_verification: false,
            listed_in: None,
            needs: BTreeMap::new(),
        }
    }

    /// The plugin whose files are in `folder` already.
    pub(crate) fn from_folder(folder: &Path) -> Result<Self> {
        let Library { manifest, platform } = plugin_folder::inspect(folder)?;
        let hash = plugin_folder::hash(folder)?;
        let builds =
            plugin_folder::platforms_of(&platform).into_iter().map(|platform| (platform, hash.clone())).collect();
        Ok(Self::new(manifest, builds, folder))
    }

    pub(crate) fn describe(&self, isolation: Isolation) -> Description {
        let description = Description::new(&self.manifest.name, &self.locked, &self.manifest.description, isolation);
        Description { needs: self.needs.clone(), ..description }
    }

    /// Whether `locked` is this version with the builds of more platforms, as one that comes with Toolbay gathers them.
    pub(crate) fn is_part_of(&self, locked: &Locked) -> bool {
        let own = &self.locked;
        let has_its_builds = own.builds.iter().all(|(platform, build)| locked.builds.get(platform) == Some(build));
        own.source == locked.source && has_its_builds && own.builds.len() < locked.builds.len() && own.signer.is_none()
    }

    /// Fails unless it has a build for this platform, and this system has the C library for that.
    pub(crate) fn check_runs_here(&self) -> Result<()> {
        self.build()?;
        let Some(needed) = plugin_folder::needs(&self.folder)? else { return Ok(()) };
        needed.check().map_err(|cause| Error::Unfit(format!("`{}` cannot run here: {cause}", self.manifest.name)))
    }

    /// The hash of this platform's build.
    pub(crate) fn build(&self) -> Result<&String> {
        let platform = toolbay_root::lockfile::platform();
        self.locked.builds.get(&platform).ok_or_else(|| {
            let name = &self.manifest.name;
            let others = self.locked.builds.keys().cloned().collect::<Vec<_>>().join(", ");
            Error::Unfit(format!("`{name}` has no build for {platform}, only for {others}; ask its author for one"))
        })
    }
}
