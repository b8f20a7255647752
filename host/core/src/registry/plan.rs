//! Decides what should happen to each toolkit. It only looks: nothing here starts, stops or reads anything.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use toolbay_root::lockfile::FIRST_PARTY;
use toolbay_root::settings::ToolkitSettings;
use toolbay_schema::suggest::{hint, nearest};

use super::entry::{Entries, Entry, FailedStart, siblings};
use super::inputs::Inputs;
use crate::toolkit::{Spec, StartError};

pub(super) struct ToolkitPlan {
    pub(super) action: Action,
    pub(super) condition: Condition,
    /// The name of the plugin that the settings ask for.
    pub(super) plugin: String,
    /// What should run, if that plugin is there.
    pub(super) wanted: Option<Spec>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    /// Leave the toolkit as it is, and drop any start.
    Keep,
    /// Let the start that is under way go on.
    Wait,
    /// Apply the wanted settings to the instance that runs.
    Reconfigure,
    /// Start a new instance. What runs serves until that is ready.
    Start,
    /// Bring back the last good version, which is paused.
    Restore,
    /// Stop it once a toolkit of its plugin has started under another name, so that a rename drops no call.
    HandOver,
    Stop,
}

/// Why a toolkit is, or is not, as the user wants it.
#[derive(Debug, PartialEq)]
pub(super) enum Condition {
    Fine,
    /// It serves the build that it has, as its plugin's file cannot be used.
    OnOldBuild(String),
    /// Neither a plugin nor a table has its name.
    Removed,
    /// `misspelt` is set if the table switches off no plugin, but nearly names one.
    Disabled {
        misspelt: Option<String>,
    },
    /// The files or the settings leave nothing to try.
    Blocked(String),
    /// The entry's failure is for these very inputs.
    Failed,
    /// It failed only because it requires settings, and the user has given it none.
    Unconfigured,
}

pub(super) fn plan_all(inputs: &Inputs, entries: &Entries) -> BTreeMap<String, ToolkitPlan> {
    let mut names: BTreeSet<&String> = inputs.plugins.by_name.keys().collect();
    // An installed plugin that does not load is on the list of failures already.
    names.extend(inputs.settings.toolkits.keys().filter(|name| !inputs.lock.plugins.contains_key(*name)));
    // `mcp` only runs servers, each of which has a name of its own.
    let tables = &inputs.settings.toolkits;
    if !tables.contains_key("mcp") && tables.values().any(|table| table.plugin.as_deref() == Some("mcp")) {
        names.retain(|name| *name != "mcp");
    }

    let mut plans = BTreeMap::new();
    for name in entries.keys().filter(|name| !names.contains(name)) {
        let plan =
            ToolkitPlan { action: Action::Stop, condition: Condition::Removed, plugin: name.clone(), wanted: None };
        plans.insert(name.clone(), plan);
    }
    for name in names {
        plans.insert(name.clone(), decide(name, inputs, entries));
    }
    hand_over_renamed(&mut plans, entries);
    plans
}

fn decide(name: &str, inputs: &Inputs, entries: &Entries) -> ToolkitPlan {
    let no_entry = Entry::default();
    let entry = entries.get(name).unwrap_or(&no_entry);
    let no_table = ToolkitSettings::default();
    let table = inputs.settings.toolkits.get(name).unwrap_or(&no_table);
    let plugin = table.plugin.clone().unwrap_or_else(|| name.to_owned());

    let Some(named) = inputs.plugins.by_name.get(&plugin) else {
        let (action, condition) = without_plugin(&plugin, table, entry, inputs);
        return ToolkitPlan { action, condition, plugin, wanted: None };
    };
    let mut wanted = inputs.spec(&named.plugin, table);
    let running = entry.toolkit.as_ref().map(|toolkit| &toolkit.spec);
    // While its file is broken or its name is taken twice, new settings apply to the build that runs.
    let mut unusable_file = named.fault.as_ref();
    if let Some(running) = running
        && unusable_file.is_some()
        && running.start_options.plugin.name() == plugin
    {
        wanted.start_options.plugin = Arc::clone(&running.start_options.plugin);
        unusable_file = None;
    }
    let fallback = keep_last_good(entry, &wanted);

    let (action, condition) = if table.enabled == Some(false) {
        (Action::Stop, Condition::Disabled { misspelt: None })
    } else if let Some(fault) = table.fault.as_ref().or(unusable_file) {
        (fallback, Condition::Blocked(fault.clone()))
    } else if let Some(why) =
        inputs.beyond_ceiling(&wanted.start_options).or_else(|| inputs.held_back(name, &wanted.start_options.plugin))
    {
        (fallback, Condition::Blocked(why))
    } else if let Some(failure) = &entry.failure
        && has_same_inputs(failure, name, &wanted, entries)
    {
        match failure.error {
            StartError::Unconfigured { .. } => (Action::Stop, Condition::Unconfigured),
            _ => (fallback, Condition::Failed),
        }
    } else {
        (least_change(&wanted, entry), named.fault.clone().map_or(Condition::Fine, Condition::OnOldBuild))
    };
    ToolkitPlan { action, condition, plugin, wanted: Some(wanted) }
}

