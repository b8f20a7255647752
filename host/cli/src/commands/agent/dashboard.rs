//! A run on a terminal. What has ended scrolls up; below it, a few live lines show what goes on.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use console::{Term, style, truncate_str};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use toolbay::{CallResult, Event};
use toolbay_agent::{AgentEvent, Error, ModelEvent, Outcome, Usage};
use toolbay_system::locks::Mutex;

use super::markdown;
use crate::terminal::printable;

/// The most live lines of a reply, and of calls.
const LIVE_LINES: usize = 8;
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// How long each frame of the live lines shows.
const FRAME: Duration = Duration::from_millis(80);

pub struct Dashboard {
    output: File,
    state: Arc<Mutex<State>>,
    /// Draws the live lines. Absent while a person is asked, and between turns.
    live: Mutex<Option<ProgressBar>>,
    /// Set while a person is asked and other calls go on: the lines of those that have ended meanwhile.
    held_back: Mutex<Option<Vec<String>>>,
}

/// The turn so far.
#[derive(Default)]
struct State {
    max_loops: usize,
    loops: usize,
    began: Option<Instant>,
    usage: Usage,
    /// The reply that is arriving.
    text: String,
    running: BTreeMap<usize, RunningCall>,
}

struct RunningCall {
    label: String,
    began: Instant,
    progress: String,
}

impl Dashboard {
    pub fn new(output: File, max_loops: usize) -> Arc<Self> {
        Arc::new(Self {
            output,
            state: Arc::new(Mutex::new(State { max_loops, ..State::default() })),
            live: Mutex::default(),
            held_back: Mutex::default(),
        })
    }

    pub fn show(&self, event: AgentEvent<'_>) {
        // Drawing takes the state's lock, so that is released first.
        let finished = self.state.lock().apply(event);
        let mut held_back = self.held_back.lock();
        if let Some(lines) = &mut *held_back {
            return lines.extend(finished);
        }
        let mut live = self.live.lock();
        let bar = live.get_or_insert_with(|| self.start_drawing());
        if let Some(text) = finished {
            bar.suspend(|| self.print(&text));
        }
    }

    /// Clears the live lines until the next event.
    pub fn pause(&self) {
        if let Some(bar) = self.live.lock().take() {
            bar.finish_and_clear();
        }
    }

    /// Leaves the terminal to `ask`. Only one may have it at a time.
    pub fn make_room_for<T>(&self, ask: impl FnOnce() -> T) -> T {
        *self.held_back.lock() = Some(Vec::new());
        self.pause();
        let answer = ask();
        for text in self.held_back.lock().take().unwrap_or_default() {
            self.print(&text);
        }
        answer
    }

    pub fn end_turn(&self, ended: &Result<Outcome, Error>) {
        self.pause();
        let mut state = self.state.lock();
        self.print(&markdown::render(&state.text, columns()));
        for call in state.running.values() {
            self.print(&call.line(style("✗").red(), "cancelled"));
        }
        if let Ok(Outcome::Direct(result)) = ended {
            self.print(&printable(&result.to_text()));
        }
        self.print(&style(state.summary()).dim().to_string());
        *state = State { max_loops: state.max_loops, ..State::default() };
    }

    fn print(&self, text: &str) {
        if !text.is_empty() {
            // If the terminal is gone, there is nowhere to report that.
            let _ = writeln!(&self.output, "{text}");
        }
    }

    fn start_drawing(&self) -> ProgressBar {
        let state = Arc::clone(&self.state);
        let draw = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
            let _ = out.write_str(&state.lock().live_lines().join("\n"));
        };
        let bar = ProgressBar::no_length();
        if let Ok(style) = ProgressStyle::with_template("{live}") {
            bar.set_style(style.with_key("live", draw));
        }
        bar.enable_steady_tick(FRAME);
        bar
    }
}

