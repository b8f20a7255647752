//! `${NAME}` in the settings. `$${` stands for the text `${`.

/// A part of a text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece<'a> {
    /// It stands for itself.
    Text(&'a str),
    /// The name in a `${NAME}`.
    Variable(&'a str),
    /// A `${` that no name and `}` follow.
    NoName,
}

/// The parts of `text`, in order.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        pieces.push(Piece::Text(before));
        rest = after;
        if before.ends_with('$') {
            pieces.push(Piece::Text("{"));
        } else if let Some((name, after)) = after.split_once('}').filter(|(name, _)| is_variable_name(name)) {
            pieces.push(Piece::Variable(name));
            rest = after;
        } else {
            pieces.push(Piece::NoName);
        }
    }
    pieces.push(Piece::Text(rest));
    pieces
}

/// The name of each variable that `text` uses.
pub fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).into_iter().filter_map(|piece| match piece {
        Piece::Variable(name) => Some(name),
        Piece::Text(_) | Piece::NoName => None,
    })
}

/// Letters, digits and `_`, with no digit first.
pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
