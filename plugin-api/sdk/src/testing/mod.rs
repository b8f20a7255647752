//! Calls a toolkit from `cargo test`, through the same tables as a host.
//!
//! ```
//! use toolbay_plugin::prelude::*;
//! use toolbay_plugin::testing::{Response, TestHost};
//!
//! /// Tell the weather in the city that a file names.
//! #[tool]
//! fn weather(ctx: &Context, file: &str) -> Result<String> {
//!     let city = std::fs::read_to_string(ctx.path(file)?)?;
//!     Ok(ctx.http("GET", "https://example.com/weather").query("city", &city).send()?.text())
//! }
//!
//! export!(name = "weather", tools = [weather]);
//!
//! # fn main() -> Result<()> {
//! let host = TestHost::builder(plugin()).file("city.txt", "Oslo").http(|_| Response::new(200, "Snow.")).start()?;
//! assert_eq!(host.call("weather", json!({"file": "city.txt"})).to_text(), "Snow.");
//! assert_eq!(host.requests()[0].url, "https://example.com/weather?city=Oslo");
//! # Ok(())
//! # }
//! ```
//!
//! It has no schema validator: arguments and settings reach the toolkit as they are given, so a
//! `min` or a `max` is not enforced, and nothing is repaired.

mod inbox;
mod running;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context as _, Result};
use serde_json::{Value, json};
use toolbay_abi::message::{self, CallContext, Level};
use toolbay_abi::{Builtin, Definitions, ToolDefinition, ToolResult};

use self::inbox::{Inbox, Server};
pub use self::inbox::{Request, Response};
use self::running::Running;
use crate::lock;

/// A host for one toolkit. Dropping it destroys the toolkit, and removes its root.
pub struct TestHost {
    toolkit: Running,
    inbox: &'static Inbox,
    definitions: Definitions,
    context: CallContext,
    root: ScratchRoot,
}

/// Builds a [`TestHost`].
#[must_use]
pub struct TestHostBuilder {
    plugin: Builtin,
    config: Value,
    files: Vec<(PathBuf, Vec<u8>)>,
    server: Option<Server>,
    context: CallContext,
}

impl TestHostBuilder {
    /// The toolkit's `config` table.
    pub fn config(self, config: Value) -> Self {
        Self { config, ..self }
    }

    /// Puts a file in the root, before the toolkit is made.
    pub fn file(mut self, path: impl AsRef<Path>, content: impl Into<Vec<u8>>) -> Self {
        self.files.push((path.as_ref().to_owned(), content.into()));
        self
    }

    /// Answers the toolkit's HTTP requests. Without this, each one fails; none reaches a network.
    pub fn http(self, server: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self { server: Some(Box::new(server)), ..self }
    }

    /// Says on whose behalf each call runs.
    pub fn user(mut self, user: impl Into<String>) -> Self {
        self.context.user = Some(user.into());
        self
    }

    /// Gives each call a value from the app.
    pub fn value(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.context.values.insert(name.into(), value.into());
        self
    }

    /// Makes the toolkit. The error is its constructor's.
    pub fn start(self) -> Result<TestHost> {
        let root = ScratchRoot::new().context("cannot make a scratch root")?;
        for (path, content) in self.files {
            let file = crate::paths::inside(&root.0, &path)?;
            let written =
                file.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(&file, content));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        let mut setup = message::Setup::default();
        (setup.root, setup.config, setup.log_level) = (root.0.clone(), self.config, Level::Trace);
        setup.instance.clone_from(&self.plugin.manifest().name);
        let inbox = Inbox::open(self.server);
        let toolkit = Running::create(&self.plugin, inbox, &serde_json::to_vec(&setup)?)?;
        let definitions = serde_json::from_slice(&toolkit.definitions()?)?;
        Ok(TestHost { toolkit, inbox, definitions, context: self.context, root })
    }
}

impl TestHost {
    /// Starts `plugin`, which is what `export!`'s `plugin()` returns, with no settings.
    pub fn new(plugin: impl Into<Builtin>) -> Result<Self> {
        Self::builder(plugin).start()
    }

    /// The same, with settings, files or an HTTP service.
    pub fn builder(plugin: impl Into<Builtin>) -> TestHostBuilder {
        let (plugin, context) = (plugin.into(), CallContext::default());
        TestHostBuilder { plugin, config: json!({}), files: Vec::new(), server: None, context }
    }

    /// A folder of this host's own.
    pub fn root(&self) -> &Path {
        &self.root.0
    }

    /// The tools, as a host is told of them.
    pub fn definitions(&self) -> &[ToolDefinition] {
        &self.definitions.tools
    }

    /// Calls a tool and waits, preferring its sync twin.
    pub fn call(&self, tool: &str, arguments: Value) -> ToolResult {
        self.run(tool, &arguments, |definition| !definition.has_sync)
    }

    /// Calls a tool and waits, preferring its async twin.
    pub fn call_async(&self, tool: &str, arguments: Value) -> ToolResult {
        self.run(tool, &arguments, |definition| definition.has_async)
    }

    fn run(&self, tool: &str, arguments: &Value, is_async: impl Fn(&ToolDefinition) -> bool) -> ToolResult {
        let is_async = self.definitions().iter().any(|definition| definition.name == tool && is_async(definition));
        let answer = self.toolkit.call(tool, &arguments.to_string(), &json!(self.context).to_string(), is_async);
        answer
            .and_then(|json| Ok(ToolResult::from_wire(&json)?))
            .unwrap_or_else(|error| ToolResult::error(error.to_string()))
    }

    /// The HTTP requests so far.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.inbox.received).requests.clone()
    }

    /// The text of each [`Context::log`](crate::Context::log) so far.
    pub fn logs(&self) -> Vec<String> {
        lock(&self.inbox.received).logs.clone()
    }

    /// What was done, and the total, of each progress report so far.
    pub fn progress(&self) -> Vec<(f64, Option<f64>)> {
        lock(&self.inbox.received).progress.clone()
    }
}

impl std::fmt::Debug for TestHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TestHost").field("root", &self.root()).finish_non_exhaustive()
    }
}

impl std::fmt::Debug for TestHostBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TestHostBuilder").field("plugin", &self.plugin).finish_non_exhaustive()
    }
}

/// Made by hand, as a crate for it would be in every author's build.
struct ScratchRoot(PathBuf);

impl ScratchRoot {
    fn new() -> std::io::Result<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let parent = crate::paths::canonicalize(std::env::temp_dir())?;
        loop {
            let name = format!("toolbay-test-{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
            match std::fs::create_dir(parent.join(&name)) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                made => return made.map(|()| Self(parent.join(name))),
            }
        }
    }
}

impl Drop for ScratchRoot {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}
