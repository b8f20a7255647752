//! `run` and `chat`: `options` builds the agent, and on a terminal a `dashboard` shows its work,
//! with replies in `markdown`.

mod chat;
mod dashboard;
mod input;
mod markdown;
mod options;

use std::collections::HashSet;
use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Map, json};
use toolbay::{CancellationToken, Decision, HostBuilder};
use toolbay_agent::{Agent, Conversation, Error, Need, OpenCall, Outcome};
use toolbay_system::locks::Mutex;

pub use self::chat::chat;
use self::dashboard::Dashboard;
use self::options::Configured;
use crate::cli::AgentArgs;
use crate::streams::Streams;
use crate::terminal::{Consent, Person, print, printable};
use crate::{Usage, signals};

pub fn run(host: HostBuilder, prompt: &str, args: &AgentArgs, streams: &Streams) -> Result<ExitCode> {
    let piped = if prompt == "-" { input::read_all(&streams.input)? } else { input::read_if_piped(&streams.input)? };
    let prompt = match prompt {
        "-" => piped.clone(),
        task if piped.trim().is_empty() => task.to_owned(),
        task => format!("{task}\n\n{piped}"),
    };
    if prompt.trim().is_empty() {
        return Err(Usage("the prompt is empty; say what to do".to_owned()).into());
    }
    let mut session = Session::new(host, args, streams)?;
    if !piped.is_empty() {
        session.person = Person::behind_a_pipe();
    }
    let ended = session.turn(&prompt, &signals::stop_token()?)?;
    session.print_transcript(Some(&ended))?;
    match ended {
        Ok(_) => Ok(ExitCode::SUCCESS),
        Err(Error::Cancelled) => Ok(signals::INTERRUPTED.into()),
        Err(error) => Err(error.into()),
    }
}

/// One conversation with the agent: one turn for `run`, and many for `chat`.
struct Session<'a> {
    agent: Agent,
    conversation: Conversation,
    dashboard: Option<Arc<Dashboard>>,
    person: Option<Person>,
    /// The tools that the person has allowed for the rest of this conversation.
    always_allowed: HashSet<String>,
    as_json: bool,
    streams: &'a Streams,
}

impl<'a> Session<'a> {
    fn new(mut builder: HostBuilder, args: &AgentArgs, streams: &'a Streams) -> Result<Self> {
        if args.yes {
            builder = builder.on_confirm(|_| async { Decision::Allow });
        }
        let host = builder.build()?;
        let Configured { mut agent, max_loops } = options::configure(&host, args)?;
        super::explain_missing_tools(&host);
        let is_watched = !args.json && streams.output.is_terminal() && std::io::stderr().is_terminal();
        let dashboard = if is_watched { Some(Dashboard::new(streams.output.try_clone()?, max_loops)) } else { None };
        if let Some(dashboard) = dashboard.clone() {
            agent = agent.on_event(move |event| dashboard.show(event));
        }
        Ok(Self {
            agent,
            conversation: Conversation::new(),
            dashboard,
            person: Person::at(&streams.input),
            always_allowed: HashSet::new(),
            as_json: args.json,
            streams,
        })
    }

    /// Runs one prompt to its end, and prints the answer. The outer error is a failure to print, and the inner one is
    /// the agent's.
    fn turn(&mut self, prompt: &str, stop: &CancellationToken) -> Result<Result<Outcome, Error>> {
        let mut agent = self.agent.clone().cancel_on(stop.clone());
        // A question whose tool has ended must not go on reading the terminal after this turn.
        let turn_is_over = stop.child_token();
        let _ends_questions = turn_is_over.clone().drop_guard();
        if let Some(person) = self.person.clone() {
            let dashboard = self.dashboard.clone();
            // Several calls may run at once.
            let terminal = Mutex::new(());
            agent = agent.on_ask(move |question| {
                let _turn = terminal.lock();
                let ask = || person.answer(&question, &turn_is_over);
                std::future::ready(dashboard.as_ref().map_or_else(ask, |dashboard| dashboard.make_room_for(ask)))
            });
        }
        let mut ended = agent.run(&mut self.conversation, prompt);
        while let Ok(Outcome::Paused) = ended {
            if let Some(dashboard) = &self.dashboard {
                dashboard.pause();
            }
            for call in self.conversation.waiting() {
                answer_waiting_call(call, self.person.as_ref(), &mut self.always_allowed, stop);
            }
            ended = agent.resume(&mut self.conversation);
        }
        if let Some(dashboard) = &self.dashboard {
            dashboard.end_turn(&ended);
        } else if !self.as_json {
            match &ended {
                Ok(outcome) => print(&self.streams.output, &outcome.text())?,
                Err(Error::CutOff(text)) => print(&self.streams.output, text)?,
                Err(_) => {}
            }
        }
        Ok(ended)
    }

    fn print_transcript(&self, last: Option<&Result<Outcome, Error>>) -> Result<()> {
        if self.as_json {
            let transcript = json!({
                "answer": last.and_then(|ended| ended.as_ref().ok()).map(Outcome::text),
                "error": last.and_then(|ended| ended.as_ref().err()).map(Error::to_string),
                "messages": self.conversation.messages(),
                "usage": self.conversation.usage(),
            });
            print(&self.streams.output, &format!("{transcript:#}"))?;
        }
        Ok(())
    }
}

/// Gives a call the confirmation or the values that it waits for, or refuses it.
fn answer_waiting_call(
    call: &mut OpenCall,
    person: Option<&Person>,
    always_allowed: &mut HashSet<String>,
    stop: &CancellationToken,
) {
    let tool = call.call().name.clone();
    match call.need().cloned() {
        Some(Need::Confirmation { .. }) if always_allowed.contains(&tool) => call.confirm(),
        Some(Need::Confirmation { arguments, .. }) => {
            match person.map(|person| person.decides(&tool, &arguments, stop)) {
                Some(Consent::Once) => call.confirm(),
                Some(Consent::Always) => {
                    always_allowed.insert(tool);
                    call.confirm();
                }
                Some(Consent::No) => call.refuse("The user declined."),
                None => {
                    let notice =
                        format!("Refused {tool} {arguments}: it needs confirmation. Use a terminal, or pass --yes.");
                    eprintln!("{}", printable(&notice));
                    call.refuse("It needs the user's confirmation, and nobody can be asked. The user can pass --yes.");
                }
            }
        }
        Some(Need::Input { schema, .. }) => {
            let mut fields = Map::new();
            if let Some(person) = person {
                eprintln!("{tool} needs some values from you.");
                person.fill_in(&schema, &mut fields, stop);
            }
            call.fill_in(fields);
        }
        _ => call.refuse("Only an app that implements it can run it."),
    }
}
