//! An instance with the settings applied: how each of its tools is offered and called.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::sync::Semaphore;
use toolbay_abi::ToolDefinition;

use super::instance::{Defined, Instance};
use crate::call::cache::Cache;
use crate::call::pace::Pace;
use crate::{Isolation, Tool, ToolkitSettings};
use toolbay_schema::Checker;
use toolbay_schema::suggest::hint;

pub(super) struct Toolkit {
    pub(super) instance: Arc<Instance>,
    /// With the defaults filled in.
    pub(super) settings: ToolkitSettings,
    pub(super) routes: Vec<Arc<Route>>,
    pub(super) diagnostics: Vec<String>,
    slots: Arc<Semaphore>,
    /// Its plugin as last read. A file that is touched is read anew, though its instance may stay.
    pub(super) seen_as: Arc<crate::load::Plugin>,
    pub(super) parked_note: Option<std::fs::File>,
}

/// All that a call of one tool needs. Holding it keeps the toolkit alive.
pub(crate) struct Route {
    /// The tool's name, which its results share.
    pub(crate) name: Arc<str>,
    pub(crate) tool: Arc<Tool>,
    pub(crate) instance: Arc<Instance>,
    /// Of the arguments that the model sends.
    pub(crate) checker: Arc<Checker>,
    pub(crate) user_fields: Option<UserFields>,
    pub(crate) repair: bool,
    pub(crate) confirm_if_destructive: bool,
    pub(crate) cache: Option<(Arc<Cache>, Duration)>,
    pub(crate) slots: Arc<Semaphore>,
    pub(crate) counts_inline_calls: bool,
    pub(crate) timeout: Duration,
    pub(crate) max_output: usize,
    pub(crate) pace: Pace,
}

pub(crate) struct UserFields {
    /// The schema of those fields alone.
    pub(crate) form: Value,
    /// Of the model's and the user's together.
    pub(crate) whole: Arc<Checker>,
}

pub(super) fn timeout(settings: &ToolkitSettings) -> Duration {
    settings.controls.timeout.unwrap_or(Duration::from_secs(60))
}

impl Toolkit {
    /// `before` is the toolkit that this replaces, whose running calls still count against the limit.
    pub(super) fn new(
        name: &str,
        instance: Arc<Instance>,
        settings: ToolkitSettings,
        before: Option<&Self>,
    ) -> Result<Self, String> {
        check_names(&instance, &settings)?;
        let controls = &settings.controls;
        let slots = match before.filter(|before| before.settings.controls.max_concurrent == controls.max_concurrent) {
            // Calls that are stuck in an old version must not block the one that mends it.
            Some(before) if controls.max_concurrent.is_some() || Arc::ptr_eq(&before.instance, &instance) => {
                Arc::clone(&before.slots)
            }
            _ => Arc::new(Semaphore::new(controls.max_concurrent.unwrap_or(256).clamp(1, 1 << 20))),
        };
        let cache = Arc::new(Cache::new(controls.cache_size.unwrap_or(16 << 20)));
        let is_offered = |own: &String| {
            settings.include.as_ref().is_none_or(|only| only.contains(own)) && !settings.exclude.contains(own)
        };
        let left_out = |own: &str, cause: &str| format!("the tool `{own}` is left out: {cause}");
        let rejected = instance.rejected.iter().filter(|(own, _)| is_offered(own));
        let mut diagnostics: Vec<_> = rejected.map(|(own, cause)| left_out(own, cause)).collect();

        match (instance.recipe.isolation, &settings.allow, instance.recipe.missing_grants().join(", ")) {
            (Isolation::Sandbox, None, asked) if !asked.is_empty() => {
                diagnostics
                    .push(format!("it is granted nothing, and asks for allow = {{ {asked} }} under [toolkits.{name}]"));
            }
            (Isolation::None | Isolation::Process, Some(_), _) => {
                diagnostics.push("`allow` limits nothing without isolation = \"sandbox\"".to_owned());
            }
            _ => {}
        }

        let (toolkit, mut routes) = (Arc::<str>::from(name), Vec::new());
        for defined in instance.tools.iter().filter(|defined| is_offered(&defined.definition.name)) {
            let own = &defined.definition.name;
            match offer(defined, &settings) {
                Ok((definition, checker, user_fields)) => routes.push(Arc::new(Route {
                    name: definition.name.as_str().into(),
                    confirm_if_destructive: definition.annotations.destructive == Some(true)
                        && !settings.no_confirm.contains(own),
                    tool: Arc::new(Tool { definition, own_name: own.as_str().into(), toolkit: Arc::clone(&toolkit) }),
                    instance: Arc::clone(&instance),
                    checker,
                    user_fields,
                    repair: controls.repair.unwrap_or(true),
                    cache: settings.cache.get(own).map(|lifetime| (Arc::clone(&cache), *lifetime)),
                    slots: Arc::clone(&slots),
                    counts_inline_calls: controls.max_concurrent.is_some(),
                    timeout: timeout(&settings),
                    max_output: controls.max_output.unwrap_or(64 << 10),
                    pace: Pace::default(),
                })),
                Err(cause) => diagnostics.push(left_out(own, &cause)),
            }
        }
        Ok(Self {
            seen_as: Arc::clone(&instance.recipe.plugin),
            instance,
            settings,
            routes,
            diagnostics,
            slots,
            parked_note: None,
        })
    }
}

