//! Finds plugins by name: first among those that come with Toolbay, then in the indexes.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use toolbay::internal;
use toolbay_root::lockfile::{FIRST_PARTY, Locked, Texts};
use toolbay_schema::suggest::nearest;

use super::installed_version;
use crate::candidate::{Candidate, one_line};
use crate::error::{Error, Result};
use crate::index::{self, Address, Listed};
use crate::name::{Name, Origin};
use crate::source::{self, Source};
use crate::{Question, Store, bundled, configure, files, version};

/// The newest version of a plugin that can be installed here.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Available {
    /// The index that has it; `None` if it comes with Toolbay.
    pub index: Option<String>,
    /// The plugin.
    #[serde(flatten)]
    pub listed: Listed,
}

/// A version, and the index that has it.
struct Found {
    listed: Listed,
    index: Option<Address>,
}

impl Store {
    /// What can be installed here, and has each of `words` in its name or its description. Names that match come first.
    #[doc(hidden)]
    pub fn search(&self, words: &[String]) -> Result<Vec<Available>> {
        let bundled = FIRST_PARTY.iter().filter_map(|name| bundled::find(&self.bundled, name));
        let mut all: Vec<_> = bundled.map(|listed| Available { index: None, listed }).collect();
        if all.is_empty() {
            (self.notice)("This program came without Toolbay's own plugins; `toolbay install files` says what to do.");
        }
        for address in self.indexes()? {
            let mut newest: BTreeMap<String, Listed> = BTreeMap::new();
            for listed in
                address.packages(&|why| self.only_tell(why))?.into_iter().filter(|listed| listed.obstacle().is_none())
            {
                if newest.get(&listed.name).is_none_or(|other| rank(other) < rank(&listed)) {
                    newest.insert(listed.name.clone(), listed);
                }
            }
            all.extend(newest.into_values().map(|listed| Available { index: Some(address.name.clone()), listed }));
        }
        let words: Vec<_> = words.iter().flat_map(|word| word.split_whitespace()).map(str::to_lowercase).collect();
        let has_all = |text: &str| {
            let text = text.to_lowercase();
            words.iter().all(|word| text.contains(word))
        };
        all.retain(|Available { listed, .. }| has_all(&format!("{} {}", listed.name, listed.description)));
        all.sort_by_cached_key(|found| !has_all(&found.listed.name));
        Ok(all)
    }

