//! A program that has run, and one that is running.

use std::fs;
use std::io::Write;
use std::process::{Child, Command};

use serde_json::Value;

/// A program that has ended, with what it printed.
#[derive(Debug)]
pub struct Ran {
    /// -1 if a signal ended it.
    pub code: i32,
    pub out: String,
    pub err: String,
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

    /// A line of its status in `/proc`, in bytes. `VmHWM` is the peak of its resident memory.
    pub fn memory(&self, kind: &str) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let (_, rest) = status.split_once(&format!("{kind}:")).unwrap();
        let kibibytes: usize = rest.split_whitespace().next().unwrap().parse().unwrap();
        kibibytes * 1024
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
