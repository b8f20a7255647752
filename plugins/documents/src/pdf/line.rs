//! Glyphs that stand side by side, with no wide gap and no rule between them. Distances are in ems.

use std::collections::BTreeMap;

use hayro_interpret::kurbo::{Affine, Point, Rect};

use super::drawing::{Drawing, Glyph};
use super::wording;

/// A wider gap parts two cells or two columns.
const WIDEST_GAP: f64 = 1.1;
/// The same for a gap with one space in it, which justified text stretches.
const WIDEST_SPACE: f64 = 2.5;
/// The same for glyphs that were not drawn one after the other.
const WIDEST_GAP_APART: f64 = 0.4;
/// How far a raised or lowered glyph may be from the baseline.
const FARTHEST_SHIFT: f64 = 0.55;
/// More than a page has under each other.
const MOST_LINES: usize = 400;

#[derive(Clone)]
pub struct Line {
    pub text: String,
    pub left: f64,
    pub right: f64,
    pub baseline: f64,
    pub size: f64,
    /// Its place in the order of drawing.
    pub number: usize,
    /// Of a line that is turned, only the start is known.
    pub is_upright: bool,
}

impl Line {
    pub fn is_level_with(&self, other: &Self) -> bool {
        (self.baseline - other.baseline).abs() < 0.4 * self.size.max(other.size)
    }

    pub fn overlaps(&self, left: f64, right: f64) -> bool {
        self.left < right && left < self.right
    }

    /// Such as a price, a date or a count.
    pub fn is_a_value(&self) -> bool {
        let digits = self.text.chars().filter(char::is_ascii_digit).count();
        let letters = self.text.chars().filter(|c| c.is_alphabetic()).count();
        digits >= letters || (digits > 0 && letters <= 3)
    }

    /// Scripts without spaces count two signs as a word.
    pub fn words(&self) -> usize {
        let unspaced = self.text.chars().filter(|c| ('\u{2e80}'..='\u{9fff}').contains(c)).count();
        self.text.split(' ').count().max(unspaced / 2)
    }
}

/// A line in the making. Its glyphs are turned so that it is level.
struct Piece {
    glyphs: Vec<Glyph>,
    left: f64,
    right: f64,
    /// Those of its largest glyph.
    baseline: f64,
    size: f64,
    degrees: i32,
}

impl Piece {
    fn new(glyph: Glyph) -> Self {
        let Glyph { origin, width, size, degrees, .. } = glyph;
        Self { left: origin.x, right: origin.x + width, baseline: origin.y, size, degrees, glyphs: vec![glyph] }
    }

    fn add(&mut self, mut other: Self) {
        self.left = self.left.min(other.left);
        self.right = self.right.max(other.right);
        if other.size > 0.95 * self.size {
            (self.baseline, self.size) = (other.baseline, other.size);
        }
        self.glyphs.append(&mut other.glyphs);
    }

    /// The gap to `other`, which is negative if they overlap. `None` if they are not level, or a rule parts them.
    fn gap_to(&self, other: &Self, upright_rules: &[Rect]) -> Option<f64> {
        let (smaller, larger) = (self.size.min(other.size), self.size.max(other.size));
        if self.degrees != other.degrees || (self.baseline - other.baseline).abs() > FARTHEST_SHIFT * larger {
            return None;
        }
        let (from, to) = (self.right.min(other.right), self.left.max(other.left));
        let gap = (to - from) / larger.min(1.5 * smaller);
        // Text that is too long for its cell runs across the rule.
        let is_one_run = self.glyphs.last()?.run == other.glyphs.first()?.run && gap < WIDEST_GAP_APART;
        if self.degrees == 0 && !is_one_run && gap > 0.05 {
            let between = &upright_rules[upright_rules.partition_point(|rule| rule.x0 < from)..];
            let height = self.baseline - 0.3 * smaller;
            if between.iter().take_while(|rule| rule.x0 <= to).any(|rule| rule.y0 < height && height < rule.y1) {
                return None;
            }
        }
        Some(gap)
    }

    fn into_line(self, number: usize) -> Line {
        let Self { mut left, mut right, mut baseline, size, degrees, .. } = self;
        if degrees != 0 {
            let start = Affine::rotate(f64::from(degrees).to_radians()) * Point::new(left + size / 2.0, baseline);
            (left, right, baseline) = (start.x, start.x, start.y);
        }
        Line { text: wording::of(self.glyphs), left, right, baseline, size, number, is_upright: degrees == 0 }
    }
}

/// In the order of drawing.
pub fn all(drawing: &Drawing) -> Vec<Line> {
    let mut upright_rules: Vec<Rect> =
        drawing.rules.iter().filter(|rule| rule.width() < rule.height()).copied().collect();
    upright_rules.sort_by(|one, other| one.x0.total_cmp(&other.x0));
    let pieces = join_in_order(pieces(&drawing.glyphs, &upright_rules), &upright_rules);
    let pieces = join_by_place(pieces, &upright_rules);
    let lines = pieces.into_iter().enumerate().map(|(number, piece)| piece.into_line(number));
    lines.filter(|line| !line.text.is_empty()).collect()
}

