//! A cell's number, exactly, and what its format adds to it.

use ssfmt::{DateSystem, FormatOptions, NumberFormat};

/// The shortest text that reads as the same number.
pub fn exact(number: f64) -> String {
    if number != 0.0 && !(1e-9..1e21).contains(&number.abs()) { format!("{number:e}") } else { number.to_string() }
}

/// How the sheet shows a number follows it, if that says more than its digits do: a unit, or zeros in front.
pub fn with_shown(number: f64, shown: &str) -> String {
    let exact = exact(number);
    let shown = shown.trim();
    let is_padded = shown.starts_with('0') && shown[1..].starts_with(|c: char| c.is_ascii_digit());
    let has_inner_signs = shown.trim_start_matches('-').contains('-') && !shown.contains('E');
    let has_unit = shown.chars().any(|c| !c.is_ascii_digit() && !c.is_whitespace() && !"+-−.,'()E#/".contains(c));
    if is_padded || has_inner_signs || has_unit { format!("{exact} (shown as {shown})") } else { exact }
}

/// A count of days, as in ISO 8601: a date, a time, or both. With `is_duration`, as hours, minutes and seconds.
pub fn moment(days: f64, is_duration: bool, starts_in_1904: bool) -> String {
    let milliseconds = (days.abs() * 86_400_000.0).round() as u64;
    let clock = |milliseconds: u64| {
        let seconds = milliseconds / 1000;
        let fraction =
            if milliseconds.is_multiple_of(1000) { String::new() } else { format!(".{:03}", milliseconds % 1000) };
        format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
    };
    if is_duration || (0.0..1.0).contains(&days) {
        return format!("{}{}", if days < 0.0 { "-" } else { "" }, clock(milliseconds));
    }
    let date_system = if starts_in_1904 { DateSystem::Date1904 } else { DateSystem::Date1900 };
    let options = FormatOptions { date_system, ..FormatOptions::default() };
    let date = ssfmt::format((milliseconds / 86_400_000) as f64, "yyyy-mm-dd", &options).unwrap_or_default();
    match milliseconds % 86_400_000 {
        _ if days < 0.0 || date.is_empty() => exact(days),
        0 => date,
        time => format!("{date} {}", clock(time)),
    }
}

/// What one of Excel's number formats makes of a number.
pub enum Format {
    Plain,
    Moment { is_duration: bool },
    Other(NumberFormat),
}

impl Format {
    pub fn parse(code: &str) -> Self {
        let lowercase = code.to_lowercase();
        match NumberFormat::parse(code) {
            _ if lowercase == "general" || code == "@" => Self::Plain,
            _ if ["[h]", "[hh]", "[m]", "[mm]", "[s]", "[ss]"].iter().any(|unit| lowercase.contains(unit)) => {
                Self::Moment { is_duration: true }
            }
            Ok(format) if format.is_date_format() => Self::Moment { is_duration: false },
            Ok(format) => Self::Other(format),
            Err(_) => Self::Plain,
        }
    }

    /// One of those that a file names only by their number.
    pub fn built_in(id: u32) -> Self {
        match id {
            // The dates of East Asian versions.
            27..=36 | 50..=58 => Self::Moment { is_duration: false },
            _ => ssfmt::format_code_from_id(id).map_or(Self::Plain, Self::parse),
        }
    }

    pub fn write(&self, number: f64, starts_in_1904: bool) -> String {
        match self {
            Self::Plain => exact(number),
            Self::Moment { is_duration } => moment(number, *is_duration, starts_in_1904),
            Self::Other(format) => with_shown(number, &format.format(number, &FormatOptions::default())),
        }
    }
}
