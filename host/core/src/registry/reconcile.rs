//! One toolkit's way from what runs to what should: keep it, change it, replace it, or stop it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::instance::{Instance, Prepared, Recipe, Refusal};
use super::plugins::{Claim, Scan};
use super::toolkit::{self, Toolkit};
use super::{Registry, Unstopped};
use crate::host::Shared;
use crate::installed::Findings;
use crate::load::Code;
use crate::{Isolation, State, Status, ToolkitSettings};
use toolbay_schema::suggest::{hint, nearest};

impl Registry {
    pub(super) fn reconcile(&mut self, host: &Shared, name: &str, found: &Scan) -> Status {
        let mut settings = self.settings.toolkits.get(name).cloned().unwrap_or_default();
        let plugin = settings.plugin.clone().unwrap_or_else(|| name.to_owned());
        let wanted = found.by_name.get(&plugin).map(|claim| (claim, self.recipe(claim, &settings)));
        settings.controls = settings.controls.or(&self.settings.defaults);

        // The last good version may stay through a failed update, but never with more rights than the user now gives it.
        let is_tightened = wanted.as_ref().zip(self.toolkits.get(name)).is_some_and(|((_, new), old)| {
            new.isolation > old.instance.recipe.isolation
                || (new.isolation == Isolation::Sandbox && old.settings.allow != settings.allow)
        });
        let is_missing =
            || format!("there is no plugin `{plugin}`; {}", hint(&plugin, found.by_name.keys().map(String::as_str)));
        // A misspelt table switches nothing off.
        let is_misspelt = wanted.is_none()
            && settings.enabled == Some(false)
            && nearest(&plugin, found.by_name.keys().map(String::as_str)).is_some();
        let diagnostics = is_misspelt.then(|| settings.locate("plugin", &is_missing())).into_iter().collect();

        let (state, cause) = match &wanted {
            _ if settings.enabled == Some(false) => (State::Disabled, None),
            None => {
                let message = is_missing();
                // A misspelt `plugin` is a broken edit; a plugin that is gone is a removal.
                let still_there = self
                    .toolkits
                    .get(name)
                    .is_some_and(|old| found.by_name.contains_key(&old.instance.recipe.plugin.manifest.name));
                (
                    if still_there { State::Stale } else { State::Failed },
                    settings.fault.clone().or(Some(settings.locate("plugin", &message))),
                )
            }
            Some((claim, recipe)) => match self.bring_up(host, name, claim, recipe, settings) {
                Ok(()) => (if claim.fault.is_some() { State::Stale } else { State::Ready }, claim.fault.clone()),
                Err(Refusal::Unconfigured(cause)) => (State::Unconfigured, Some(cause)),
                Err(Refusal::Failed(cause)) => (
                    if self.toolkits.contains_key(name) && !is_tightened { State::Stale } else { State::Failed },
                    Some(cause),
                ),
            },
        };
        if !matches!(state, State::Ready | State::Stale) {
            self.toolkits.remove(name);
        }
        let (state, cause) = self
            .parked(name)
            .filter(|_| state == State::Ready)
            .map_or((state, cause), |why| (State::Parked, Some(why)));
        let recipe = self
            .toolkits
            .get(name)
            .map(|toolkit| &toolkit.instance.recipe)
            .or(wanted.as_ref().map(|(_, recipe)| recipe));
        Status {
            name: name.to_owned(),
            state,
            cause,
            diagnostics,
            plugin: Some(recipe.map_or(plugin, |recipe| recipe.plugin.manifest.name.clone())),
            version: recipe.map(|recipe| recipe.plugin.manifest.version.clone()),
            isolation: recipe.map(|recipe| recipe.isolation).unwrap_or_default(),
            path: recipe.and_then(|recipe| recipe.plugin.file()).map(|file| file.source.clone()),
            hash: recipe.and_then(|recipe| recipe.plugin.hash()).map(str::to_owned),
            installed: recipe.is_some_and(|recipe| recipe.plugin.installed.is_some()),
            findings: Findings { settings_schema: self.schemas.get(name).cloned(), clashes: Vec::new() },
            ..Status::default()
        }
    }

    fn recipe(&self, claim: &Claim, settings: &ToolkitSettings) -> Recipe {
        let plugin = Arc::clone(&claim.plugin);
        let default = match plugin.code {
            Code::Builtin(_) => None,
            // The defaults can strengthen an installed plugin's isolation, but only its own table can weaken it.
            Code::File(_) => {
                (self.settings.defaults.isolation.or(plugin.manifest.worker.then_some(Isolation::Process)))
                    .max(plugin.installed.as_ref().map(|installed| installed.isolation))
            }
        };
        let isolation = settings.controls.isolation.or(default).unwrap_or_default();
        let accepted =
            plugin.installed.as_ref().map(|installed| super::isolate::fill_in(&installed.allow, &settings.config));
        let allow = settings.allow.clone().or(accepted).filter(|_| isolation == Isolation::Sandbox).unwrap_or_default();
        let max_memory =
            settings.controls.max_memory.or(self.settings.defaults.max_memory).filter(|_| isolation != Isolation::None);
        Recipe { plugin, config: settings.config.clone(), isolation, allow, max_memory: max_memory.unwrap_or(1 << 30) }
    }

