//! A run on a terminal. What has ended scrolls up; below it, a few live lines show what goes on.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use console::{Term, style, truncate_str};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use toolbay::Event;
use toolbay_agent::{AgentEvent, Error, ModelEvent, Outcome, Usage};

use super::markdown;
use crate::terminal::printable;

/// The most live lines of a reply, and of calls.
const LIVE_LINES: usize = 8;

pub struct Dashboard {
    output: File,
    state: Arc<Mutex<State>>,
    /// Absent while a person is asked, and between turns.
    live: Mutex<Option<ProgressBar>>,
}

#[derive(Default)]
struct State {
    max_loops: usize,
    loops: usize,
    began: Option<Instant>,
    usage: Usage,
    text: String,
    running: BTreeMap<usize, Running>,
}

struct Running {
    label: String,
    began: Instant,
    progress: String,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Dashboard {
    pub fn new(output: File, max_loops: usize) -> Arc<Self> {
        Arc::new(Self {
            output,
            state: Arc::new(Mutex::new(State { max_loops, ..State::default() })),
            live: Mutex::default(),
        })
    }

    pub fn show(&self, event: AgentEvent<'_>) {
        // Drawing takes the state's lock, so that is released first.
        let finished = lock(&self.state).take(event);
        let mut live = lock(&self.live);
        let bar = live.get_or_insert_with(|| self.start_drawing());
        finished.into_iter().for_each(|text| bar.suspend(|| self.print(&text)));
    }

    pub fn pause(&self) {
        lock(&self.live).take().iter().for_each(ProgressBar::finish_and_clear);
    }

    pub fn end_turn(&self, ended: &Result<Outcome, Error>) {
        self.pause();
        let mut state = lock(&self.state);
        self.print(&markdown::render(&state.text, columns()));
        state.running.values().for_each(|call| self.print(&call.line(style("✗").red(), "cancelled")));
        if let Ok(Outcome::Direct(result)) = ended {
            self.print(&printable(&result.to_text()));
        }
        self.print(&style(state.summary()).dim().to_string());
        *state = State { max_loops: state.max_loops, ..State::default() };
    }

    fn print(&self, text: &str) {
        if !text.is_empty() {
            // If the terminal is gone, so is whoever would read of it.
            let _ = writeln!(&self.output, "{text}");
        }
    }

    fn start_drawing(&self) -> ProgressBar {
        let (bar, state) = (ProgressBar::no_length(), Arc::clone(&self.state));
        let draw = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
            _ = out.write_str(&lock(&state).live_lines().join("\n"))
        };
        ProgressStyle::with_template("{live}")
            .into_iter()
            .for_each(|style| bar.set_style(style.with_key("live", draw.clone())));
        bar.enable_steady_tick(Duration::from_millis(80));
        bar
    }
}

impl State {
    /// Returns what has ended, to be printed for good.
    fn take(&mut self, event: AgentEvent<'_>) -> Option<String> {
        self.began.get_or_insert_with(Instant::now);
        match event {
            AgentEvent::Asking(number) => self.loops = number,
            AgentEvent::Model(ModelEvent::Text(piece)) => self.text.push_str(piece),
            AgentEvent::Model(ModelEvent::Retrying(reason, wait)) => {
                return Some(
                    style(format!("↻ {}; trying again in {}", one_line(reason), elapsed(wait))).yellow().to_string(),
                );
            }
            AgentEvent::Replied(reply) => {
                self.usage += reply.usage;
                self.text.clear();
                return Some(markdown::render(&reply.text, columns()));
            }
            AgentEvent::CallStarted(index, call) => {
                let label = format!("{} {}", style(one_line(&call.name)).bold(), one_line(&call.arguments.to_string()));
                self.running.insert(index, Running { label, began: Instant::now(), progress: String::new() });
            }
            AgentEvent::CallReported(index, Event::Progress { done, total, message, .. }) => {
                let share = total
                    .filter(|total| *total > 0.0)
                    .map(|total| format!("{:.0}% ", done / total * 100.0))
                    .unwrap_or_default();
                self.running.get_mut(&index)?.progress = share + &one_line(message.as_deref().unwrap_or_default());
            }
            AgentEvent::CallEnded(index, result) => {
                let call = self.running.remove(&index).filter(|_| result.pending().is_none())?;
                return Some(match result.is_error {
                    true => format!(
                        "{}\n  {}",
                        call.line(style("✗").red(), ""),
                        style(fit(&one_line(&result.to_text()), 2)).red()
                    ),
                    false => call.line(style("✓").green(), if result.is_cached() { "cached" } else { "" }),
                });
            }
            _ => {}
        }
        None
    }

    fn live_lines(&self) -> Vec<String> {
        let frame = self.began.map_or(0, |began| began.elapsed().as_millis() / 80) as usize;
        let spinner = style(['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'][frame % 10]).cyan();
        let reply = markdown::render(&self.text, columns());
        let mut lines: Vec<_> = reply.lines().rev().take(LIVE_LINES).map(str::to_owned).collect();
        lines.reverse();
        lines.extend(self.running.values().take(LIVE_LINES).map(|call| call.line(&spinner, &call.progress)));
        lines.push(format!("{spinner} {}", style(self.summary()).dim()));
        lines
    }

    fn summary(&self) -> String {
        let (Usage { input, output, .. }, time) =
            (self.usage, elapsed(self.began.map(|began| began.elapsed()).unwrap_or_default()));
        format!("loop {}/{} · {input} tokens in, {output} out · {time}", self.loops, self.max_loops)
    }
}

impl Running {
    fn line(&self, mark: impl std::fmt::Display, note: &str) -> String {
        let end = format!("{} {}", elapsed(self.began.elapsed()), truncate_str(note, 30, "…"));
        format!("{mark} {}  {}", fit(&self.label, console::measure_text_width(&end) + 4), style(end.trim_end()).dim())
    }
}

fn columns() -> usize {
    Term::stderr().size().1.into()
}

/// Cuts `text` to leave `spare` columns of the terminal.
fn fit(text: &str, spare: usize) -> String {
    truncate_str(text, columns().saturating_sub(spare).max(10), "…").into_owned()
}

fn one_line(text: &str) -> String {
    printable(&text[..text.floor_char_boundary(1000)]).replace(['\n', '\t'], " ")
}

fn elapsed(time: Duration) -> String {
    if time.as_secs() == 0 { format!("{} ms", time.as_millis()) } else { format!("{:.1} s", time.as_secs_f64()) }
}
