//! `chat`: one turn for each line.

use std::io::{BufRead, BufReader, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};
use toolbay::{CancellationToken, HostBuilder};
use toolbay_agent::Error;
use toolbay_system::locks::Mutex;

use super::Session;
use crate::cli::AgentArgs;
use crate::signals;
use crate::streams::Streams;
use crate::terminal::printable;

/// The turn under way, as the signal handler sees it.
struct RunningTurn {
    stop: CancellationToken,
    /// A signal has asked for the chat to end after this turn.
    ends_chat: bool,
}

pub fn chat(host: HostBuilder, args: &AgentArgs, streams: &Streams) -> Result<ExitCode> {
    let mut session = Session::new(host.watch(true), args, streams)?;
    let is_interactive = streams.input.is_terminal();
    let running = Arc::new(Mutex::new(None));
    handle_signals(Arc::clone(&running), is_interactive)?;

    let lines: Box<dyn Iterator<Item = Result<String>>> = if is_interactive {
        Box::new(typed_lines()?)
    } else {
        Box::new(BufReader::new(&streams.input).lines().map(|line| Ok(line?)))
    };
    let mut last_turn = None;
    let mut code = ExitCode::SUCCESS;
    for line in lines {
        let line = line?;
        match line.trim() {
            "" => continue,
            "/exit" | "/quit" => break,
            _ => {}
        }
        let stop = CancellationToken::new();
        *running.lock() = Some(RunningTurn { stop: stop.clone(), ends_chat: false });
        let ended = session.turn(&line, &stop)?;
        if let Err(error) = &ended {
            let prefix = if matches!(error, Error::Cancelled) { "" } else { "error: " };
            eprintln!("{prefix}{}", printable(&error.to_string()));
            if !is_interactive {
                code = ExitCode::FAILURE;
            }
        }
        last_turn = Some(ended);
        if running.lock().take().is_some_and(|turn| turn.ends_chat) {
            code = signals::INTERRUPTED.into();
            break;
        }
    }
    session.print_transcript(last_turn.as_ref())?;
    Ok(code)
}

/// Ctrl-C on a terminal cancels the turn. Any other signal ends the chat, after the turn's clean-up. A second signal,
/// or one between turns, ends the process at once.
fn handle_signals(running: Arc<Mutex<Option<RunningTurn>>>, is_interactive: bool) -> std::io::Result<()> {
    signals::on_signal(move |is_ctrl_c| match running.lock().as_mut() {
        Some(turn) if !turn.stop.is_cancelled() => {
            turn.ends_chat = !(is_ctrl_c && is_interactive);
            turn.stop.cancel();
        }
        _ => std::process::exit(signals::INTERRUPTED.into()),
    })
}

/// The lines that a person types, with editing and history.
fn typed_lines() -> Result<impl Iterator<Item = Result<String>>> {
    // Standard input was taken from plugins, so the editor opens the terminal itself.
    let mut editor =
        DefaultEditor::with_config(Config::builder().behavior(Behavior::PreferTerm).auto_add_history(true).build())?;
    // A chat works without its history.
    let history = history_file();
    if let Some(file) = &history {
        let _ = editor.load_history(file);
    }
    eprintln!("Ctrl-C cancels a turn, and Ctrl-D ends the chat.");
    Ok(std::iter::from_fn(move || match editor.readline("> ") {
        Ok(line) => {
            if let Some(file) = &history {
                let _ = editor.append_history(file);
            }
            Some(Ok(line))
        }
        Err(ReadlineError::Interrupted) => Some(Ok(String::new())),
        Err(ReadlineError::Eof) => None,
        Err(error) => Some(Err(error.into())),
    }))
}

fn history_file() -> Option<PathBuf> {
    let folder = dirs::data_local_dir()?.join("toolbay/chat");
    std::fs::create_dir_all(&folder).ok()?;
    Some(folder.join("history"))
}
