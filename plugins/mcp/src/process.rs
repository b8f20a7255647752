//! A server's program.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Read};
use std::process::{ChildStderr, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolbay_plugin::prelude::*;
use toolbay_plugin::process::Group;
use toolbay_plugin::tracing::Level;

use crate::config::Config;
use crate::python;
use crate::stdio::{Input, Pipes};

/// How long a program has to end by itself once its input is closed, and then after SIGTERM.
const AFTER_END_OF_INPUT: Duration = Duration::from_secs(2);
const AFTER_SIGTERM: Duration = Duration::from_secs(3);
/// How long the last output of a program that has ended may take.
const GRACE: Duration = Duration::from_millis(500);
/// With less room than this, Python could save half of a module that it has compiled, and then never start again.
#[cfg(unix)]
const ROOM_FOR_COMPILED_MODULES: u64 = 256 << 20;
const POLL: Duration = Duration::from_millis(5);
const SLOW_POLL: Duration = Duration::from_millis(200);
/// A host cuts an error that is much longer.
const KEPT_BYTES: usize = 1500;
const LONGEST_LOG_LINE: u64 = 16 * 1024;
const COMPILED_MODULES: &str = "PYTHONPYCACHEPREFIX";
/// In the toolkit's private folder.
const OWN_COMPILED_MODULES: &str = "home/.cache/python";
const USUAL_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// All that it takes to start the program.
pub struct Launcher {
    program: PathBuf,
    arguments: Vec<OsString>,
    variables: BTreeMap<OsString, OsString>,
    folder: PathBuf,
}

impl Launcher {
    pub fn new(setup: &Setup, config: &Config) -> Result<Self> {
        let mut folder = config.cwd.as_ref().map_or_else(|| setup.root().to_owned(), |cwd| setup.root().join(cwd));
        let mut words = config.command.iter();
        let mut program = PathBuf::from(words.next().map_or(python::USUAL_INTERPRETER, String::as_str));
        if program.components().count() > 1 {
            program = folder.join(program);
        }
        let mut arguments: Vec<OsString> =
            words.chain(&config.args).map(|word| with_places(word, setup)).collect::<Result<_>>()?;
        let mut variables = missing_variables(setup, &program)?;
        // Many programs look for their settings where they start, and fail if they may not.
        if let (None, Some(home)) = (&config.cwd, variables.get(OsStr::new("HOME")))
            && folder.read_dir().is_err()
        {
            folder = home.into();
        }
        if let Some(target) = &config.python {
            python::add_server(&mut arguments, &mut variables, &setup.root().join(target), setup.root());
        }
        for (name, value) in &config.env {
            variables.insert(name.into(), with_places(value, setup)?);
        }
        Ok(Self { program, arguments, variables, folder })
    }

    fn compiled_modules(&self) -> Option<&Path> {
        self.variables.get(OsStr::new(COMPILED_MODULES)).map(Path::new)
    }

    #[cfg(unix)]
    fn is_short_of_room(&self) -> bool {
        let folder = self.compiled_modules().unwrap_or(&self.folder);
        let disk = folder.ancestors().find_map(|existing| rustix::fs::statvfs(existing).ok());
        disk.is_some_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) < ROOM_FOR_COMPILED_MODULES)
    }

    #[cfg(not(unix))]
    fn is_short_of_room(&self) -> bool {
        false
    }

    /// Call it after a start has failed, as one of them may be cut off.
    pub fn forget_compiled_modules(&self) {
        if let Some(folder) = self.compiled_modules().filter(|folder| folder.ends_with(OWN_COMPILED_MODULES)) {
            let _ = std::fs::remove_dir_all(folder);
        }
    }

    pub fn start(&self, ctx: &Context) -> Result<(Process, Pipes)> {
        ensure!(self.folder.is_dir(), "`cwd` is {}, which is no folder that it can see", self.folder.display());
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).envs(&self.variables).current_dir(&self.folder);
        if self.is_short_of_room() {
            command.env("PYTHONDONTWRITEBYTECODE", "1");
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut group = Group::spawn(command).map_err(|error| {
            anyhow!(
                "cannot run `{}`: {error}. `command` is a list, with the program first; in the sandbox, give its whole path",
                self.program.display()
            )
        })?;
        let stdin = group.take_stdin().context("no standard input")?;
        let stdout = group.take_stdout().context("no standard output")?;
        let stderr = group.take_stderr().context("no standard error")?;

        let output = Arc::new(Mutex::new(VecDeque::new()));
        let (ctx_for_errors, kept) = (ctx.clone(), Arc::clone(&output));
        let error_reader = thread::Builder::new().spawn(move || read_errors(&ctx_for_errors, stderr, &kept))?;
        let pipes = Pipes::new(ctx.clone(), stdin, stdout)?;
        Ok((Process { group: Mutex::new(Some(group)), input: pipes.input(), output, error_reader }, pipes))
    }
}

