//! A root and a home folder of a test's own.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use toolbay::{Host, HostBuilder, Isolation};

use crate::{binary, cc, library};

pub struct Scratch {
    folder: tempfile::TempDir,
    pub root: PathBuf,
    pub mode: Isolation,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new(Isolation::None)
    }
}

impl Scratch {
    /// `mode` is the isolation of each toolkit that [`toolkit`](Self::toolkit) adds.
    pub fn new(mode: Isolation) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("my café");
        fs::create_dir_all(root.join(".toolbay/plugins")).unwrap();
        Self { folder, root, mode }
    }

    /// A path beside the root.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub fn plugin_path(&self, name: &str) -> PathBuf {
        self.root.join(".toolbay/plugins").join(name)
    }

    /// Writes a file in the root, in one step.
    pub fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> &Self {
        let (path, draft) = (self.root.join(path), self.outside("draft"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, bytes).and_then(|()| fs::rename(draft, path)).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_default()
    }

    pub fn settings(&self, text: impl AsRef<[u8]>) -> &Self {
        self.write(".toolbay/config.toml", text)
    }

    pub fn plugin(&self, name: &str) -> &Self {
        std::os::unix::fs::symlink(library(name), self.plugin_path(&format!("lib{name}.so"))).unwrap();
        self
    }

    /// Adds a plugin and its table. A sandboxed one is granted `allow`.
    pub fn toolkit(&self, name: &str, allow: &str, table: &str) -> &Self {
        self.plugin(name).table(name, allow, table)
    }

    pub fn table(&self, name: &str, allow: &str, table: &str) -> &Self {
        let allow = if self.mode == Isolation::Sandbox { format!("allow = {{ {allow} }}\n") } else { String::new() };
        self.settings(format!(
            "{}[toolkits.{name}]\nisolation = \"{}\"\n{allow}{table}\n",
            self.read(".toolbay/config.toml"),
            self.mode
        ))
    }

    /// Builds `answer.c` as the plugin `name`.
    pub fn c_plugin(&self, file: &str, name: &str, flags: &[&str]) -> &Self {
        cc("answer.c", &self.plugin_path(file), &[&[format!("-DNAME=\"{name}\"").as_str()], flags].concat());
        self
    }

    pub fn builder(&self) -> HostBuilder {
        Host::builder()
            .root(&self.root)
            .cache_dir(self.outside("home/.cache/toolbay"))
            .worker_program(binary("toolbay"))
    }

    pub fn host(&self) -> Host {
        self.builder().build().unwrap()
    }

    /// A program with this test's home folder and nothing else of the environment but `PATH`.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.outside("home"));
        command.current_dir(self.folder.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(binary("toolbay"));
        command.arg("--root").arg(&self.root).args(args);
        command
    }

    pub fn cli(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args), "")
    }

    /// Runs `toolbay` on a real terminal, and types each answer once its question shows.
    pub fn on_terminal(&self, args: &[&str], dialogue: &[(&str, &str)]) -> Ran {
        let mut command = self.program("python3");
        command
            .env("TERM", "xterm")
            .arg(crate::workspace().join("tests/src/terminal.py"))
            .arg(serde_json::to_string(dialogue).unwrap());
        Ran::of(command.arg(binary("toolbay")).arg("--root").arg(&self.root).args(args), "")
    }
}

impl Ran {
    pub fn of(command: &mut Command, input: &str) -> Self {
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // The program may end without reading it.
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            child.wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), out: text(&output.stdout), err: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// A process that ends with its test.
pub struct Started(pub Child);

impl Started {
    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        crate::eventually("the process ends", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }

    /// The number of its entries in `/proc`, such as `task` or `fd`.
    pub fn count(&self, kind: &str) -> usize {
        fs::read_dir(format!("/proc/{}/{kind}", self.0.id())).unwrap().count()
    }

    /// In bytes, of a `kind` such as `VmHWM`, the peak.
    pub fn memory(&self, kind: &str) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        status.split(&format!("{kind}:")).nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap()
            << 10
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
