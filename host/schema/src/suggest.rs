//! "Did you mean" for a name that is not known.

/// The known name that `given` most likely stands for.
pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Distance is quadratic, and no name is this long.
    if given.len() > 128 {
        return None;
    }
    let given = given.to_lowercase();
    let mut candidates = Vec::new();
    for name in known {
        let lower = name.to_lowercase();
        let distance = strsim::osa_distance(&given, &lower);
        let overlaps = given.len().min(name.len()) >= 3 && (lower.contains(&given) || given.contains(&lower));
        let is_close = distance <= (name.len() / 3).max(1);
        if is_close || overlaps {
            candidates.push((distance, name));
        }
    }
    candidates.into_iter().min().map(|(_, name)| name)
}

/// "did you mean `x`?", or else the start of a list of the known names.
pub fn hint<'a>(given: &str, known: impl IntoIterator<Item = &'a str, IntoIter: Clone>) -> String {
    const SHOWN: usize = 24;
    let known = known.into_iter();
    if let Some(name) = nearest(given, known.clone()) {
        return format!("did you mean `{name}`?");
    }
    let shown: Vec<_> = known.clone().take(SHOWN).map(|name| format!("`{name}`")).collect();
    if shown.is_empty() {
        return "there are none".to_owned();
    }
    match known.count().saturating_sub(SHOWN) {
        0 => format!("the choices are {}", shown.join(", ")),
        more => format!("the choices are {} and {more} more", shown.join(", ")),
    }
}

/// The start of `text`, for quoting input of any size in a message.
pub fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let end = (0..=bytes).rev().find(|end| text.is_char_boundary(*end)).unwrap_or_default();
    format!("{}…", &text[..end])
}
