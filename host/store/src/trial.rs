//! Runs a plugin as it would be installed, beside all else in the root, before anything is changed.

use std::path::PathBuf;

use toolbay::internal::{Findings, findings, propose};
use toolbay::{Isolation, State, Status};
use toolbay_root::lockfile::{Proposal, Texts};

use crate::candidate::Candidate;
use crate::error::{Error, Result};
use crate::transaction::Transaction;
use crate::{Options, Question, Store, configure};

impl Store {
    /// Completes its settings, and proves that it starts and takes no name. Returns how it can run here.
    pub(crate) fn try_out(
        &self,
        change: &mut Transaction<'_>,
        candidate: &Candidate,
        mut isolation: Isolation,
        options: &Options,
    ) -> Result<Isolation> {
        let name = &candidate.manifest.name;
        self.fetch_dependencies(&candidate.folder, isolation)?;
        configure::switch_on(&mut change.texts, name)?;
        let mut statuses = self.run(change, candidate, isolation)?;
        if let Some(why) = findings_of(&statuses, name).no_sandbox {
            self.ask(Question::Unconfined(&why))?;
            isolation = Isolation::Process;
            statuses = self.run(change, candidate, isolation)?;
        }

        let mut found = findings_of(&statuses, name);
        found.renamed_settings.clone_from(&candidate.manifest.renamed_settings);
        let schema = found.settings_schema.clone().unwrap_or_default();
        let before = change.texts.clone();
        configure::apply(&mut change.texts, name, &found, &options.unset, &options.settings())?;
        if change.texts != before {
            statuses = self.run(change, candidate, isolation)?;
        }
        // It may have a setting under an old key, or from the app.
        let has_enough = status_of(&statuses, name).is_some_and(|status| status.state == State::Ready);
        let mut missing = configure::missing(&change.texts, name, &schema);
        let table = configure::tables(&change.texts, name).remove(name).unwrap_or_default();
        let has_old_key = |key: &String| {
            found.renamed_settings.iter().any(|(old, new)| new == key && table["config"].get(old).is_some())
        };
        missing.retain(|setting| {
            !has_enough && !has_old_key(&setting.name) && !configure::has_only_instances(&change.texts, name)
        });
        for (at, setting) in missing.iter().enumerate() {
            let Some(value) = (self.setting)(setting) else {
                let keys = || missing[at..].iter().map(|setting| &setting.name);
                let needed: Vec<_> = keys().map(|key| format!("the setting `{key}`")).collect();
                let fix = (self.spell_settings)(&keys().map(|key| (key.as_str(), Some("VALUE"))).collect::<Vec<_>>());
                return Err(Error::Unfit(format!("`{name}` needs {}; pass {fix}", needed.join(" and "))));
            };
            configure::set(&mut change.texts, name, &schema, &setting.name, &configure::literal(&value))?;
        }
        if !missing.is_empty() {
            statuses = self.run(change, candidate, isolation)?;
        }

        check_names(&statuses, name, &(self.spell_settings)(&[("prefix", Some(&format!("{name}_")))]))?;
        // All that it always requires is set, so what it still lacks is one of several choices, as for `mcp`.
        statuses.retain(|status| status.state != State::Unconfigured);
        self.check_starts(&statuses, candidate, change.was_installed(name))?;
        if status_of(&statuses, name).is_some_and(|status| status.state == State::Disabled) {
            tracing::warn!("`{name}` stays off until you remove `enabled = false` from its table in the settings");
        }
        Ok(isolation)
    }

    fn run(&self, change: &Transaction<'_>, candidate: &Candidate, isolation: Isolation) -> Result<Vec<Status>> {
        let proposal = Proposal {
            texts: change.proposed()?,
            build: candidate.build()?.clone(),
            folder: candidate.folder.clone(),
            isolation,
        };
        let host = propose((self.host)().root(&self.root), proposal).build()?;
        Ok(host.catalog().statuses().to_vec())
    }

