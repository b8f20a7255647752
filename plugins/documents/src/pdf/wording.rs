//! The text of one line's glyphs: its spaces, accents, raised signs and direction.

use unicode_bidi::{BidiClass, bidi_class};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::drawing::Glyph;
use crate::shifted::Shift;

/// In ems. Kerning stays below it, and the tightest justified text above.
const NARROWEST_SPACE: f64 = 0.13;
/// TeX draws these over a letter. Each is followed by the mark that it then stands for.
const ACCENTS: &str =
    "´\u{301}`\u{300}¨\u{308}ˆ\u{302}˜\u{303}¯\u{304}ˇ\u{30c}˘\u{306}˚\u{30a}˙\u{307}˝\u{30b}¸\u{327}";

fn mark_for(glyph: &Glyph) -> Option<char> {
    let first = glyph.text.chars().next()?;
    if first.is_ascii() && first != '`' {
        return None;
    }
    if is_combining_mark(first) {
        return (glyph.width < 0.1 * glyph.size).then_some(first);
    }
    ACCENTS.chars().skip_while(|accent| *accent != first).nth(1)
}

pub fn is_an_accent(glyph: &Glyph) -> bool {
    mark_for(glyph).is_some()
}

fn class_of(text: &str) -> BidiClass {
    match text.chars().next().map_or(BidiClass::WS, bidi_class) {
        BidiClass::AL => BidiClass::R,
        BidiClass::AN => BidiClass::EN,
        other => other,
    }
}

/// Whether most of the letters are of a script such as Arabic or Hebrew.
pub fn is_right_to_left(text: impl Iterator<Item = char>) -> bool {
    let vote = |character: char| match bidi_class(character) {
        BidiClass::R | BidiClass::AL => 1_i64,
        BidiClass::L => -1,
        _ => 0,
    };
    text.map(|character| if character.is_ascii_alphabetic() { -1 } else { vote(character) }).sum::<i64>() > 0
}

pub fn of(glyphs: Vec<Glyph>) -> String {
    let is_ascii = glyphs.iter().all(|glyph| glyph.text.is_ascii());
    let has_right_to_left = !is_ascii && glyphs.iter().any(|glyph| class_of(&glyph.text) == BidiClass::R);
    let mut glyphs = with_accents_on_their_letters(glyphs);
    if has_right_to_left {
        glyphs.sort_by(|one, other| middle(one).total_cmp(&middle(other)));
    }
    let mut signs = signs(&glyphs);
    if has_right_to_left {
        put_in_reading_order(&mut signs);
    }

    let mut text = String::new();
    for character in signs.concat().trim().chars() {
        match character {
            // Ligatures, and the forms that an Arabic letter has within a word.
            '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefe}' => text.extend(character.nfkc()),
            '\u{ad}' => text.push('-'),
            _ if character.is_whitespace() => text.push(' '),
            _ if character.is_control() => text.push(char::REPLACEMENT_CHARACTER),
            _ => text.push(character),
        }
    }
    if is_ascii { text } else { text.nfc().collect() }
}

fn middle(glyph: &Glyph) -> f64 {
    glyph.origin.x + glyph.width / 2.0
}

fn with_accents_on_their_letters(mut glyphs: Vec<Glyph>) -> Vec<Glyph> {
    for at in 0..glyphs.len() {
        let Some(mark) = mark_for(&glyphs[at]) else { continue };
        let is_only_a_mark = glyphs[at].text.starts_with(mark);
        let distance = |letter: &usize| (middle(&glyphs[*letter]) - middle(&glyphs[at])).abs();
        let is_under_it = |letter: &usize| {
            let glyph = &glyphs[*letter];
            let reach = glyph.width / 2.0 + if is_only_a_mark { 0.1 * glyph.size } else { -0.05 * glyph.size };
            !is_an_accent(glyph) && !glyph.text.trim().is_empty() && distance(letter) <= reach
        };
        let near = (at.saturating_sub(3)..glyphs.len().min(at + 4)).filter(is_under_it);
        // A mark of a left-to-right script is drawn where its letter ends.
        let letter = if is_only_a_mark && !('\u{590}'..='\u{8ff}').contains(&mark) {
            near.take_while(|letter| *letter < at).last()
        } else {
            near.min_by(|one, other| distance(one).total_cmp(&distance(other)))
        };
        if let Some(letter) = letter {
            let drawn = std::mem::take(&mut glyphs[at].text);
            glyphs[letter].text += &if is_only_a_mark { drawn } else { mark.to_string() };
        }
    }
    glyphs.retain(|glyph| !glyph.text.is_empty());
    glyphs
}

