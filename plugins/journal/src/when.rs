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

/// A local time. A day alone means nine in the morning.
pub fn moment(text: &str, now: &ZonedDateTime) -> Result<DateTime> {
    let text = text.trim();
    let parsed = || {
        if let Ok(instant) = text.parse::<Timestamp>() {
            return Some(instant.to_zoned_datetime(now.time_zone().clone()).datetime());
        }
        if let Some(span) = text.to_lowercase().strip_prefix("in ") {
            return Some(now.checked_add(span.parse::<Span>().ok()?).ok()?.datetime());
        }
        match text.split_once(' ').or_else(|| text.split_once('T').filter(|(date, _)| !date.is_empty())) {
            Some((date, at)) => {
                Some(day(date, now).ok()?.to_datetime(at.trim_start_matches("at ").parse::<Time>().ok()?))
            }
            None if text.is_empty() => None,
            None => Some(day(text, now).ok()?.to_datetime(time(9, 0, 0, 0))),
        }
    };
    parsed().with_context(|| {
        let today = now.date();
        format!("`{text}` is no time; write one such as \"{today} 15:00\", \"tomorrow 09:00\" or \"in 2 hours\"")
    })
}
