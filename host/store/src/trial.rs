//! Runs a plugin as it would be installed, beside all else in the root, before anything is changed.

use toolbay::internal::{self, NO_SANDBOX, NOT_STARTED, Proposal};
use toolbay::{Isolation, State, Status};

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
        configure::switch_on(&mut change.texts, name)?;
        let mut tried = self.run(change, candidate, isolation)?;
        if let Some(cause) =
            own(&tried, name).and_then(|status| status.cause.as_deref()).filter(|cause| cause.starts_with(NO_SANDBOX))
        {
            self.ask(Question::Unconfined(cause.split(';').next().unwrap_or(cause)))?;
            isolation = Isolation::Process;
            tried = self.run(change, candidate, isolation)?;
        }

        let schema =
            own(&tried, name).and_then(|status| internal::findings(status).settings_schema.clone()).unwrap_or_default();
        let before = change.texts.clone();
        options.set.iter().try_for_each(|(key, value)| configure::set(&mut change.texts, name, &schema, key, value))?;
        for setting in configure::missing(&change.texts, name, &schema) {
            let needed =
                || Error::Unfit(format!("`{name}` needs the setting `{0}`; pass --set {0}=VALUE", setting.name));
            configure::set(
                &mut change.texts,
                name,
                &schema,
                &setting.name,
                &(self.setting)(&setting).ok_or_else(needed)?,
            )?;
        }
        if change.texts != before {
            tried = self.run(change, candidate, isolation)?;
        }
        judge(&tried, candidate, || self.is_held(name))?;
        if own(&tried, name).is_some_and(|status| status.state == State::Disabled) {
            tracing::warn!("`{name}` stays off until you remove `enabled = false` from its table in the settings");
        }
        Ok(isolation)
    }

    /// Whether the version that is installed cannot start either, as when a running server holds its port.
    fn is_held(&self, name: &str) -> bool {
        let host = (self.host)().root(&self.root).build();
        let did_not_start = |status: &Status| {
            status.installed && status.cause.as_ref().is_some_and(|cause| cause.starts_with(NOT_STARTED))
        };
        host.is_ok_and(|host| own(host.catalog().statuses(), name).is_some_and(did_not_start))
    }

    fn run(&self, change: &Transaction<'_>, candidate: &Candidate, isolation: Isolation) -> Result<Vec<Status>> {
        let proposal = Proposal {
            texts: change.proposed()?,
            build: candidate.build()?.clone(),
            folder: candidate.folder.clone(),
            isolation,
        };
        let host = internal::propose((self.host)().root(&self.root), proposal).build()?;
        Ok(host.catalog().statuses().to_vec())
    }
}

fn own<'a>(statuses: &'a [Status], name: &str) -> Option<&'a Status> {
    statuses.iter().find(|status| status.name == name)
}

fn judge(statuses: &[Status], candidate: &Candidate, is_held: impl Fn() -> bool) -> Result<()> {
    let name = &candidate.manifest.name;
    let is_ours = |toolkit: &str| own(statuses, toolkit).is_some_and(|status| status.plugin.as_ref() == Some(name));
    for status in statuses {
        let clashes = &internal::findings(status).clashes;
        if let Some((tool, winner)) = clashes.iter().find(|(_, winner)| is_ours(&status.name) != is_ours(winner)) {
            let other = if is_ours(winner) { &status.name } else { winner };
            return Err(Error::Unfit(format!(
                "the tool `{tool}` is taken by `{other}`; pass --set prefix={name}_ to rename the tools of `{name}`"
            )));
        }
    }
    if own(statuses, name).is_some_and(|status| status.plugin.as_ref().is_some_and(|plugin| plugin != name)) {
        return Err(Error::Unfit(format!(
            "the name `{name}` is taken by [toolkits.{name}], an instance of another plugin; rename that table"
        )));
    }
    // A running server may hold the very port or lock that an exclusive plugin needs.
    let is_busy = |cause: &str| candidate.manifest.exclusive && cause.starts_with(NOT_STARTED) && is_held();
    let failed = statuses
        .iter()
        .filter(|status| status.name == *name || is_ours(&status.name))
        .filter(|status| !matches!(status.state, State::Ready | State::Disabled));
    match failed
        .filter_map(|status| Some((&status.name, status.cause.as_deref().filter(|cause| !is_busy(cause))?)))
        .next()
    {
        Some((toolkit, cause)) => {
            Err(Error::Unfit(format!("`{toolkit}` would not work, so nothing was changed: {cause}")))
        }
        None => Ok(()),
    }
}
