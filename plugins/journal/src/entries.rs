//! The entries: one file a day.

use jiff::ZonedDateTime;
use jiff::civil::Date;
use toolbay_plugin::prelude::*;

use crate::folder::{Folder, append, one_line};

/// Returns the file's name.
pub fn add(folder: &Folder, now: &ZonedDateTime, content: &str, mood: &str) -> Result<String> {
    ensure!(!content.trim().is_empty(), "`content` is empty; say what to write");
    let mood = match one_line(mood) {
        mood if mood.is_empty() || mood.eq_ignore_ascii_case("neutral") => String::new(),
        mood => format!(" ({mood})"),
    };
    let name = format!("{}.md", now.date());
    folder.change(&name, |text| {
        if text.is_empty() {
            *text = format!("# Journal - {}\n\n", now.date());
        }
        append(text, &format!("### {}{mood}\n\n{content}\n\n---\n\n", now.strftime("%H:%M")));
        Ok(())
    })?;
    Ok(name)
}

pub fn read(folder: &Folder, day: Date) -> Result<String> {
    let text = folder.read(&format!("{day}.md"))?;
    Ok(if text.is_empty() { format!("There are no journal entries for {day}.") } else { text })
}
