//! The reminders: a Markdown task list, with lines such as `- [ ] #3 2031-03-14 15:00 Call Mum`.
//!
//! People may edit it. Lines in any other form are kept as they are.

use jiff::civil::DateTime;
use toolbay_plugin::prelude::*;

use crate::folder::{Folder, append, one_line};

const FILE: &str = "reminders.md";
const DUE: &str = "%Y-%m-%d %H:%M";

struct Reminder<'a> {
    /// Where the mark between its brackets is in the file.
    mark_at: usize,
    done: bool,
    id: Option<u64>,
    due: Option<DateTime>,
    line: &'a str,
}

/// Every task in the file, even one that a person added without a number or a time.
fn parse(text: &str) -> impl Iterator<Item = Reminder<'_>> {
    let mut end = 0;
    text.split_inclusive(['\n', '\r']).filter_map(move |line| {
        end += line.len();
        let task = line.trim_start_matches(['\u{feff}', ' ', '\t']).strip_prefix(['-', '*', '+'])?;
        let marked = task.trim_start().strip_prefix('[')?;
        let line = marked.strip_prefix([' ', 'x', 'X'])?.strip_prefix(']')?.trim();
        let mut words = line.split_whitespace().peekable();
        let id = words.next_if(|word| word.starts_with('#')).and_then(|word| word[1..].parse().ok());
        let due = DateTime::strptime(DUE, words.take(2).collect::<Vec<_>>().join(" ")).ok();
        Some(Reminder { mark_at: end - marked.len(), done: !marked.starts_with(' '), id, due, line })
    })
}

pub fn add(folder: &Folder, what: &str, due: DateTime) -> Result<String> {
    let (what, due) = (one_line(what), due.strftime(DUE));
    ensure!(!what.is_empty(), "`text` is empty; say what to be reminded of");
    folder.change(FILE, |text| {
        let id = parse(text).filter_map(|reminder| reminder.id).max().unwrap_or(0).saturating_add(1);
        if text.is_empty() {
            text.push_str("# Reminders\n\n");
        }
        append(text, &format!("- [ ] #{id} {due} {what}\n"));
        Ok(format!("Added reminder #{id}, due {due}"))
    })
}

pub fn list(folder: &Folder, now: DateTime, include_completed: bool) -> Result<String> {
    let text = folder.read(FILE)?;
    let mut reminders: Vec<_> = parse(&text).filter(|reminder| include_completed || !reminder.done).collect();
    reminders.sort_by_key(|reminder| reminder.due.unwrap_or(DateTime::MAX));
    let lines = reminders.iter().map(|reminder| match reminder.due {
        _ if reminder.done => format!("{} (done)", reminder.line),
        Some(due) if due < now => format!("{} (overdue)", reminder.line),
        _ => reminder.line.to_owned(),
    });
    Ok(if reminders.is_empty() { "There are no reminders.".to_owned() } else { lines.collect::<Vec<_>>().join("\n") })
}

pub fn complete(folder: &Folder, id: u64) -> Result<String> {
    folder.change(FILE, |text| {
        let found = parse(text).filter(|reminder| reminder.id == Some(id)).min_by_key(|reminder| reminder.done);
        let at = found.with_context(|| format!("there is no reminder #{id}; list_reminders shows them"))?.mark_at;
        text.replace_range(at..=at, "x");
        Ok(format!("Completed reminder #{id}"))
    })
}
