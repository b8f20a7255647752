//! Finds and deletes a remote server's login.

use std::io::ErrorKind;

use toolbay_root::lockfile::Texts;
use toolbay_root::login::Login;
use toolbay_root::settings::expand;
use url::Url;

use crate::Store;
use crate::error::{Error, Result, io};
use crate::import::PLUGIN;

impl Store {
    /// Where the login of the remote server `name` is kept. Nobody is sent to a server that they have not accepted.
    #[doc(hidden)]
    pub fn login(&self, name: &str) -> Result<Login> {
        let change = self.begin()?;
        change.check_trusted(PLUGIN)?;
        let table = crate::configure::tables(&change.texts, PLUGIN).remove(name).unwrap_or_default();
        let mut headers = table["config"]["headers"].as_object().into_iter().flat_map(|headers| headers.keys());
        if let Some(own) = headers.find(|header| header.eq_ignore_ascii_case("authorization")) {
            return Err(Error::Unfit(format!(
                "`{name}` sends its own {own} header, so a login would not be used; \
                 take `headers.{own}` out of its table first"
            )));
        }
        Ok(Login::of(&self.root, name, url_of(&change.texts, name)?)?)
    }

    /// Deletes the tokens of `name`. The server is not told.
    #[doc(hidden)]
    pub fn log_out(&self, name: &str) -> Result<()> {
        let url = url_of(&Texts::read(&self.root)?, name);
        if !Login::folder(&self.root, name)?.exists() {
            return url.map(drop);
        }
        // A renewal that is under way would write them again.
        let _alone = url.ok().and_then(|url| Login::of(&self.root, name, url).ok()?.lock().ok());
        self.delete_logins(name)
    }

    pub(super) fn delete_logins(&self, name: &str) -> Result<()> {
        let folder = Login::folder(&self.root, name)?;
        match std::fs::remove_dir_all(&folder) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(io("delete", &folder)(error)),
            _ => Ok(()),
        }
    }
}

fn url_of(texts: &Texts, name: &str) -> Result<Url> {
    let table = crate::configure::tables(texts, PLUGIN).remove(name).unwrap_or_default();
    let Some(written) = table["config"]["url"].as_str() else {
        return Err(Error::Unfit(format!("`{name}` is no remote server; `toolbay install mcp+URL` adds one")));
    };
    let url = expand(&texts.variables, written).and_then(|url| Url::parse(&url).ok());
    url.ok_or_else(|| Error::Unfit(format!("`{name}` has no valid `url`; `toolbay status` says why")))
}
