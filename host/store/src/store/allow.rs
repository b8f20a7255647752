//! Changes a toolkit's grants, and accepts the change.

use std::time::{Duration, SystemTime};

use toolbay::Permissions;
use toolbay_abi::host::Grant;
use toolbay_abi::names::PRIVATE;
use toolbay_root::lockfile::Texts;
use toolbay_sandbox::{Reach, Trace, absolute, as_grant};

use crate::error::{Error, Result};
use crate::{Store, configure};

/// What [`Store::denied_lately`] goes back.
const LATELY: Duration = Duration::from_secs(24 * 3600);

impl Store {
    /// Grants `toolkit` more. Paths are from the root. Returns the grants as the settings now have them.
    pub fn allow(&self, toolkit: &str, grants: &Permissions) -> Result<Permissions> {
        let grants = self.checked(grants)?;
        self.check_ceiling(toolkit, &grants)?;
        let mut change = self.begin()?;
        let plugin = self.plugin_of(&change.texts, toolkit)?;
        change.check_trusted(&plugin)?;
        configure::add_grants(&mut change.texts, toolkit, "also_allow", &grants)?;
        change.commit()?;
        change.accept(&plugin)?;
        Ok(grants)
    }

    /// Takes grants away from `toolkit`. It fails, and changes nothing, unless the toolkit has each of them.
    pub fn disallow(&self, toolkit: &str, grants: &Permissions) -> Result<()> {
        let mut change = self.begin()?;
        let plugin = self.plugin_of(&change.texts, toolkit)?;
        change.check_trusted(&plugin)?;
        let unwanted = grants.grants();
        let is_unwanted = |key: &str, entry: &str| unwanted.iter().any(|grant| self.is_the_same(grant, key, entry));
        let matching = |texts: &Texts| -> Result<Vec<Grant>> {
            let mut granted = toolbay_root::trust::grants_of_toolkit(&self.root, texts, toolkit)?.grants();
            granted.retain(|grant| is_unwanted(grant.key(), grant.entry().unwrap_or_default()));
            Ok(granted)
        };
        let before = matching(&change.texts)?;
        let is_granted = |grant: &&Grant| {
            before.iter().any(|has| self.is_the_same(grant, has.key(), has.entry().unwrap_or_default()))
        };
        if let Some(missing) = unwanted.iter().find(|grant| !is_granted(grant)) {
            let (key, entry) = (missing.key(), missing.entry().unwrap_or_default());
            return Err(Error::Unfit(format!(
                "`{toolkit}` has no grant {key} = {entry:?}; to take a path out of a wider one, list it in `protect` or `hide` of `also_allow`"
            )));
        }
        let is_written = |key: &str, entry: &str| is_unwanted(key, &entry.replace("$${", "${"));
        configure::remove_grants(&mut change.texts, toolkit, is_written)?;
        // What was accepted at the install can only be replaced as a whole.
        if !matching(&change.texts)?.is_empty() {
            let granted = toolbay_root::trust::grants_of_toolkit(&self.root, &change.texts, toolkit)?;
            configure::add_grants(&mut change.texts, toolkit, "allow", &granted)?;
            configure::remove_grants(&mut change.texts, toolkit, is_written)?;
        }
        if let Some(kept) = matching(&change.texts)?.first() {
            return Err(Error::Unfit(format!(
                "`{toolkit}` may {kept} by way of a setting or a variable; change that in .toolbay/config.toml"
            )));
        }
        change.commit()?;
        change.accept(&plugin)
    }

    /// What would lift the denials of the last day, and is not granted yet. The toolkit has chosen what it tried.
    pub fn denied_lately(&self, toolkit: &str) -> Result<Permissions> {
        let texts = Texts::read(&self.root)?;
        self.plugin_of(&texts, toolkit)?;
        let granted = toolbay_root::trust::grants_of_toolkit(&self.root, &texts, toolkit)?;
        let since = humantime::format_rfc3339_micros(SystemTime::now() - LATELY).to_string();
        let mut needed = Permissions::default();
        for entry in
            toolbay_root::log::read_log(&self.root, Some(toolkit)).into_iter().filter(|entry| entry.time > since)
        {
            if let Some(needs) = entry.needs.filter(|needs| !needs.missing_from(&granted).is_empty()) {
                needed.add(&needs);
            }
        }
        needed.read.retain(|path| !needed.write.contains(path));
        Ok(needed)
    }

    fn is_the_same(&self, grant: &Grant, key: &str, entry: &str) -> bool {
        let real = |path: &str| Trace::of(&absolute(self.root.path(), path)).destination;
        match grant {
            Grant::Read(path) | Grant::Write(path) => grant.key() == key && real(path) == real(entry),
            _ => grant.key() == key && grant.entry() == Some(entry),
        }
    }

    /// With each path as the sandbox takes it: without links, and from the root or the home folder.
    fn checked(&self, grants: &Permissions) -> Result<Permissions> {
        let root = self.root.path();
        let mut grants = grants.clone();
        Reach::new(&grants.net).map_err(|error| Error::Invalid(error.to_string()))?;
        if let Some(name) = grants.env.iter().find(|name| !toolbay_system::is_variable_name(name)) {
            let name = name.split('=').next().unwrap_or_default();
            return Err(Error::Invalid(format!("`{name}` is to be a variable's name alone, such as API_KEY")));
        }
        let data = toolbay_root::data_folder().map(|folder| Trace::of(&folder).destination);
        for path in grants.read.iter_mut().chain(&mut grants.write) {
            let real = Trace::of(&absolute(root, path)).destination;
            let is_private =
                real.ancestors().take_while(|above| !root.starts_with(above)).any(|part| part.ends_with(PRIVATE));
            if is_private || (!real.starts_with(root) && data.as_ref().is_ok_and(|data| real.starts_with(data))) {
                return Err(Error::Invalid(format!("`{path}` is the host's own, and cannot be granted")));
            }
            if path.trim().is_empty() || path.contains("{config.") {
                return Err(Error::Invalid(format!("{path:?} is no path; for the whole root, give \".\"")));
            }
            let is_a_new_folder = path.ends_with('/') && !real.exists();
            *path = as_grant(root, &real) + if is_a_new_folder { "/" } else { "" };
        }
        Ok(grants)
    }

    pub(super) fn plugin_of(&self, texts: &Texts, toolkit: &str) -> Result<String> {
        let table = toolbay_root::settings::raw_section(&texts.settings, "toolkits")
            .map(|mut all| all[toolkit].take())
            .unwrap_or_default();
        let in_the_folder = || {
            let files = self.root.plugins().read_dir().into_iter().flatten().flatten();
            files
                .filter_map(|file| toolbay_root::plugin::plugin_at(&file.path()).ok())
                .any(|(manifest, _)| manifest.name == toolkit)
        };
        if table.is_null() && !texts.parse_lock(&self.root)?.plugins.contains_key(toolkit) && !in_the_folder() {
            return Err(Error::Unfit(format!("there is no toolkit `{toolkit}`; `toolbay status` lists them")));
        }
        Ok(table["plugin"].as_str().unwrap_or(toolkit).to_owned())
    }
}
