//! Builds the host and the plugins, and uses them as a person would.

use std::fs;
use std::path::Path;

use crate::places::{PLUGINS, built, empty, library, target, workspace};
use crate::shell::{self, Result, command};

const STEPS: [&[&str]; 9] = [
    &["status"],
    &["list"],
    &["call", "add", "a=2", "b=40"],
    &["call", "current_time"],
    &["call", "run_shell_command", r#"{"args": ["sh", "-c", "echo Hello from a plugin | tee hello.txt"]}"#],
    &["call", "add_journal_entry", "content=Tried Toolbay, and the first call worked.", "mood=glad"],
    &["call", "list_files", "directory=."],
    &["call", "search", "query=first call"],
    &["list", "add", "--format", "anthropic"],
];

pub fn run() -> Result {
    crate::tools::system(&[("cc", "gcc"), ("make", "make")])?;
    shell::build()?;
    let root = empty(target("demo")?)?;
    let plugins = empty(root.join(".toolbay/plugins"))?;
    for file in PLUGINS.map(library) {
        fs::copy(built()?.join(&file), plugins.join(&file))?;
    }
    shell::run(command("make").args(["--silent", "-C", "plugins/c"]))?;
    fs::copy(workspace().join("plugins/c/libtoolbay_clock.so"), plugins.join(library("clock")))?;

    let shown = |path: &Path| match path.strip_prefix(workspace()) {
        Ok(inside) => format!("\"$PWD\"/{}", quoted(&inside.to_string_lossy())),
        Err(_) => quoted(&path.to_string_lossy()),
    };
    println!("\n# The plugins are in .toolbay/plugins/ of a scratch root. To follow along:");
    println!("$ export PATH={}:\"$PATH\" TOOLBAY_ROOT={}", shown(&built()?), shown(&root));
    for step in STEPS {
        println!("\n$ toolbay {}", step.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "));
        shell::run(command(built()?.join("toolbay")).env("TOOLBAY_ROOT", &root).args(step))?;
    }
    Ok(())
}

fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=./".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