    /// On failure, what ran before still does.
    fn bring_up(
        &mut self,
        host: &Shared,
        name: &str,
        claim: &Claim,
        recipe: &Recipe,
        settings: ToolkitSettings,
    ) -> Result<(), Refusal> {
        if let Some(fault) = &settings.fault {
            return Err(fault.clone().into());
        }
        let old = self.toolkits.get(name);
        // While its file is broken or its name is claimed twice, new settings apply to the build that runs.
        let recipe = match (
            &claim.fault,
            old.filter(|old| old.instance.recipe.plugin.manifest.name == recipe.plugin.manifest.name),
        ) {
            (None, _) => recipe.clone(),
            (Some(_), Some(old)) => Recipe { plugin: Arc::clone(&old.instance.recipe.plugin), ..recipe.clone() },
            (Some(fault), None) => return Err(fault.clone().into()),
        };
        // Touching the file or the table of a parked toolkit gives it another chance.
        let is_touched =
            |old: &Toolkit| !Arc::ptr_eq(&old.seen_as, &recipe.plugin) || !means_the_same(&old.settings, &settings);
        let instance = match old.filter(|old| {
            old.instance.recipe == recipe && !(old.instance.backend.parked().is_some() && is_touched(old))
        }) {
            Some(old) if means_the_same(&old.settings, &settings) => {
                self.toolkits.entry(name.to_owned()).and_modify(|old| old.seen_as = recipe.plugin);
                return Ok(());
            }
            Some(old) => Arc::clone(&old.instance),
            None if recipe.plugin.manifest.exclusive
                || old.is_some_and(|old| old.instance.recipe.plugin.manifest.exclusive) =>
            {
                let prepared = self.prepare(host, name, recipe, &settings)?;
                return Ok(self.restart(host, name, prepared, settings)?);
            }
            None => {
                let prepared = self.prepare(host, name, recipe, &settings)?;
                self.start_instance(host, name, prepared)?
            }
        };
        Ok(self.install(name, instance, settings)?)
    }

    fn prepare(
        &mut self,
        host: &Shared,
        name: &str,
        recipe: Recipe,
        settings: &ToolkitSettings,
    ) -> Result<Prepared, Refusal> {
        let factory = self.open(host, &recipe, toolkit::timeout(settings))?;
        let schema = factory.settings_schema()?;
        self.schemas.insert(name.to_owned(), schema.clone().unwrap_or_default());
        recipe.prepare(factory, schema, name, settings)
    }

    fn start_instance(&mut self, host: &Shared, name: &str, prepared: Prepared) -> Result<Arc<Instance>, String> {
        let instance = prepared.start(name, &self.sources, &host.secrets)?;
        let (signal, library) =
            (instance.backend.stop_signal(), instance.backend.as_native().and_then(|native| native.library));
        library.into_iter().for_each(crate::os::release_pages);
        self.unstopped.push(Unstopped { toolkit: name.to_owned(), signal, library });
        Ok(instance)
    }

    fn install(&mut self, name: &str, instance: Arc<Instance>, settings: ToolkitSettings) -> Result<(), String> {
        let toolkit = Toolkit::new(name, instance, settings, self.toolkits.get(name))?;
        self.toolkits.insert(name.to_owned(), toolkit);
        Ok(())
    }

    /// Stops the old instance before the new one starts. Calls wait meanwhile.
    fn restart(
        &mut self,
        host: &Shared,
        name: &str,
        prepared: Prepared,
        settings: ToolkitSettings,
    ) -> Result<(), String> {
        let old = self
            .toolkits
            .remove(name)
            .map(|old| (Arc::downgrade(&old.instance), old.instance.recipe.clone(), old.settings));
        let limit =
            toolkit::timeout(old.as_ref().map_or(&settings, |(.., settings)| settings)).min(Duration::from_secs(3600));
        let paused = host.snapshot.load().restarting(name);
        host.publish(paused);

        let started = self.start_alone(host, name, prepared, settings, limit);
        if let Some((instance, recipe, settings)) = old.filter(|_| started.is_err()) {
            let restored = match instance.upgrade() {
                Some(instance) => self.install(name, instance, settings),
                None => match self.prepare(host, name, recipe, &settings) {
                    Ok(prepared) => self.start_alone(host, name, prepared, settings, limit),
                    Err(Refusal::Failed(cause) | Refusal::Unconfigured(cause)) => Err(cause),
                },
            };
            if let Err(cause) = restored {
                tracing::warn!(toolkit = name, "the old version did not start again: {}", host.secrets.hidden(cause));
            }
        }
        started
    }

    fn start_alone(
        &mut self,
        host: &Shared,
        name: &str,
        prepared: Prepared,
        settings: ToolkitSettings,
        limit: Duration,
    ) -> Result<(), String> {
        let calls_end_by = Instant::now() + limit + Duration::from_secs(1);
        if !self.unstopped.iter().filter(|one| one.toolkit == name).all(|one| one.signal.wait(calls_end_by)) {
            return Err("its old version must stop first, and is stuck in a call; restart the host".to_owned());
        }
        let instance = self.start_instance(host, name, prepared)?;
        self.install(name, instance, settings)
    }
}

/// A table that only moved to other lines keeps its cache.
fn means_the_same(a: &ToolkitSettings, b: &ToolkitSettings) -> bool {
    *a == ToolkitSettings { lines: a.lines.clone(), ..b.clone() }
}
