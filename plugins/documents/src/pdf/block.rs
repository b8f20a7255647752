//! Lines that were drawn one under the other, such as a paragraph or a cell whose text wraps.

use super::line::Line;

/// In ems, from one baseline to the next.
const LINE_SPACING: std::ops::Range<f64> = 0.6..1.75;

pub struct Block {
    /// From the top, and never empty.
    pub lines: Vec<Line>,
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
    /// A ruled table is one line, whose text is all of its Markdown.
    pub is_table: bool,
}

impl Block {
    /// Its box is that of small letters, so that lines which are set close together do not overlap.
    pub fn new(line: Line) -> Self {
        let Line { left, right, baseline, size, .. } = line;
        Self { left, right, top: baseline - 0.6 * size, bottom: baseline, lines: vec![line], is_table: false }
    }

    /// Swaps left and right, for a page that is read from the right.
    pub fn mirror(&mut self) {
        (self.left, self.right) = (-self.right, -self.left);
        for line in &mut self.lines {
            (line.left, line.right) = (-line.right, -line.left);
        }
    }

    pub fn text(&self, between_lines: &str) -> String {
        self.lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join(between_lines)
    }

    pub fn as_one_line(&self) -> Line {
        Line { text: self.text(" "), left: self.left, right: self.right, ..self.lines[0].clone() }
    }

    pub fn into_single_lines(self) -> Vec<Self> {
        if self.is_table { vec![self] } else { self.lines.into_iter().map(Self::new).collect() }
    }
}

pub fn all(lines: Vec<Line>) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        match blocks.last_mut() {
            Some(block) if goes_on(block, &lines, at) => {
                block.left = block.left.min(line.left);
                block.right = block.right.max(line.right);
                block.bottom = line.baseline;
                block.lines.push(line.clone());
            }
            _ => blocks.push(Block::new(line.clone())),
        }
    }
    blocks
}

/// Whether the line `at` continues `block`, which ends with the line before it.
fn goes_on(block: &Block, lines: &[Line], at: usize) -> bool {
    let (last, line) = (&lines[at - 1], &lines[at]);
    let is_under_it = LINE_SPACING.contains(&((line.baseline - last.baseline) / line.size))
        && line.overlaps(last.left, last.right)
        && (0.85..1.18).contains(&(line.size / last.size));
    // The row of a table does not continue the paragraph above it, nor does a paragraph continue a row.
    let starts_a_row =
        lines.get(at + 1).is_some_and(|next| next.is_level_with(line) && next.overlaps(block.left, block.right));
    let follows_a_row = at >= 2 && lines[at - 2].is_level_with(last) && lines[at - 2].overlaps(line.left, line.right);
    let is_a_cell = |line: &Line| line.is_a_value() && line.words() <= 2;
    is_under_it && !starts_a_row && !follows_a_row && !is_a_cell(last) && !is_a_cell(line)
}
