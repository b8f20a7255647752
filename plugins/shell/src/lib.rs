//! Lists folders and runs commands.

mod process;
mod tail;

use toolbay_plugin::prelude::*;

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
        let entries = ctx.path(base.join(directory))?.read_dir();
        let mut names = Vec::new();
        for entry in entries.with_context(|| format!("cannot list `{directory}`"))? {
            let entry = entry?;
            if entry.file_name() != ".toolbay" {
                names.push(format!("{}{}", entry.file_name().display(), if entry.path().is_dir() { "/" } else { "" }));
            }
        }
        names.sort();
        Ok(if names.is_empty() { "The folder is empty.".to_owned() } else { names.join("\n") })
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
        #[arg(default = 100)] tail: usize,
    ) -> Result<String> {
        let ended = process::run(ctx, &self.directory, &args)?;
        let (out, err) = (ended.stdout.last_lines(tail), ended.stderr.last_lines(tail));
        let section = |title: &str, text: &str| {
            if text.is_empty() { String::new() } else { format!("\n{title}:\n{text}") }
        };
        match ended.status.code() {
            Some(0) if out.is_empty() => Ok(section("stderr", &err).trim_start().to_owned()),
            Some(0) => Ok(out + &section("stderr", &err)),
            code => {
                let how = code.map_or_else(
                    || format!("was ended by {}", ended.status),
                    |code| format!("exited with code {code}"),
                );
                bail!("The command {how}.{}{}", section("stdout", &out), section("stderr", &err))
            }
        }
    }
}

export!(Shell);
