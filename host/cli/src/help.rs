//! The help's list of commands, in groups by who needs them.

use clap::{Command, CommandFactory, Parser};

use crate::cli::Cli;

const GROUPS: [(&str, &[&str]); 5] = [
    ("Get tools", &["init", "search", "install", "import", "login", "logout", "update", "rollback", "remove", "clean"]),
    ("Use them", &["list", "call", "connect", "serve", "run", "chat"]),
    ("See and decide what they may do", &["status", "inspect", "allow", "trust", "log", "doctor"]),
    ("Write and publish a toolkit", &["new", "dev", "check", "keygen", "pack", "index", "push"]),
    ("Other", &["completions"]),
];

/// Reads the command line, or prints the help or an error and exits. Only then is the help put together.
pub fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| grouped().try_get_matches().err().unwrap_or(error).exit())
}

fn grouped() -> Command {
    let command = Cli::command();
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (title, names) in GROUPS {
        template += &format!("\n{title}:\n");
        for name in names {
            let about = command.find_subcommand(name).and_then(Command::get_about).map(ToString::to_string);
            template += &format!("  {name:<12} {}\n", about.unwrap_or_default());
        }
    }
    command.help_template(template + "\nOptions:\n{options}")
}
