//! An instance with the settings applied: which of its tools are offered, and how.

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use tokio::sync::Semaphore;
use toolbay_abi::Features;
use toolbay_abi::pattern::any_matches;
use toolbay_root::Root;

use super::accepted::Review;
use super::cache::Cache;
use super::definitions::{Defined, ToolError};
use super::route::RouteParts;
use super::{Endpoint, Instance, Route, Spec, StartError, grants, names};
use crate::executor::Executor;
use crate::model::Tool;

const DEFAULT_MAX_CONCURRENT: usize = 256;
const DEFAULT_CACHE_SIZE: usize = 16 << 20;

/// It either serves, or is paused: its tools are still listed, while its instance stops to make room for another.
pub(crate) struct Toolkit {
    pub(crate) spec: Spec,
    pub(crate) tools: Vec<Arc<Tool>>,
    /// The names of those that it added while it ran.
    pub(crate) added_tools: HashSet<String>,
    pub(crate) instructions: Option<String>,
    pub(crate) features: Features,
    /// Which reading of its instance's definitions it was made from.
    pub(crate) version: u64,
    /// What the user should put right.
    pub(crate) diagnostics: Vec<String>,
    pub(crate) review: Review,
    instance: Weak<Instance>,
    serving: Option<Serving>,
}

struct Serving {
    instance: Arc<Instance>,
    /// One for each of the tools, in the same order.
    routes: Vec<Arc<Route>>,
    slots: Arc<Semaphore>,
}

impl Toolkit {
    /// `before` is the toolkit that this replaces, whose running calls may still count against the limit.
    /// `records` is the root for which accepted tools are recorded; there is none while an install is tried.
    pub(crate) fn new(
        name: &str,
        instance: Arc<Instance>,
        spec: Spec,
        before: Option<&Self>,
        executor: &Executor,
        records: Option<&Root>,
    ) -> Result<Self, StartError> {
        let settings = &spec.settings;
        let definitions = instance.definitions();
        let mut diagnostics: Vec<String> =
            names::check(&definitions, settings, spec.start_options.plugin.manifest.track_changes)?
                .into_iter()
                .collect();

        let limit = settings.controls.max_concurrent;
        let slots = match before.and_then(|before| before.slots_for(&instance, limit)) {
            Some(slots) => slots,
            None => Arc::new(Semaphore::new(limit.unwrap_or(DEFAULT_MAX_CONCURRENT).clamp(1, 1 << 20))),
        };
        let cache = Arc::new(Cache::new(settings.controls.cache_size.unwrap_or(DEFAULT_CACHE_SIZE)));
        let credentials = instance.services.sender.secrets.credentials_in(&spec.start_options.config);
        let parts = RouteParts {
            credentials,
            toolkit: name.into(),
            instance: &instance,
            settings,
            slots: &slots,
            cache,
            executor,
        };
        let is_offered = |tool: &String| {
            settings.include.as_ref().is_none_or(|only| any_matches(only, tool))
                && !any_matches(&settings.exclude, tool)
        };

        for rejected in definitions.rejected.iter().filter(|rejected| is_offered(&rejected.name)) {
            diagnostics.push(left_out(&rejected.name, &rejected.cause));
        }
        diagnostics.extend(definitions.warnings.iter().cloned());
        diagnostics.extend(grants::diagnose(name, &spec));
        diagnostics.extend(grants::diagnose_needs(
            &spec.start_options,
            &instance.services.on_offer,
            &definitions.features.events,
        ));
        if let Some(confinement) = instance.runner.confinement() {
            diagnostics.extend(confinement.notes.iter().cloned());
        }
        let review = match records {
            Some(root) => Review::new(root, &spec, name, &definitions),
            None => Review::default(),
        };
        diagnostics.extend(review.diagnose(name));
        let mut routes = Vec::new();
        let added = instance.added_tools(&definitions);
        let mut added_tools = HashSet::new();
        for defined in definitions.tools.iter().filter(|defined| is_offered(&defined.definition.name)) {
            let Some(definition) = review.offered(&defined.definition) else { continue };
            match Route::new(&Defined { definition, checker: Arc::clone(&defined.checker) }, &parts) {
                Ok(route) => {
                    if added.contains(defined.definition.name.as_str()) {
                        added_tools.insert(route.tool.name().to_owned());
                    }
                    routes.push(Arc::new(route));
                }
                Err(cause) => diagnostics.push(left_out(&defined.definition.name, &cause)),
            }
        }
        Ok(Self {
            tools: routes.iter().map(|route| Arc::clone(&route.tool)).collect(),
            added_tools,
            instructions: review.instructions(&definitions),
            features: definitions.features.clone(),
            version: definitions.version,
            diagnostics,
            review,
            instance: Arc::downgrade(&instance),
            serving: Some(Serving { instance, routes, slots }),
            spec,
        })
    }

    /// Its slots, if a successor on `instance` with this `limit` is to share them.
    fn slots_for(&self, instance: &Arc<Instance>, limit: Option<usize>) -> Option<Arc<Semaphore>> {
        let serving = self.serving.as_ref()?;
        // Unless the user has set a limit, calls that are stuck in an old version must not block the one that fixes it.
        let counts_old_calls = limit.is_some() || Arc::ptr_eq(&serving.instance, instance);
        if counts_old_calls && limit == self.spec.settings.controls.max_concurrent {
            return Some(Arc::clone(&serving.slots));
        }
        None
    }

    /// One for each of its tools; `None` while it is paused.
    pub(crate) fn routes(&self) -> Option<&[Arc<Route>]> {
        Some(&self.serving.as_ref()?.routes)
    }

    /// Where its other requests go; `None` while it is paused.
    pub(crate) fn endpoint(&self, executor: &Executor) -> Option<Endpoint> {
        let Serving { instance, slots, .. } = self.serving.as_ref()?;
        Some(Endpoint {
            instance: Arc::clone(instance),
            slots: Arc::clone(slots),
            timeout: self.spec.settings.timeout(),
            executor: executor.clone(),
        })
    }

    /// Whether its instance has changed its definitions since this was made, or the user has accepted some.
    pub(crate) fn is_outdated(&self) -> bool {
        let Some(serving) = &self.serving else { return false };
        serving.instance.definitions().version != self.version || self.review.is_outdated()
    }

    /// A paused toolkit has one only while a call still holds it.
    pub(crate) fn instance(&self) -> Option<Arc<Instance>> {
        self.instance.upgrade()
    }

    /// Lets go of its instance.
    pub(crate) fn pause(&mut self) {
        self.serving = None;
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.serving.is_none()
    }

    /// Why it has given up after a crash loop.
    pub(crate) fn parked(&self) -> Option<String> {
        self.serving.as_ref()?.instance.runner.parked()
    }
}

fn left_out(tool: &str, cause: &ToolError) -> String {
    format!("the tool `{tool}` is left out: {cause}")
}