    /// The first-party plugins that a table of the settings needs, and that are neither installed nor in a folder.
    #[doc(hidden)]
    pub fn missing_first_party(&self) -> Result<Vec<&'static str>> {
        let texts = Texts::read(&self.root)?;
        let lock = texts.parse_lock(&self.root)?;
        let is_needed = |name: &str| configure::tables(&texts, name).values().any(|table| table["enabled"] != false);
        let mut missing = FIRST_PARTY.to_vec();
        missing.retain(|name| is_needed(name) && !lock.plugins.contains_key(*name));
        if !missing.is_empty() {
            let placed =
                self.statuses()?.into_iter().filter(|status| status.path.is_some() || status.version.is_some());
            let placed: Vec<_> = placed.filter_map(|status| status.plugin).collect();
            missing.retain(|name| !placed.iter().any(|plugin| plugin == name));
        }
        Ok(missing)
    }

    /// The version that `update` would install, if that is another. Nothing is built, run or changed.
    #[doc(hidden)]
    pub fn newer(&self, name: &str, source: Option<&str>) -> Result<Option<String>> {
        let lock = Texts::read(&self.root)?.parse_lock(&self.root)?;
        if let Some(server) = lock.servers.get(name) {
            return self.newer_server(server, source, self.inspect(name)?.isolation);
        }
        let old = installed_version(&lock, name)?;
        if let Some(now) = self.follows_toolbay(name, old)
            && source.is_none()
        {
            return Ok(if now.permissions.missing_from(&old.allow).is_empty() { None } else { Some(now.version) });
        }
        let (text, base) = source.map_or((old.source.as_str(), self.root.path()), |source| (source, Path::new(".")));
        let draft = files::temp_folder()?;
        let candidate = if let Some(wanted) = Name::parse(text, base)? {
            let found = self.find(&wanted)?;
            self.tell_if_withdrawn(name, old)?;
            if wanted.versions.is_some()
                && let Ok(newest) = self.find(&Name { versions: None, ..wanted.clone() })
                && version::is_older(&found.listed.version, &newest.listed.version)
            {
                let version = one_line(&newest.listed.version);
                (self.notice)(&format!(
                    "{name} {version} is past what you asked for; `toolbay update {name} {name}` takes it."
                ));
            }
            if found.index.is_some() {
                return Ok((old.sha256 != Some(found.listed.sha256)).then_some(found.listed.version));
            }
            self.fetch_named(&wanted, draft.path())?
        } else {
            let source = Source::parse(text, base)?;
            if source.needs_build() {
                return Err(Error::Source("it is built from source, so only a real update can tell".to_owned()));
            }
            self.fetch(&source, draft.path())?
        };
        let is_known = old.builds.values().any(|build| candidate.build().is_ok_and(|new| new == build));
        Ok((!is_known).then_some(candidate.manifest.version))
    }

    pub(super) fn fetch_named(&self, name: &Name, draft: &Path) -> Result<Candidate> {
        let Found { listed, index } = self.find(name)?;
        let Some(address) = index else {
            let mut candidate = source::extract(source::read_file(listed.file.as_ref())?, draft)?;
            candidate.locked.source = name.lock_file_text(&Origin::Bundled);
            return Ok(candidate);
        };
        let mut candidate = source::extract(address.package(&listed, &*self.progress)?, draft)?;
        if candidate.manifest.name != listed.name || candidate.manifest.version != listed.version {
            let index = &address.name;
            return Err(Error::Invalid(format!("{} holds another plugin than the index `{index}` says", listed.file)));
        }
        candidate.locked.source = name.lock_file_text(&Origin::Index(address.name.clone()));
        candidate.listed_in = Some(address.name);
        Ok(candidate)
    }

    /// Exactly the version that the lock file has. One from an index needs no network if it was downloaded before.
    pub(super) fn fetch_locked(&self, name: &Name, locked: &Locked, draft: &Path) -> Result<Candidate> {
        let Some(Origin::Index(index)) = &name.origin else { return self.fetch_named(name, draft) };
        let hash = locked.sha256.as_deref().unwrap_or_default();
        let bytes = match index::cached_package(hash) {
            Some(bytes) => bytes,
            None => {
                let address = self.index_named(index)?;
                let packages = address.packages(&|why| self.only_tell(why))?;
                let Some(listed) = packages.iter().find(|listed| listed.sha256 == hash) else {
                    return Err(Error::Source(format!(
                        "the index `{index}` no longer has {0} {1} as the lock file has it; `toolbay update {0}` \
                         takes what it has now",
                        name.plugin, locked.version
                    )));
                };
                address.package(listed, &*self.progress)?
            }
        };
        self.tell_if_withdrawn(&name.plugin, locked)?;
        source::extract(bytes, draft)
    }

    pub(super) fn tell_if_withdrawn(&self, name: &str, locked: &Locked) -> Result<()> {
        let Some(Name { origin: Some(Origin::Index(index)), .. }) = Name::parse(&locked.source, self.root.path())?
        else {
            return Ok(());
        };
        let packages = self.index_named(&index).map(|address| address.packages_last_seen()).unwrap_or_default();
        let listed = packages.into_iter().find(|listed| Some(&listed.sha256) == locked.sha256.as_ref());
        if let Some(reason) = listed.and_then(|listed| listed.withdrawn) {
            (self.notice)(&format!("{name} {} is withdrawn: {}", locked.version, one_line(&reason)));
        }
        Ok(())
    }

    /// For a stale index where that chooses no version.
    fn only_tell(&self, notice: &str) -> Result<()> {
        (self.notice)(notice);
        Ok(())
    }

    fn indexes(&self) -> Result<Vec<Address>> {
        let texts = Texts::read(&self.root)?;
        if let Some(most) = internal::ceiling_of((self.host)()) {
            toolbay_root::settings::check_files_under_ceiling(&self.root, &texts.settings, &most)?;
        }
        index::configured(&self.root, &texts)
    }

    fn index_named(&self, index: &str) -> Result<Address> {
        self.indexes()?.into_iter().find(|address| address.name == index).ok_or_else(|| {
            Error::Source(format!(
                "cannot find a folder or an index `{index}`; an index is [indexes.{index}] in .toolbay/config.toml, \
                 with its `url` and its `signer`"
            ))
        })
    }

    fn find(&self, name: &Name) -> Result<Found> {
        let plugin = name.plugin.as_str();
        // A plugin stays with where it came from.
        let lock = Texts::read(&self.root)?.parse_lock(&self.root)?;
        let installed = lock.plugins.get(plugin).and_then(|old| Name::parse(&old.source, self.root.path()).ok()?);
        let addresses = match name.origin.clone().or(installed.and_then(|installed| installed.origin)) {
            Some(Origin::Index(index)) => vec![self.index_named(&index)?],
            // Even if it is missing here, no index may stand in for it.
            _ if FIRST_PARTY.contains(&plugin) => {
                let listed = bundled::find(&self.bundled, plugin).ok_or_else(|| bundled::missing(plugin))?;
                return Ok(Found { listed: choose(name, vec![listed])?, index: None });
            }
            Some(Origin::Bundled) => Vec::new(),
            None => self.indexes()?,
        };

        let mut others = Vec::new();
        let mut having = Vec::new();
        for address in addresses {
            let packages = address.packages(&|why| self.ask(Question::StaleIndex(why)))?;
            let (own, rest): (Vec<_>, Vec<_>) = packages.into_iter().partition(|listed| listed.name == plugin);
            others.extend(rest);
            if !own.is_empty() {
                having.push((address, own));
            }
        }
        if having.len() > 1 {
            let choices: Vec<_> = having.iter().map(|(address, _)| format!("{}/{plugin}", address.name)).collect();
            return Err(Error::Source(format!("`{plugin}` is in several indexes; choose {}", choices.join(" or "))));
        }
        let Some((address, versions)) = having.pop() else {
            let known = FIRST_PARTY.into_iter().chain(others.iter().map(|listed| listed.name.as_str()));
            let guess = nearest(plugin, known).map(|near| format!("did you mean `{near}`? ")).unwrap_or_default();
            return Err(Error::Source(format!(
                "cannot find {plugin}, as a plugin's name or as a path; {guess}`toolbay search` lists the names"
            )));
        };
        Ok(Found { listed: choose(name, versions)?, index: Some(address) })
    }
}

