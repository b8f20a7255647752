//! Small edits to Markdown text.

/// Appends on a line of its own, even if an editor saved the last line without a line end.
pub fn append(text: &mut String, addition: &str) {
    if !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(addition);
}

/// `text` with each run of white space as one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
