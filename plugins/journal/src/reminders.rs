//! The reminders: a Markdown task list, with lines such as `- [ ] #3 2031-03-14 15:00 Call Mum`.
//!
//! People may edit it. Lines in any other form are kept as they are.

use jiff::civil::DateTime;
use toolbay_plugin::prelude::*;

use crate::folder::Folder;
use crate::markdown::{append, one_line};

const FILE: &str = "reminders.md";
const DUE_FORMAT: &str = "%Y-%m-%d %H:%M";

/// A task in the file. One that a person added may have no number and no time.
struct Reminder<'a> {
    /// The byte offset in the file of the space or the `x` between its brackets.
    checkbox_at: usize,
    done: bool,
    id: Option<u64>,
    due: Option<DateTime>,
    /// All that follows the brackets.
    label: &'a str,
}

impl<'a> Reminder<'a> {
    /// Reads the `line` that starts at `offset` in the file; `None` if it is not a task.
    fn parse(line: &'a str, offset: usize) -> Option<Self> {
        let after_bullet = line.trim_start_matches(['\u{feff}', ' ', '\t']).strip_prefix(['-', '*', '+'])?;
        let from_checkbox = after_bullet.trim_start().strip_prefix('[')?;
        let label = from_checkbox.strip_prefix([' ', 'x', 'X'])?.strip_prefix(']')?.trim();

        let mut words = label.split_whitespace().peekable();
        let id = words.next_if(|word| word.starts_with('#')).and_then(|word| word[1..].parse().ok());
        let date_and_time = words.take(2).collect::<Vec<_>>().join(" ");
        Some(Self {
            checkbox_at: offset + line.len() - from_checkbox.len(),
            done: !from_checkbox.starts_with(' '),
            id,
            due: DateTime::strptime(DUE_FORMAT, date_and_time).ok(),
            label,
        })
    }

    fn describe(&self, now: DateTime) -> String {
        if self.done {
            format!("{} (done)", self.label)
        } else if self.due.is_some_and(|due| due < now) {
            format!("{} (overdue)", self.label)
        } else {
            self.label.to_owned()
        }
    }
}

fn parse_all(text: &str) -> Vec<Reminder<'_>> {
    let mut reminders = Vec::new();
    let mut offset = 0;
    for line in text.split_inclusive(['\n', '\r']) {
        if let Some(reminder) = Reminder::parse(line, offset) {
            reminders.push(reminder);
        }
        offset += line.len();
    }
    reminders
}

pub fn add(folder: &Folder, what: &str, due: DateTime) -> Result<String> {
    let what = one_line(what);
    ensure!(!what.is_empty(), "`text` is empty; say what to be reminded of");
    let due = due.strftime(DUE_FORMAT);
    folder.change(FILE, |text| {
        let highest_id = parse_all(text).iter().filter_map(|reminder| reminder.id).max();
        let id = highest_id.unwrap_or(0).saturating_add(1);
        if text.is_empty() {
            text.push_str("# Reminders\n\n");
        }
        append(text, &format!("- [ ] #{id} {due} {what}\n"));
        Ok(format!("Added reminder #{id}, due {due}"))
    })
}

pub fn list(folder: &Folder, now: DateTime, include_completed: bool) -> Result<String> {
    let text = folder.read(FILE)?;
    let mut reminders = parse_all(&text);
    if !include_completed {
        reminders.retain(|reminder| !reminder.done);
    }
    if reminders.is_empty() {
        return Ok("There are no reminders.".to_owned());
    }
    reminders.sort_by_key(|reminder| reminder.due.unwrap_or(DateTime::MAX));
    let lines: Vec<_> = reminders.iter().map(|reminder| reminder.describe(now)).collect();
    Ok(lines.join("\n"))
}

pub fn complete(folder: &Folder, id: u64) -> Result<String> {
    folder.change(FILE, |text| {
        // A person may have copied a line. Of several with one number, the first that is not done is meant.
        let reminder = parse_all(text)
            .into_iter()
            .filter(|reminder| reminder.id == Some(id))
            .min_by_key(|reminder| reminder.done)
            .with_context(|| format!("there is no reminder #{id}; list_reminders shows them"))?;
        let at = reminder.checkbox_at;
        text.replace_range(at..=at, "x");
        Ok(format!("Completed reminder #{id}"))
    })
}
