//! The entries: one file a day.

use jiff::ZonedDateTime;
use jiff::civil::Date;
use toolbay_plugin::prelude::*;

use crate::folder::Folder;
use crate::markdown::{append, one_line};

/// Adds an entry to the file of the day of `now`, and returns that file's name.
pub fn add(folder: &Folder, now: &ZonedDateTime, content: &str, mood: &str) -> Result<String> {
    ensure!(!content.trim().is_empty(), "`content` is empty; say what to write");
    let mut heading = format!("### {}", now.strftime("%H:%M"));
    let mood = one_line(mood);
    if !mood.is_empty() && !mood.eq_ignore_ascii_case("neutral") {
        heading += &format!(" ({mood})");
    }
    let name = format!("{}.md", now.date());
    folder.change(&name, |text| {
        if text.is_empty() {
            *text = format!("# Journal - {}\n\n", now.date());
        }
        append(text, &format!("{heading}\n\n{content}\n\n---\n\n"));
        Ok(())
    })?;
    Ok(name)
}

pub fn read(folder: &Folder, day: Date) -> Result<String> {
    let text = folder.read(&format!("{day}.md"))?;
    Ok(if text.is_empty() { format!("There are no journal entries for {day}.") } else { text })
}