/// A release comes before any pre-release.
fn rank(listed: &Listed) -> Option<(bool, semver::Version)> {
    version::parse(&listed.version).map(|version| (version.pre.is_empty(), version))
}

/// The newest of `versions` that is wanted, and can be installed here.
fn choose(name: &Name, mut versions: Vec<Listed>) -> Result<Listed> {
    let plugin = &name.plugin;
    versions.sort_by_cached_key(|listed| std::cmp::Reverse(version::parse(&listed.version)));
    let mut wanted = versions.iter().filter(|listed| name.allows(&listed.version));
    if let Some(listed) = wanted.clone().find(|listed| listed.obstacle().is_none()) {
        return Ok(listed.clone());
    }
    if let Some((newest, why)) = wanted.find_map(|listed| Some((listed, listed.obstacle()?))) {
        return Err(Error::Unfit(format!("{plugin} {} {}", newest.version, one_line(&why))));
    }
    let there: Vec<_> = versions.iter().take(10).map(|listed| listed.version.as_str()).collect();
    let asked = name.versions.as_ref().map_or("a release".to_owned(), ToString::to_string);
    Err(Error::Source(format!(
        "no version of `{plugin}` is {asked}; it has {}, and {plugin}@=VERSION names one",
        there.join(", ")
    )))
}