/// Fills in the folders whose paths differ between a team's machines.
fn with_places(text: &str, setup: &Setup) -> Result<OsString> {
    let mut text = text.replace("{toolbay.root}", &setup.root().to_string_lossy());
    if text.contains("{toolbay.state}") {
        text = text.replace("{toolbay.state}", &setup.state_dir()?.to_string_lossy());
    }
    Ok(text.into())
}

/// The sandbox passes on no `HOME` and no `PATH`, and few programs run without. The home is a private one, which
/// also holds the caches of `uvx` and `npx`.
fn missing_variables(setup: &Setup, program: &Path) -> Result<BTreeMap<OsString, OsString>> {
    let mut variables = BTreeMap::new();
    if cfg!(windows) {
        return Ok(variables);
    }
    if let Ok(state) = setup.state_dir()
        && std::env::var_os("HOME").is_none_or(|home| state.join("home") == home)
    {
        let home = state.join("home");
        std::fs::create_dir_all(&home).with_context(|| format!("cannot make {}", home.display()))?;
        // Python cannot save what it compiles in a read-only environment, and would compile it at every start.
        variables.insert(COMPILED_MODULES.into(), state.join(OWN_COMPILED_MODULES).into());
        variables.insert("HOME".into(), home.into());
    }
    if std::env::var_os("PATH").is_none() {
        let beside = program.parent().filter(|folder| folder.is_absolute());
        variables.insert("PATH".into(), std::env::join_paths(beside.into_iter().chain(USUAL_PATH.map(Path::new)))?);
    }
    Ok(variables)
}

/// Logs each line, and keeps the last bytes.
fn read_errors(ctx: &Context, stderr: ChildStderr, kept: &Mutex<VecDeque<u8>>) {
    let mut stderr = BufReader::new(stderr);
    let mut line = Vec::new();
    while stderr.by_ref().take(LONGEST_LOG_LINE).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        ctx.log(Level::INFO, String::from_utf8_lossy(&line).trim_end());
        let mut kept = kept.lock();
        kept.extend(line.drain(..));
        let excess = kept.len().saturating_sub(KEPT_BYTES);
        kept.drain(..excess);
    }
}

/// The running program. Dropping it kills it, with all that it has started.
pub struct Process {
    group: Mutex<Option<Group>>,
    input: Input,
    output: Arc<Mutex<VecDeque<u8>>>,
    error_reader: JoinHandle<()>,
}

impl Process {
    fn status(&self) -> Option<ExitStatus> {
        self.group.lock().as_mut()?.try_wait().ok()?
    }

    pub fn has_ended(&self) -> bool {
        self.status().is_some()
    }

    /// Waits until it has ended, and what it wrote has been read. A child of its own may keep the pipes open.
    pub async fn ended(&self) {
        while !self.has_ended() {
            tokio::time::sleep(SLOW_POLL).await;
        }
        tokio::time::sleep(GRACE).await;
    }

    /// How it ended, to follow "the server". Its output is closed, so its status and its last words are near.
    pub async fn ending(&self) -> String {
        let began = Instant::now();
        while (self.status().is_none() || !self.error_reader.is_finished()) && began.elapsed() < GRACE {
            tokio::time::sleep(POLL).await;
        }
        match self.status() {
            Some(status) => format!("ended ({status})"),
            None => "closed its connection".to_owned(),
        }
    }

    /// The end of its error output, to follow a message.
    pub fn last_output(&self) -> String {
        let mut kept = self.output.lock();
        let mut text = String::from_utf8_lossy(kept.make_contiguous()).into_owned();
        if kept.len() == KEPT_BYTES {
            text.replace_range(..text.find('\n').unwrap_or(0), "…");
        }
        if text.trim().is_empty() { String::new() } else { format!(". Its error output ends:\n{}", text.trim_end()) }
    }

    /// As MCP asks: closes its input, then sends SIGTERM, and then kills what is left. It blocks.
    pub fn stop(&self) {
        self.input.close();
        let Some(mut group) = self.group.lock().take() else { return };
        let began = Instant::now();
        while matches!(group.try_wait(), Ok(None)) && began.elapsed() < AFTER_END_OF_INPUT {
            thread::sleep(POLL);
        }
        group.terminate(AFTER_SIGTERM);
    }
}
