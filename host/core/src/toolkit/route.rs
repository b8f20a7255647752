//! Works out, once for each tool, which steps its calls take and with what. A step whose field is `None`
//! or false costs a call one comparison.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::sync::Semaphore;
use toolbay_abi::ToolDefinition;
use toolbay_abi::pattern::any_matches;
use toolbay_root::Secrets;
use toolbay_root::settings::ToolkitSettings;
use toolbay_schema::Checker;

use super::Instance;
use super::cache::{Cache, ToolCache};
use super::definitions::{Defined, ToolError};
use crate::executor::Executor;
use crate::model::Tool;

const DEFAULT_MAX_OUTPUT: usize = 64 << 10;

/// All that a call of one tool needs, in the order of the steps. Holding it keeps the toolkit running.
pub(crate) struct Route {
    /// The tool's name, which its results share.
    pub(crate) name: Arc<str>,
    pub(crate) tool: Arc<Tool>,

    /// Of the arguments that the model sends.
    pub(crate) checker: Arc<Checker>,
    pub(crate) repair: bool,
    pub(crate) user_fields: Option<UserFields>,
    pub(crate) confirm: Confirm,
    pub(crate) is_external: bool,
    pub(crate) cache: Option<ToolCache>,

    pub(crate) instance: Arc<Instance>,
    pub(crate) executor: Executor,
    /// One for each call that the toolkit may run at once.
    pub(crate) slots: Arc<Semaphore>,
    /// Inline calls take a slot only under a limit that the user has set.
    pub(crate) inline_takes_slot: bool,
    pub(crate) timeout: Duration,

    pub(crate) max_output: usize,
    /// Those in its toolkit's settings, which not even a success may show.
    pub(crate) credentials: Option<Secrets>,
    /// `max_output`, if the user has set it.
    pub(crate) max_blob: Option<NonZeroUsize>,
}

/// The arguments that the user fills in.
pub(crate) struct UserFields {
    /// The schema of those fields alone.
    pub(crate) form: Value,
    /// Of the model's and the user's together.
    pub(crate) whole: Arc<Checker>,
}

/// When a person must confirm a call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Confirm {
    Never,
    /// The tool is destructive, and the caller may ask that such tools be confirmed.
    IfCallerAsks,
    Always,
}

/// What all the routes of one toolkit are made from.
pub(super) struct RouteParts<'a> {
    pub(super) credentials: Option<Secrets>,
    pub(super) toolkit: Arc<str>,
    pub(super) instance: &'a Arc<Instance>,
    pub(super) settings: &'a ToolkitSettings,
    pub(super) slots: &'a Arc<Semaphore>,
    pub(super) cache: Arc<Cache>,
    pub(super) executor: &'a Executor,
}

impl Route {
    pub(super) fn new(defined: &Defined, parts: &RouteParts<'_>) -> Result<Self, ToolError> {
        let settings = parts.settings;
        let own_name = &defined.definition.name;
        let mut definition = apply_settings(&defined.definition, settings)?;

        let mut checker = Arc::clone(&defined.checker);
        let mut user_fields = None;
        if !definition.user_input.is_empty() {
            let form = take_fields(&mut definition.input_schema, &definition.user_input);
            user_fields = Some(UserFields { form, whole: checker });
            checker =
                Arc::new(Checker::new(definition.input_schema.clone()).map_err(ToolError::SchemaWithoutUserFields)?);
        }
        let confirm = if definition.confirm {
            Confirm::Always
        } else if definition.annotations.destructive == Some(true) && !settings.no_confirm.contains(own_name) {
            Confirm::IfCallerAsks
        } else {
            Confirm::Never
        };
        // The settings leave most as they are, and a thousand schemas take megabytes.
        let definition =
            if definition == *defined.definition { Arc::clone(&defined.definition) } else { Arc::new(definition) };
        Ok(Self {
            name: definition.name.as_str().into(),
            checker,
            repair: settings.controls.repair.unwrap_or(true),
            user_fields,
            confirm,
            is_external: definition.external,
            cache: settings.cache.get(own_name).map(|lifetime| ToolCache::new(&parts.cache, *lifetime)),
            instance: Arc::clone(parts.instance),
            executor: parts.executor.clone(),
            slots: Arc::clone(parts.slots),
            inline_takes_slot: settings.controls.max_concurrent.is_some(),
            timeout: settings.timeout(),
            max_output: settings.controls.max_output.unwrap_or(DEFAULT_MAX_OUTPUT),
            credentials: parts.credentials.clone(),
            max_blob: settings.controls.max_output.and_then(NonZeroUsize::new),
            tool: Arc::new(Tool {
                definition,
                own_name: own_name.as_str().into(),
                toolkit: Arc::clone(&parts.toolkit),
            }),
        })
    }
}

fn apply_settings(defined: &ToolDefinition, settings: &ToolkitSettings) -> Result<ToolDefinition, ToolError> {
    let own_name = &defined.name;
    let mut definition = defined.clone();
    definition.name = format!("{}{own_name}", settings.prefix);
    if !ToolDefinition::is_valid_name(&definition.name) {
        return Err(ToolError::InvalidPrefixedName(definition.name));
    }
    definition.confirm |= any_matches(&settings.confirm, own_name);
    definition.confirm &= !settings.no_confirm.contains(own_name);
    definition.return_direct |= settings.return_direct.contains(own_name);
    definition.external |= settings.external.contains(own_name);
    definition.inline &= settings.controls.inline.unwrap_or(true);
    if let Some(fields) = settings.user_input.get(own_name) {
        definition.user_input.extend(fields.iter().filter(|field| !defined.user_input.contains(field)).cloned());
    }
    Ok(definition)
}

/// Moves `fields` out of `schema`, into a schema of their own.
fn take_fields(schema: &mut Value, fields: &[String]) -> Value {
    let mut properties = Map::new();
    if let Some(all) = schema["properties"].as_object_mut() {
        properties.extend(fields.iter().filter_map(|field| all.shift_remove_entry(field)));
    }
    let mut required = Vec::new();
    if let Some(all) = schema.get_mut("required").and_then(Value::as_array_mut) {
        required.extend(all.extract_if(.., |name| fields.iter().any(|field| name == field)));
    }
    let mut form = json!({"type": "object", "properties": properties, "required": required});
    if let Some(definitions) = schema.get("$defs") {
        form["$defs"] = definitions.clone();
    }
    form
}
