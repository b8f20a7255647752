//! Lists folders and runs commands.
//!
//! At most 2 MiB of each stream is kept, and a timeout error holds the output so far. At its end, or that of the host,
//! a command's whole process group gets SIGTERM, and is killed a moment later.

mod process;
mod screen;
mod tail;

use toolbay_plugin::files::as_stored;
use toolbay_plugin::prelude::*;

use crate::tail::DEFAULT_TAIL;

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// Where commands run and listings start: a folder inside the root.
    #[serde(default)]
    working_directory: PathBuf,
}

struct Shell {
    directory: PathBuf,
}

/// Lists folders and runs commands.
#[toolkit(name = "shell", permissions(read = ["."], write = ["."], env = ["PATH", "LANG"], run))]
impl Shell {
    fn new(setup: &Setup, config: Config) -> Result<Self> {
        let directory = setup.path(&config.working_directory).context("`working_directory`")?;
        ensure!(directory.is_dir(), "`working_directory`: there is no folder {}", directory.display());
        Ok(Self { directory })
    }

    /// List a folder's entries, one a line. The names of folders end in "/".
    ///
    /// Args:
    ///     directory: The folder, relative to the working directory.
    #[tool(read_only, open_world = false)]
    fn list_files(&self, ctx: &Context, #[arg(default = ".")] directory: &str) -> Result<String> {
        let base = self.directory.strip_prefix(ctx.root()).unwrap_or(&self.directory);
        let entries = ctx.path(as_stored(ctx.root(), base.join(directory)))?.read_dir();
        let mut names = Vec::new();
        for entry in entries.with_context(|| format!("cannot list `{directory}`"))? {
            let entry = entry?;
            if entry.file_name() == ".toolbay" {
                continue;
            }
            let slash = if entry.path().is_dir() { "/" } else { "" };
            names.push(format!("{}{slash}", entry.file_name().display()));
        }
        if names.is_empty() {
            return Ok("The folder is empty.".to_owned());
        }
        names.sort();
        Ok(names.join("\n"))
    }

    /// Run a program and return the end of its output. No shell is involved: for pipes, globs or
    /// variables, use ["sh", "-c", "..."].
    ///
    /// Args:
    ///     args: The program, then each argument, such as ["ls", "-la"].
    ///     tail: How many of the last lines to return.
    #[tool(destructive, open_world)]
    fn run_shell_command(
        &self,
        ctx: &Context,
        #[schemars(length(min = 1))] args: Vec<String>,
        #[schemars(extend("default" = DEFAULT_TAIL))] tail: Option<usize>,
    ) -> Result<ToolResult> {
        let output = process::run(ctx, &self.directory, &args)?;
        let stdout = output.stdout.last_lines(tail);
        let stderr = output.stderr.last_lines(tail);
        let both = section("stdout", &stdout) + &section("stderr", &stderr);
        let Some(status) = output.status else {
            // After a timeout, the host puts its own words in place of the first block.
            let mut result = ToolResult::error("The command was stopped.");
            if !both.is_empty() {
                result.content.push(Content::text(both.trim_start()));
            }
            return Ok(result);
        };
        if !status.success() {
            let how = match status.code() {
                Some(code) => format!("exited with code {code}"),
                None => format!("was ended by {status}"),
            };
            bail!("The command {how}.{both}");
        }
        if stdout.is_empty() {
            return Ok(ToolResult::text(both.trim_start()));
        }
        Ok(ToolResult::text(stdout + &section("stderr", &stderr)))
    }
}

/// `text` under a title, starting on a new line; nothing if `text` is empty.
fn section(title: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("\n{title}:\n{text}") }
}

export!(Shell);
