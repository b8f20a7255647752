//! A journal and reminders, as Markdown files in `ROOT/journal/`.
//!
//! Each change is made under a lock, and is on disk before the tool answers. So it is not lost if a second process
//! writes too, or if the host is killed. A file that you saved as UTF-16 is read too, and saved again as UTF-8. It
//! keeps its mode and its owner.
//!
//! A line that you type may have the date alone, or a time such as `3:00 PM`; the list names any that it cannot read.

mod entries;
mod folder;
mod markdown;
mod reminders;
mod task;
mod when;

use jiff::ZonedDateTime;
use toolbay_plugin::prelude::*;

use crate::folder::Folder;

#[derive(Default)]
struct Journal;

/// Keeps a journal and reminders.
#[toolkit(
    name = "journal",
    instructions = "Write journal entries in the user's own words. Dates and times are local.",
    permissions(write = ["journal"], env = ["TZ"])
)]
impl Journal {
    /// Add an entry to today's journal.
    ///
    /// Args:
    ///     content: What to write.
    ///     mood: How the user feels, in a word or two.
    #[tool(destructive = false, open_world = false)]
    fn add_journal_entry(
        &self,
        ctx: &Context,
        content: &str,
        #[arg(default = "neutral")] mood: &str,
    ) -> Result<String> {
        let file = entries::add(&Folder::new(ctx), &ZonedDateTime::now(), content, mood)?;
        Ok(format!("Added journal entry to {file}"))
    }

    /// Read one day of the journal.
    ///
    /// Args:
    ///     date: "today", "yesterday" or YYYY-MM-DD.
    #[tool(read_only, open_world = false)]
    fn read_journal(&self, ctx: &Context, #[arg(default = "today")] date: &str) -> Result<String> {
        let day = when::parse_day(date, &ZonedDateTime::now())?;
        entries::read(&Folder::new(ctx), day)
    }

    /// Add a reminder.
    ///
    /// Args:
    ///     text: What to be reminded of.
    ///     due: When, such as "2031-03-14 15:00", "tomorrow 09:00" or "in 2 hours".
    #[tool(destructive = false, open_world = false)]
    fn add_reminder(&self, ctx: &Context, text: &str, due: &str) -> Result<String> {
        let due = when::parse_moment(due, &ZonedDateTime::now())?;
        reminders::add(&Folder::new(ctx), text, due)
    }

    /// List the reminders, soonest first.
    ///
    /// Args:
    ///     include_completed: Also list those that are done.
    #[tool(read_only, open_world = false)]
    fn list_reminders(&self, ctx: &Context, #[arg(default)] include_completed: bool) -> Result<String> {
        reminders::list(&Folder::new(ctx), &ZonedDateTime::now(), include_completed)
    }

    /// Mark a reminder as done.
    ///
    /// Args:
    ///     id: Its number, from list_reminders.
    #[tool(destructive = false, idempotent, open_world = false)]
    fn complete_reminder(&self, ctx: &Context, id: u64) -> Result<String> {
        reminders::complete(&Folder::new(ctx), id)
    }
}

export!(Journal);
