//! `chat`: one turn for each line.

use std::io::{BufRead, BufReader, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};
use toolbay::{CancellationToken, HostBuilder};
use toolbay_agent::Error;

use super::Session;
use crate::cli::AgentArgs;
use crate::signals;
use crate::streams::Streams;
use crate::terminal::printable;

pub fn chat(host: HostBuilder, args: &AgentArgs, streams: &Streams) -> Result<ExitCode> {
    let mut session = Session::new(host.watch(true), args, streams)?;
    let (is_typed, running) = (streams.input.is_terminal(), Arc::new(Mutex::new(None::<(CancellationToken, bool)>)));
    let set_running = |turn| std::mem::replace(&mut *running.lock().unwrap_or_else(PoisonError::into_inner), turn);
    let signalled = Arc::clone(&running);
    // Ctrl-C on a terminal cancels the turn. Any other signal ends the chat, after the turn's clean-up.
    signals::on_signal(move |is_ctrl_c| match &mut *signalled.lock().unwrap_or_else(PoisonError::into_inner) {
        Some((turn, ends_chat)) if !turn.is_cancelled() => {
            *ends_chat = !(is_ctrl_c && is_typed);
            turn.cancel();
        }
        _ => std::process::exit(signals::INTERRUPTED.into()),
    })?;

    let lines: Box<dyn Iterator<Item = Result<String>>> = match is_typed {
        true => Box::new(typed_lines()?),
        false => Box::new(BufReader::new(&streams.input).lines().map(|line| Ok(line?))),
    };
    let (mut last, mut code) = (None, 0);
    for line in lines {
        let (line, stop) = (line?, CancellationToken::new());
        match line.trim() {
            "" => continue,
            "/exit" | "/quit" => break,
            _ => set_running(Some((stop.clone(), false))),
        };
        let ended = last.insert(session.turn(&line, &stop)?);
        if let Err(error) = ended {
            eprintln!(
                "{}{}",
                if matches!(error, Error::Cancelled) { "" } else { "error: " },
                printable(&error.to_string())
            );
            code = u8::from(!is_typed);
        }
        if let Some((_, true)) = set_running(None) {
            code = signals::INTERRUPTED;
            break;
        }
    }
    session.print_transcript(last.as_ref())?;
    Ok(code.into())
}

fn typed_lines() -> Result<impl Iterator<Item = Result<String>>> {
    // Standard input was taken from plugins, so the editor opens the terminal itself.
    let mut editor =
        DefaultEditor::with_config(Config::builder().behavior(Behavior::PreferTerm).auto_add_history(true).build())?;
    // A chat works without its history.
    let history = history_file();
    let _ = history.as_ref().map(|file| editor.load_history(file));
    eprintln!("Ctrl-C cancels a turn, and Ctrl-D ends the chat.");
    Ok(std::iter::from_fn(move || match editor.readline("> ") {
        Ok(line) => {
            let _ = history.as_ref().map(|file| editor.append_history(file));
            Some(Ok(line))
        }
        Err(ReadlineError::Interrupted) => Some(Ok(String::new())),
        Err(ReadlineError::Eof) => None,
        Err(error) => Some(Err(error.into())),
    }))
}

fn history_file() -> Option<PathBuf> {
    let folder = dirs::data_local_dir()?.join("toolbay/chat");
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join("history"))
}