/// A misspelt name in `confirm` or `exclude` would silently drop a safeguard, so each is an error.
fn check_names(instance: &Instance, settings: &ToolkitSettings) -> Result<(), String> {
    let known = instance
        .tools
        .iter()
        .map(|tool| tool.definition.name.as_str())
        .chain(instance.rejected.iter().map(|(name, _)| name.as_str()));
    let lists: [(&str, Vec<&String>); 8] = [
        ("include", settings.include.iter().flatten().collect()),
        ("exclude", settings.exclude.iter().collect()),
        ("confirm", settings.confirm.iter().collect()),
        ("no_confirm", settings.no_confirm.iter().collect()),
        ("return_direct", settings.return_direct.iter().collect()),
        ("external", settings.external.iter().collect()),
        ("user_input", settings.user_input.keys().collect()),
        ("cache", settings.cache.keys().collect()),
    ];
    for (key, names) in lists {
        if let Some(name) = names.into_iter().find(|name| !known.clone().any(|known| known == *name)) {
            let message = format!("`{key}` names `{name}`, which is no tool of this toolkit; {}", hint(name, known));
            return Err(settings.locate(&format!("{key}.{name}"), &message));
        }
    }
    if let Some(name) = settings.no_confirm.iter().find(|name| settings.confirm.contains(name)) {
        return Err(settings.locate(
            &format!("no_confirm.{name}"),
            &format!("`{name}` is in both `confirm` and `no_confirm`; keep one"),
        ));
    }
    for Defined { definition, .. } in &instance.tools {
        let (tool, arguments) =
            (&definition.name, definition.input_schema["properties"].as_object().into_iter().flat_map(Map::keys));
        if let Some(field) = settings
            .user_input
            .get(tool)
            .into_iter()
            .flatten()
            .find(|field| !arguments.clone().any(|known| known == *field))
        {
            let message = format!("`{tool}` has no argument `{field}`; {}", hint(field, arguments.map(String::as_str)));
            return Err(settings.locate(&format!("user_input.{tool}.{field}"), &message));
        }
    }
    Ok(())
}

fn offer(
    defined: &Defined,
    settings: &ToolkitSettings,
) -> Result<(ToolDefinition, Arc<Checker>, Option<UserFields>), String> {
    let (mut definition, own) = (defined.definition.clone(), &defined.definition.name);
    definition.name = format!("{}{own}", settings.prefix);
    if !ToolDefinition::is_valid_name(&definition.name) {
        return Err(format!(
            "with its `prefix` it is `{}`, and a name has at most 64 letters, digits, `_` or `-`; change the prefix",
            definition.name
        ));
    }
    definition.confirm = (definition.confirm || settings.confirm.contains(own)) && !settings.no_confirm.contains(own);
    definition.return_direct |= settings.return_direct.contains(own);
    definition.external |= settings.external.contains(own);
    definition.inline &= settings.controls.inline.unwrap_or(true);
    let more = settings
        .user_input
        .get(own)
        .into_iter()
        .flatten()
        .filter(|field| !defined.definition.user_input.contains(field));
    definition.user_input.extend(more.cloned());
    if definition.user_input.is_empty() {
        return Ok((definition, Arc::clone(&defined.checker), None));
    }
    let form = take_fields(&mut definition.input_schema, &definition.user_input);
    let checker = Checker::new(definition.input_schema.clone())
        .map_err(|cause| format!("without the user's fields, its schema {cause}"))?;
    Ok((definition, Arc::new(checker), Some(UserFields { form, whole: Arc::clone(&defined.checker) })))
}

/// Moves `fields` out of `schema`, into a schema of their own.
fn take_fields(schema: &mut Value, fields: &[String]) -> Value {
    let take = |field: &String| Some((field.clone(), schema["properties"].as_object_mut()?.shift_remove(field)?));
    let properties: Map<_, _> = fields.iter().filter_map(take).collect();
    let required = schema.get_mut("required").and_then(Value::as_array_mut);
    let required: Vec<_> = required
        .into_iter()
        .flat_map(|all| all.extract_if(.., |name| fields.iter().any(|field| name == field)))
        .collect();
    let mut form = json!({"type": "object", "properties": properties, "required": required});
    if let Some(definitions) = schema.get("$defs") {
        form["$defs"] = definitions.clone();
    }
    form
}