/// Glyphs that each follow the last.
fn pieces(glyphs: &[Glyph], upright_rules: &[Rect]) -> Vec<Piece> {
    let mut pieces: Vec<Piece> = Vec::new();
    let mut spaces = Vec::new();
    for glyph in without_repeats(glyphs).into_iter().filter(|glyph| !glyph.text.is_empty()) {
        let mut glyph = glyph.clone();
        if glyph.degrees != 0 {
            glyph.origin = Affine::rotate(-f64::from(glyph.degrees).to_radians()) * glyph.origin;
        }
        if glyph.text.trim().is_empty() {
            spaces.push(glyph);
            continue;
        }
        let next = Piece::new(glyph);
        let widest = if spaces.len() == 1 && spaces[0].run == next.glyphs[0].run { WIDEST_SPACE } else { WIDEST_GAP };
        let follows = |piece: &Piece| {
            let is_further_on = next.left > piece.right - 0.3 * piece.size;
            is_further_on && piece.gap_to(&next, upright_rules).is_some_and(|gap| gap < widest)
        };
        match pieces.last_mut() {
            Some(piece) if follows(piece) => {
                piece.glyphs.append(&mut spaces);
                piece.add(next);
            }
            _ => pieces.push(next),
        }
        spaces.clear();
    }
    pieces
}

/// Right-to-left text, accents and stacked signs are drawn with steps backward.
fn join_in_order(pieces: Vec<Piece>, upright_rules: &[Rect]) -> Vec<Piece> {
    let mut joined: Vec<Piece> = Vec::new();
    for next in pieces {
        let belongs_to = |piece: &Piece| {
            let Some(gap) = piece.gap_to(&next, upright_rules) else { return false };
            let is_an_accent = |glyph: Option<&Glyph>| glyph.is_some_and(wording::is_an_accent);
            let may_overlap =
                is_an_accent(piece.glyphs.last()) || is_an_accent(next.glyphs.first()) || next.size < 0.9 * piece.size;
            gap < WIDEST_GAP && (gap > -0.3 || (may_overlap && gap > -1.5))
        };
        match joined.last_mut() {
            Some(piece) if belongs_to(piece) => piece.add(next),
            _ => joined.push(next),
        }
    }
    joined
}

/// Some writers make text bold, or give it a shadow, by drawing it twice.
fn without_repeats(glyphs: &[Glyph]) -> Vec<&Glyph> {
    let mut sorted: Vec<usize> = (0..glyphs.len()).collect();
    sorted.sort_by(|one, other| {
        let (one, other) = (&glyphs[*one], &glyphs[*other]);
        one.text.cmp(&other.text).then(one.origin.x.total_cmp(&other.origin.x))
    });
    let mut is_a_repeat = vec![false; glyphs.len()];
    for (place, &at) in sorted.iter().enumerate() {
        let glyph = &glyphs[at];
        let reach = 0.1 * glyph.size;
        let is_near =
            |other: &&usize| glyphs[**other].text == glyph.text && glyphs[**other].origin.x - glyph.origin.x < reach;
        for &other in sorted[place + 1..].iter().take(MOST_LINES).take_while(is_near) {
            if (glyphs[other].origin.y - glyph.origin.y).abs() < reach {
                is_a_repeat[at.max(other)] = true;
            }
        }
    }
    glyphs.iter().zip(is_a_repeat).filter(|(_, is_a_repeat)| !is_a_repeat).map(|(glyph, _)| glyph).collect()
}

/// Some writers draw all text of one font first, and fill in the gaps later.
fn join_by_place(pieces: Vec<Piece>, upright_rules: &[Rect]) -> Vec<Piece> {
    let mut from_the_left: Vec<(usize, Piece)> = pieces.into_iter().enumerate().collect();
    from_the_left.sort_by(|(_, one), (_, other)| one.left.total_cmp(&other.left));
    let mut joined: Vec<(usize, Piece)> = Vec::new();
    // For each height in whole points, the last piece there.
    let mut last_at: BTreeMap<i64, usize> = BTreeMap::new();
    for (number, next) in from_the_left {
        let heights = (next.baseline - next.size) as i64..=(next.baseline + next.size) as i64;
        let is_before = |at: &usize| {
            let gap = joined[*at].1.gap_to(&next, upright_rules);
            gap.is_some_and(|gap| -0.15 < gap && gap < WIDEST_GAP_APART)
        };
        match last_at.range(heights).map(|(_, at)| *at).find(is_before) {
            Some(at) => {
                joined[at].0 = joined[at].0.min(number);
                joined[at].1.add(next);
            }
            None => {
                last_at.insert(next.baseline as i64, joined.len());
                joined.push((number, next));
            }
        }
    }
    joined.sort_by_key(|(number, _)| *number);
    joined.into_iter().map(|(_, piece)| piece).collect()
}

/// Sorts `lines` into those that are level with each other: from the top, and each from the left.
pub fn by_height(mut lines: Vec<Line>) -> Vec<Vec<Line>> {
    lines.sort_by(|one, other| one.baseline.total_cmp(&other.baseline));
    let mut rows: Vec<Vec<Line>> = Vec::new();
    for line in lines {
        match rows.last_mut() {
            Some(row) if row[0].is_level_with(&line) => row.push(line),
            _ => rows.push(vec![line]),
        }
    }
    for row in &mut rows {
        row.sort_by(|one, other| one.left.total_cmp(&other.left));
    }
    rows
}
