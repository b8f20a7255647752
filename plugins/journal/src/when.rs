//! Days and times as a model writes them. A model seldom knows today's date, so relative forms count.

use jiff::civil::{Date, DateTime, Time, time};
use jiff::{Span, Timestamp, ZonedDateTime};
use toolbay_plugin::prelude::*;

pub fn day(text: &str, now: &ZonedDateTime) -> Result<Date> {
    match text.trim().to_lowercase().as_str() {
        "today" | "" => Ok(now.date()),
        "yesterday" => Ok(now.date().yesterday()?),
        "tomorrow" => Ok(now.date().tomorrow()?),
        other => {
            other.parse().ok().with_context(|| format!("`{text}` is no date; write YYYY-MM-DD, today or yesterday"))
        }
    }
}

/// Such as `15:00`, `9:30` or `9am`. A bare number could be a day or an hour.
fn clock(text: &str) -> Option<Time> {
    let text = text.to_uppercase().trim_start_matches("AT ").replace(' ', "");
    ["%H:%M", "%H:%M:%S%.f", "%I:%M%p", "%I%p"].into_iter().find_map(|format| Time::strptime(format, &text).ok())
}

/// A local time. A day alone means nine in the morning, and a time alone its next occurrence.
pub fn moment(text: &str, now: &ZonedDateTime) -> Result<DateTime> {
    let text = text.trim();
    let parsed = || {
        if let Ok(instant) = text.parse::<Timestamp>() {
            return Some(instant.to_zoned_datetime(now.time_zone().clone()).datetime());
        }
        if let Some(span) = text.to_lowercase().strip_prefix("in ") {
            return Some(now.checked_add(span.parse::<Span>().ok()?).ok()?.datetime());
        }
        if let Some(at) = clock(text) {
            let today = now.date().to_datetime(at);
            return if today > now.datetime() { Some(today) } else { today.tomorrow().ok() };
        }
        match text.split_once(' ').or_else(|| text.split_once('T').filter(|(date, _)| !date.is_empty())) {
            Some((date, at)) => Some(day(date, now).ok()?.to_datetime(clock(at)?)),
            None if text.is_empty() => None,
            None => Some(day(text, now).ok()?.to_datetime(time(9, 0, 0, 0))),
        }
    };
    parsed().with_context(|| {
        let today = now.date();
        format!("`{text}` is no time; write one such as \"{today} 15:00\", \"tomorrow 09:00\" or \"in 2 hours\"")
    })
}
