//! Changes a toolkit's settings, so that every host of the root gets them.

use toolbay::internal::findings;

use crate::error::{Error, Result};
use crate::{Options, Store, configure};

impl Store {
    /// Writes `set` and `unset` of the options. It changes nothing if the toolkit would not start.
    pub fn configure(&self, toolkit: &str, options: &Options) -> Result<()> {
        let mut change = self.begin()?;
        let plugin = self.plugin_of(&change.texts, toolkit)?;
        change.check_trusted(&plugin)?;
        let own = |statuses: Vec<toolbay::Status>| statuses.into_iter().find(|status| status.name == toolkit);
        let before = own(self.try_texts(change.proposed()?)?);
        let found = before.as_ref().map(findings).cloned().unwrap_or_default();
        configure::apply(&mut change.texts, toolkit, &found, &options.unset, &options.settings())?;
        if let Some(cause) = own(self.try_texts(change.proposed()?)?).and_then(|status| status.cause) {
            return Err(Error::Unfit(format!("`{toolkit}` would not work, so nothing was changed: {cause}")));
        }
        change.commit()?;
        change.accept(&plugin)
    }
}