    /// How the root would run with these texts, which bring no new plugin.
    pub(crate) fn try_texts(&self, texts: Texts) -> Result<Vec<Status>> {
        let proposal =
            Proposal { texts, build: "none".to_owned(), folder: PathBuf::new(), isolation: Isolation::Sandbox };
        // The trial trusts the whole root, so that the caller's own change can run. Nothing else may wait.
        let waiting = toolbay_root::trust::overview(&self.root).waiting;
        if !waiting.is_empty() {
            return Err(Error::Unfit(format!("run `toolbay trust` first, as this waits: {}", waiting.join("; "))));
        }
        let host = propose((self.host)().root(&self.root).trust(true), proposal).build()?;
        Ok(host.catalog().statuses().to_vec())
    }

    /// Fails if one of the plugin's toolkits does not serve.
    fn check_starts(&self, statuses: &[Status], candidate: &Candidate, is_installed: bool) -> Result<()> {
        let name = &candidate.manifest.name;
        for status in statuses {
            let is_its_own = status.name == *name || status.plugin.as_ref() == Some(name);
            if !is_its_own || matches!(status.state, State::Ready | State::Disabled) {
                continue;
            }
            // A server may be started with variables that this command lacks.
            if let Some(variable) = &findings(status).unset_variable
                && is_installed
            {
                (self.notice)(&format!("`{}` could not be tried, as ${{{variable}}} is not set here.", status.name));
                continue;
            }
            if findings(status).lacks_broker {
                (self.notice)(&format!(
                    "`{}` does not start yet: {}.",
                    status.name,
                    status.cause.as_deref().unwrap_or_default()
                ));
                continue;
            }
            // A running server may hold the very port or lock that an exclusive plugin needs.
            if candidate.manifest.exclusive && findings(status).did_not_start && self.installed_fails_too(name) {
                continue;
            }
            if let Some(cause) = &status.cause {
                let mut message = format!("`{}` would not work, so nothing was changed: {cause}", status.name);
                // An edit by hand would stop the version that runs.
                if is_installed && status.name == *name && findings(status).has_wrong_config {
                    let set = (self.spell_settings)(&[("KEY", Some("VALUE"))]);
                    let unset = (self.spell_settings)(&[("KEY", None)]);
                    message += &format!(
                        "\nAn update or rollback changes a setting with {set}, and takes one out with {unset}"
                    );
                }
                return Err(Error::Unfit(message));
            }
        }
        Ok(())
    }

    /// Whether the version that is installed makes no toolkit either.
    fn installed_fails_too(&self, name: &str) -> bool {
        let Ok(host) = (self.host)().root(&self.root).build() else { return false };
        status_of(host.catalog().statuses(), name)
            .is_some_and(|status| status.installed && findings(status).did_not_start)
    }
}

fn status_of<'a>(statuses: &'a [Status], toolkit: &str) -> Option<&'a Status> {
    statuses.iter().find(|status| status.name == toolkit)
}

fn findings_of(statuses: &[Status], toolkit: &str) -> Findings {
    status_of(statuses, toolkit).map(findings).cloned().unwrap_or_default()
}

/// Fails if the plugin `name` and another want the same name, for a tool or for a toolkit.
fn check_names(statuses: &[Status], name: &str, how_to_prefix: &str) -> Result<()> {
    let plugin_of = |toolkit: &str| status_of(statuses, toolkit)?.plugin.as_deref();
    let is_its_own = |toolkit: &str| plugin_of(toolkit) == Some(name);
    for status in statuses {
        for (tool, winner) in &findings(status).clashes {
            if is_its_own(&status.name) != is_its_own(winner) {
                let other = if is_its_own(winner) { &status.name } else { winner };
                return Err(Error::Unfit(format!(
                    "the tool `{tool}` is taken by `{other}`; pass {how_to_prefix} to rename the tools of `{name}`"
                )));
            }
        }
    }
    if plugin_of(name).is_some_and(|plugin| plugin != name) {
        return Err(Error::Unfit(format!(
            "the name `{name}` is taken by [toolkits.{name}], an instance of another plugin; rename that table"
        )));
    }
    Ok(())
}
