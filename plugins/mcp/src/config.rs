//! The toolkit's settings.

use std::collections::BTreeMap;

use toolbay_plugin::prelude::*;

#[derive(Deserialize, Hash, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend(
    "if" = {"not": {"anyOf": [{"required": ["url"]}, {"required": ["python"]}]}},
    "then" = {"required": ["command"]}
))]
pub struct Config {
    /// The server's program, and its arguments. With `python`, the interpreter.
    #[serde(default)]
    pub command: Vec<String>,
    /// More arguments, after those. An installed server has only these.
    #[serde(default)]
    pub args: Vec<String>,
    /// Variables for the program.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The folder that the program starts in. The default is the root, if it may read that.
    pub cwd: Option<PathBuf>,
    /// The address of a server that speaks Streamable HTTP.
    pub url: Option<String>,
    /// Sent with every request to `url`.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// A Python file or package whose tools to run.
    pub python: Option<PathBuf>,
    /// Seconds for the server to start and list its tools.
    #[serde(default = "default_start_timeout")]
    #[schemars(range(min = 1, max = 600))]
    pub start_timeout: u32,
    /// Seconds without a call after which the server is stopped, until the next one.
    #[schemars(range(min = 1))]
    pub idle_timeout: Option<u32>,
}

/// A little less than a host waits by default, so that the error has the server's output.
fn default_start_timeout() -> u32 {
    50
}

impl Config {
    pub fn check(&self) -> Result<()> {
        if let Some(url) = &self.url {
            ensure!(
                url.starts_with("http://") || url.starts_with("https://"),
                "`url` must start with http:// or https://"
            );
            ensure!(
                self.command.is_empty()
                    && self.args.is_empty()
                    && self.env.is_empty()
                    && self.cwd.is_none()
                    && self.python.is_none(),
                "`url` does not go with `command`, `args`, `env`, `cwd` or `python`; give each server a table of its own"
            );
            return Ok(());
        }
        ensure!(self.headers.is_empty(), "`headers` are for a `url`; a program takes `env`");
        if self.python.is_some() {
            ensure!(
                self.idle_timeout.is_none(),
                "`idle_timeout` does not go with `python`, whose server must keep running to see edits"
            );
        } else {
            ensure!(!self.command.is_empty(), "`command` is empty; write it as [\"program\", \"argument\"]");
        }
        Ok(())
    }
}
