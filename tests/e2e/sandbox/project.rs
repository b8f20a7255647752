//! A git repository with `files` and `shell`, set up as the README does it, on each kind of system.

use std::ops::Deref;
use std::process::Command;

use serde_json::{Value, json};
use toolbay_tests::{Ran, Scratch, Stdio};

pub struct Project {
    scratch: Scratch,
    /// In the words of `without.c`; `None` is the system as it is.
    lacks: Option<&'static str>,
}

/// `cargo xtask platforms kernels` sets `REAL_SYSTEM`, as there the systems are real ones.
pub fn on_each_system(test: impl Fn(&Project)) {
    let simulated = if std::env::var_os("REAL_SYSTEM").is_some() { &[][..] } else { &["ubuntu", "docker"] };
    for lacks in [None].into_iter().chain(simulated.iter().copied().map(Some)) {
        println!("without {lacks:?}");
        test(&Project::new(lacks));
    }
}

impl Project {
    pub fn new(lacks: Option<&'static str>) -> Self {
        let project = Self { scratch: Scratch::default(), lacks };
        project
            .write("notes.txt", "one\n")
            .write(project.outside("home/.gitconfig"), "[user]\nname = Ada\nemail = a@a.invalid\n");
        project.sh("git init -q");
        for words in [&["init"][..], &["install", "files", "--yes"], &["install", "shell", "--yes"]] {
            project.run(words).exits(0);
        }
        project.sh("git add .; git commit -qm first");
        project
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command =
            self.lacks.map_or_else(|| self.scratch.command(args), |lacks| self.command_without(lacks, args));
        command.env("PATH", "/usr/bin:/bin");
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args), "")
    }

    pub fn serve(&self) -> Stdio {
        self.serve_with(&[])
    }

    pub fn serve_with(&self, variables: &[(&str, &str)]) -> Stdio {
        Stdio::of(self, self.command(&["serve"]).envs(variables.iter().copied())).greet(json!({}))
    }

    /// Whether `doctor` lists a limit with these words.
    pub fn is_limited(&self, words: &str) -> bool {
        self.run(&["doctor", "--json"]).json()["limits"].to_string().contains(words)
    }

    /// Runs the command that `result` names, as a user would paste it.
    #[track_caller]
    pub fn follow_advice(&self, result: &str) {
        let advice =
            result.split('`').find(|part| part.starts_with("toolbay allow ")).unwrap_or_else(|| panic!("{result}"));
        self.sh(&advice.replacen("toolbay", &format!("'{}'", toolbay_tests::binary("toolbay").display()), 1));
    }
}

impl Deref for Project {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

/// All the text of a call that must fail.
#[track_caller]
pub fn refusal(session: &mut Stdio, tool: &str, arguments: Value) -> String {
    let answer = session.request("tools/call", json!({"name": tool, "arguments": arguments}));
    assert_eq!(answer["result"]["isError"], true, "{answer}");
    answer["result"]["content"].as_array().unwrap().iter().filter_map(|block| block["text"].as_str()).collect()
}