/// The text of each glyph, with a space for each gap. A row of shifted glyphs is one sign.
fn signs(glyphs: &[Glyph]) -> Vec<String> {
    let mut signs: Vec<(Shift, String)> = Vec::new();
    let largest = glyphs.iter().map(|glyph| glyph.size).fold(0.0, f64::max);
    // The last glyph that stood on the baseline.
    let Some(mut level) = glyphs.iter().find(|glyph| glyph.size >= largest) else { return Vec::new() };
    let mut before: Option<&Glyph> = None;
    let mut had_space = false;
    for glyph in glyphs {
        if glyph.text.trim().is_empty() {
            had_space = true;
            continue;
        }
        let height = (level.origin.y - glyph.origin.y) / level.size;
        let mut shift = Shift::None;
        if height.abs() > if glyph.size < 0.92 * level.size { 0.08 } else { 0.25 } {
            shift = Shift::of(height);
        }
        if let Some(before) = before {
            let gap = (glyph.origin.x - before.origin.x - before.width) / glyph.size.midpoint(before.size);
            if gap > NARROWEST_SPACE || (had_space && gap > 0.02) || glyph.origin.x < before.origin.x - before.size {
                signs.push((Shift::None, " ".to_owned()));
                // A word that stands apart is on a baseline of its own.
                if gap > NARROWEST_SPACE * 1.5 {
                    shift = Shift::None;
                }
            }
        }
        // A large first letter says nothing of where the small ones belong.
        if glyph.size < 0.45 * level.size || !glyph.text.chars().any(|c| c.is_alphanumeric() || "+-−=(),.".contains(c))
        {
            shift = Shift::None;
        } else if shift == Shift::None {
            level = glyph;
        }
        match signs.last_mut() {
            Some((last, text)) if shift != Shift::None && *last == shift => text.push_str(&glyph.text),
            _ => signs.push((shift, glyph.text.clone())),
        }
        (before, had_space) = (Some(glyph), false);
    }
    signs.into_iter().map(|(shift, text)| if shift == Shift::None { text } else { shift.apply(&text) }).collect()
}

/// `signs` come from the left. Within right-to-left text, numbers and Latin words still read from the left.
fn put_in_reading_order(signs: &mut [String]) {
    let letters = || signs.iter().filter(|sign| matches!(class_of(sign), BidiClass::L | BidiClass::R));
    let ends =
        [letters().next(), letters().next_back()].map(|end| end.is_some_and(|end| class_of(end) == BidiClass::R));
    if ends == [true, true] || is_right_to_left(signs.iter().flat_map(|sign| sign.chars())) {
        return reverse(signs);
    }
    for_each_stretch(signs, BidiClass::R, BidiClass::L, reverse);
}

/// Calls `change` on each longest stretch that starts and ends with the class `of`, and has nothing of `other`.
fn for_each_stretch(signs: &mut [String], of: BidiClass, other: BidiClass, change: fn(&mut [String])) {
    for part in signs.split_mut(|sign| class_of(sign) == other) {
        let is_of = |sign: &String| class_of(sign) == of;
        if let (Some(first), Some(last)) = (part.iter().position(is_of), part.iter().rposition(is_of)) {
            change(&mut part[first..=last]);
        }
    }
}

fn reverse(signs: &mut [String]) {
    for part in signs.split_mut(|sign| class_of(sign) == BidiClass::R) {
        let is_latin = |sign: &String| class_of(sign) == BidiClass::L;
        let mut at = 0;
        while at < part.len() {
            let mut end = at + length_of_number(&part[at..]);
            if is_latin(&part[at]) {
                // Numbers that follow a Latin word belong to it.
                let is_strong = |sign: &String| is_latin(sign) || class_of(sign) == BidiClass::EN;
                end = part.iter().rposition(is_strong).map_or(at, |last| last + 1);
            } else if part.get(end).is_some_and(is_latin) {
                end = part.iter().rposition(is_latin).map_or(at, |last| last + 1);
            }
            part[at..end].reverse();
            at = end.max(at + 1);
        }
    }
    signs.reverse();
    // Writers differ in whether a bracket's text is its shape or its meaning.
    for (open, close) in [("(", ")"), ("[", "]")] {
        let mut brackets: Vec<&mut String> = signs.iter_mut().filter(|sign| *sign == open || *sign == close).collect();
        if brackets.first().is_some_and(|first| *first == close) && brackets.last().is_some_and(|last| *last == open) {
            for bracket in &mut brackets {
                **bracket = if *bracket == open { close } else { open }.to_owned();
            }
        }
    }
}

/// How many of the first `signs` make one number, such as `$1,250.50`.
fn length_of_number(signs: &[String]) -> usize {
    let class_at = |at: usize| signs.get(at).map(|sign| class_of(sign));
    let mut length = usize::from(class_at(0) == Some(BidiClass::ET) && class_at(1) == Some(BidiClass::EN));
    loop {
        match class_at(length) {
            Some(BidiClass::EN) => {}
            Some(BidiClass::ET) if length > 0 => {}
            Some(BidiClass::CS | BidiClass::ES) if length > 0 && class_at(length + 1) == Some(BidiClass::EN) => {}
            _ => return length,
        }
        length += 1;
    }
}