fn without_plugin(plugin: &str, table: &ToolkitSettings, entry: &Entry, inputs: &Inputs) -> (Action, Condition) {
    let plugins = &inputs.plugins.by_name;
    let known = plugins.keys().map(String::as_str);
    let fix = if FIRST_PARTY.contains(&plugin) {
        format!("it comes with Toolbay, and `toolbay install {plugin}` installs it")
    } else {
        hint(plugin, known.clone())
    };
    let missing = table.locate("plugin", &format!("there is no plugin `{plugin}`; {fix}"));
    if table.enabled == Some(false) {
        let misspelt = if nearest(plugin, known).is_some() { Some(missing) } else { None };
        return (Action::Stop, Condition::Disabled { misspelt });
    }
    // A misspelt `plugin` is a broken edit, but a plugin that is gone is a removal.
    let action = match entry.toolkit.as_ref().map(|old| &old.spec.start_options.plugin) {
        Some(old) if plugins.contains_key(old.name()) => keep_last_good(entry, &inputs.spec(old, table)),
        _ => Action::Stop,
    };
    (action, Condition::Blocked(table.fault.clone().unwrap_or(missing)))
}

fn has_same_inputs(failure: &FailedStart, name: &str, wanted: &Spec, entries: &Entries) -> bool {
    let siblings = siblings(entries, name, &wanted.start_options);
    failure.spec.has_same_inputs(wanted) && failure.siblings.iter().all(|sibling| siblings.contains(sibling))
}

/// The last good version may stay through a failed update, but never with more rights than the user now gives it.
fn keep_last_good(entry: &Entry, wanted: &Spec) -> Action {
    let is_restoring = entry.starting.as_ref().is_some_and(|pending| pending.is_restore);
    match &entry.toolkit {
        Some(toolkit) if wanted.is_tighter_than(&toolkit.spec) => Action::Stop,
        Some(toolkit) if toolkit.is_paused() && is_restoring => Action::Wait,
        Some(toolkit) if toolkit.is_paused() => Action::Restore,
        _ => Action::Keep,
    }
}

/// The least that gets from what runs to `wanted`.
fn least_change(wanted: &Spec, entry: &Entry) -> Action {
    if let Some(toolkit) = entry.toolkit.as_ref().filter(|toolkit| !toolkit.is_paused()) {
        if toolkit.spec.has_same_inputs(wanted) {
            return Action::Keep;
        }
        // Touching the file or the table of a parked toolkit gives it another chance.
        if toolkit.spec.start_options == wanted.start_options && toolkit.parked().is_none() {
            return Action::Reconfigure;
        }
    }
    match &entry.starting {
        Some(pending) if pending.spec.start_options == wanted.start_options => Action::Wait,
        _ => Action::Start,
    }
}

/// A toolkit that the settings drop, while one of the same plugin starts under a new name, has been renamed.
fn hand_over_renamed(plans: &mut BTreeMap<String, ToolkitPlan>, entries: &Entries) {
    // The plugins that get a toolkit under a new name. `arriving` also has those whose start began earlier.
    let mut arriving_now = BTreeSet::new();
    let mut arriving = BTreeSet::new();
    for (name, plan) in plans.iter() {
        let is_new = entries.get(name).is_none_or(|entry| entry.toolkit.is_none());
        if is_new && plan.action == Action::Start {
            arriving_now.insert(plan.plugin.clone());
        }
        if is_new && matches!(plan.action, Action::Start | Action::Wait) {
            arriving.insert(plan.plugin.clone());
        }
    }
    for (name, plan) in plans {
        let Some(entry) = entries.get(name) else { continue };
        let Some(toolkit) = &entry.toolkit else { continue };
        let successors = match plan.condition {
            // A toolkit that the user switches off does not wait for a start that an earlier edit began.
            Condition::Removed | Condition::Disabled { .. } if !entry.is_handing_over => &arriving_now,
            Condition::Removed | Condition::Disabled { .. } | Condition::Unconfigured => &arriving,
            _ => continue,
        };
        if successors.contains(toolkit.spec.start_options.plugin.name()) {
            plan.action = Action::HandOver;
        }
    }
}