impl State {
    /// Returns the text of what the event ends, which is printed above the live lines.
    fn apply(&mut self, event: AgentEvent<'_>) -> Option<String> {
        self.began.get_or_insert_with(Instant::now);
        match event {
            AgentEvent::Asking(number) => self.loops = number,
            AgentEvent::Model(ModelEvent::Text(piece)) => self.text.push_str(piece),
            AgentEvent::Model(ModelEvent::Retrying(reason, wait)) => {
                let notice = format!("↻ {}; trying again in {}", one_line(reason), format_duration(wait));
                return Some(style(notice).yellow().to_string());
            }
            AgentEvent::Replied(reply) => {
                self.usage += reply.usage;
                self.text.clear();
                return Some(markdown::render(&reply.text, columns()));
            }
            AgentEvent::CallStarted(index, call) => {
                let label = format!("{} {}", style(one_line(&call.name)).bold(), one_line(&call.arguments.to_string()));
                self.running.insert(index, RunningCall { label, began: Instant::now(), progress: String::new() });
            }
            AgentEvent::CallReported(index, Event::Progress { done, total, message, .. }) => {
                let percent = match total {
                    Some(total) if *total > 0.0 => format!("{:.0}% ", done / total * 100.0),
                    _ => String::new(),
                };
                self.running.get_mut(&index)?.progress = percent + &one_line(message.as_deref().unwrap_or_default());
            }
            AgentEvent::CallEnded(index, result) => {
                let call = self.running.remove(&index)?;
                // A call that waits for a person has not run yet.
                if result.pending().is_none() {
                    return Some(call.final_text(result));
                }
            }
            _ => {}
        }
        None
    }

    fn live_lines(&self) -> Vec<String> {
        let frame = (self.elapsed().as_millis() / FRAME.as_millis()) as usize;
        let spinner = style(SPINNER[frame % SPINNER.len()]).cyan();
        let reply = markdown::render(&self.text, columns());
        let mut lines: Vec<_> = reply.lines().rev().take(LIVE_LINES).map(str::to_owned).collect();
        lines.reverse();
        lines.extend(self.running.values().take(LIVE_LINES).map(|call| call.line(&spinner, &call.progress)));
        lines.push(format!("{spinner} {}", style(self.summary()).dim()));
        lines
    }

    fn elapsed(&self) -> Duration {
        self.began.map(|began| began.elapsed()).unwrap_or_default()
    }

    fn summary(&self) -> String {
        let Usage { input, output, .. } = self.usage;
        let time = format_duration(self.elapsed());
        format!("loop {}/{} · {input} tokens in, {output} out · {time}", self.loops, self.max_loops)
    }
}

impl RunningCall {
    fn final_text(&self, result: &CallResult) -> String {
        if result.is_error {
            let message = fit(&one_line(&result.to_text()), 2);
            return format!("{}\n  {}", self.line(style("✗").red(), ""), style(message).red());
        }
        self.line(style("✓").green(), if result.is_cached() { "cached" } else { "" })
    }

    fn line(&self, mark: impl std::fmt::Display, note: &str) -> String {
        let end = format!("{} {}", format_duration(self.began.elapsed()), truncate_str(note, 30, "…"));
        format!("{mark} {}  {}", fit(&self.label, console::measure_text_width(&end) + 4), style(end.trim_end()).dim())
    }
}

fn columns() -> usize {
    let (_rows, columns) = Term::stderr().size();
    columns.into()
}

/// Cuts `text` to leave `spare` columns of the terminal.
fn fit(text: &str, spare: usize) -> String {
    truncate_str(text, columns().saturating_sub(spare).max(10), "…").into_owned()
}

fn one_line(text: &str) -> String {
    printable(&text[..text.floor_char_boundary(1000)]).replace(['\n', '\t'], " ")
}

fn format_duration(time: Duration) -> String {
    if time.as_secs() == 0 { format!("{} ms", time.as_millis()) } else { format!("{:.1} s", time.as_secs_f64()) }
}
