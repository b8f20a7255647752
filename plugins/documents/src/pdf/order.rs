//! Puts blocks in reading order.
//!
//! A page is cut into *bands*: blocks that stand beside each other. Bands with a common *gutter*, an upright strip
//! of blank paper, may be columns of text, which are read one after the other. All else is written as it is laid
//! out, with spaces, so that a value stays in its row and under its heading.

use super::block::Block;
use super::line::{self, Line};

/// In ems.
const NARROWEST_GUTTER: f64 = 0.6;
/// In ems: how much of the paper one character of the result stands for.
const CHARACTER_WIDTH: f64 = 0.45;
const WIDEST_ROW: f64 = 300.0;
/// These two keep the work in proportion to the page.
const MOST_BANDS_IN_COLUMNS: usize = 200;
const MOST_NESTED_COLUMNS: usize = 16;

type Band = Vec<Block>;
/// From left to right.
type Span = (f64, f64);

pub fn write(blocks: Vec<Block>) -> String {
    let mut sizes: Vec<(f64, usize)> = lines_of(&blocks).map(|line| (line.size, line.text.len())).collect();
    sizes.sort_by(|one, other| one.0.total_cmp(&other.0));
    let mut to_the_middle = sizes.iter().map(|(_, length)| length).sum::<usize>() / 2;
    let middle = sizes.into_iter().find(|(_, length)| {
        to_the_middle = to_the_middle.saturating_sub(*length);
        to_the_middle == 0
    });
    let Some((em, _)) = middle else { return String::new() };
    let mut page = Page { text: String::new(), em, bottom: f64::MIN, is_in_rows: false };
    page.write_region(blocks, 0);
    page.text.trim_start_matches('\n').trim_end().to_owned()
}

struct Page {
    text: String,
    /// The size of most of its text.
    em: f64,
    /// Of what was written last.
    bottom: f64,
    is_in_rows: bool,
}

impl Page {
    fn write_region(&mut self, blocks: Vec<Block>, depth: usize) {
        let margin = blocks.iter().map(|block| block.left).fold(f64::MAX, f64::min);
        // A block that lies across others hides their gutters, of which its single lines leave most.
        let uncover = |band: Band| {
            if band.len() > 1 && self.spans(&band, &[]).len() == 1 {
                bands(band.into_iter().flat_map(Block::into_single_lines).collect())
            } else {
                vec![band]
            }
        };
        let mut bands: Vec<Band> = bands(blocks).into_iter().flat_map(uncover).collect();
        let mut at = 0;
        while at < bands.len() {
            let columns = if depth < MOST_NESTED_COLUMNS { self.columns_at_top(&bands[at..]) } else { None };
            let Some((count, gutter)) = columns else {
                self.write_band(std::mem::take(&mut bands[at]), margin);
                at += 1;
                continue;
            };
            let blocks = bands[at..at + count].iter_mut().flat_map(std::mem::take);
            let (left, right): (Band, Band) = blocks.partition(|block| block.left < gutter);
            for column in [left, right] {
                self.bottom = f64::MIN;
                self.write_region(column, depth + 1);
            }
            self.bottom = f64::MIN;
            at += count;
        }
    }

    /// The spans that `blocks` and `known` cover. Between each two is a gutter.
    fn spans(&self, blocks: &[Block], known: &[Span]) -> Vec<Span> {
        let mut all: Vec<Span> = blocks.iter().map(|block| (block.left, block.right)).chain(known.to_vec()).collect();
        all.sort_by(|one, other| one.0.total_cmp(&other.0));
        let mut spans: Vec<Span> = Vec::new();
        for (left, right) in all {
            match spans.last_mut() {
                Some(last) if left < last.1 + NARROWEST_GUTTER * self.em => last.1 = last.1.max(right),
                _ => spans.push((left, right)),
            }
        }
        spans
    }

    /// If the first of `bands` are columns of text: how many, and where the gutter is.
    fn columns_at_top(&self, bands: &[Band]) -> Option<(usize, f64)> {
        let first = self.spans(&bands[0], &[]);
        let mut spans = first.clone();
        let mut count = 1;
        let gutters_of = |spans: &[Span]| -> Vec<f64> {
            let middles = spans.windows(2).map(|pair| (pair[0].1 + pair[1].0) / 2.0);
            middles.filter(|gutter| first[0].0 < *gutter && *gutter < first[first.len() - 1].1).collect()
        };
        for band in bands.iter().take(MOST_BANDS_IN_COLUMNS).skip(1) {
            let wider = self.spans(band, &spans);
            if gutters_of(&wider).is_empty() {
                break;
            }
            spans = wider;
            count += 1;
        }
        gutters_of(&spans).into_iter().take(MOST_NESTED_COLUMNS).find_map(|gutter| {
            let count = bands[..count].iter().take_while(|band| !is_a_row_across(band, gutter)).count();
            are_columns(&bands[..count], gutter).then_some((count, gutter))
        })
    }

    fn write_band(&mut self, mut band: Band, margin: f64) {
        band.sort_by(|one, other| one.left.total_cmp(&other.left));
        let top = band.iter().map(|block| block.top).fold(f64::MAX, f64::min);
        let bottom = band.iter().map(|block| block.bottom).fold(f64::MIN, f64::max);
        let is_a_row = band.len() > 1;
        if top - self.bottom > if self.is_in_rows { 2.0 * self.em } else { self.em } {
            self.start_paragraph();
        }
        self.bottom = bottom;
        let (tables, blocks): (Band, Band) = band.into_iter().partition(|block| block.is_table);
        match &blocks[..] {
            [] => {}
            // Among rows, a line by itself is a row with one cell.
            [only] if !self.is_in_rows || only.lines[0].words() > 6 => self.write_paragraph(only),
            _ if are_wrapped_cells(&blocks) => {
                let is_one_row = blocks.windows(2).all(|pair| pair[0].right <= pair[1].left);
                let cells: Vec<Line> = blocks.iter().map(Block::as_one_line).collect();
                for row in if is_one_row { vec![cells] } else { line::by_height(cells) } {
                    self.write_row(&row, margin);
                }
            }
            _ => {
                for row in line::by_height(blocks.into_iter().flat_map(|block| block.lines).collect()) {
                    self.write_row(&row, margin);
                }
            }
        }
        self.is_in_rows |= is_a_row;
        for table in tables {
            self.start_paragraph();
            self.text += &table.lines[0].text;
            self.start_paragraph();
        }
    }

    fn start_paragraph(&mut self) {
        if !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self.is_in_rows = false;
    }

    fn write_paragraph(&mut self, block: &Block) {
        self.is_in_rows = false;
        if block.lines.len() <= 2 && block.lines[0].size > 1.25 * self.em && !block.lines[0].is_a_value() {
            self.start_paragraph();
            self.text += &format!("## {}\n", block.text(" "));
        } else {
            self.text += &format!("{}\n", block.text("\n"));
        }
    }

    fn write_row(&mut self, cells: &[Line], margin: f64) {
        let mut length = 0;
        for cell in cells {
            let column = ((cell.left - margin) / (CHARACTER_WIDTH * self.em)).min(WIDEST_ROW).round() as usize;
            let spaces = column.saturating_sub(length).max(if length == 0 { 0 } else { 2 });
            self.text += &" ".repeat(spaces);
            self.text += &cell.text;
            length += spaces + cell.text.chars().count();
        }
        self.text.push('\n');
    }
}

fn lines_of<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> impl Iterator<Item = &'a Line> {
    blocks.into_iter().flat_map(|block| &block.lines)
}

fn bands(mut blocks: Vec<Block>) -> Vec<Band> {
    blocks.sort_by(|one, other| one.top.total_cmp(&other.top));
    let mut bands: Vec<Band> = Vec::new();
    let mut bottom = f64::MIN;
    for block in blocks {
        let is_beside_the_last = block.top < bottom;
        bottom = bottom.max(block.bottom);
        match bands.last_mut() {
            Some(band) if is_beside_the_last => band.push(block),
            _ => bands.push(vec![block]),
        }
    }
    bands
}

/// Whether `band` is one line that was drawn across the gutter, and has a value in it.
fn is_a_row_across(band: &Band, gutter: f64) -> bool {
    let numbers = || lines_of(band).map(|line| line.number);
    let is_drawn_in_one_go =
        numbers().max().zip(numbers().min()).is_some_and(|(last, first)| last - first < band.len());
    is_drawn_in_one_go
        && band.iter().any(|block| block.left < gutter)
        && band.iter().any(|block| block.left > gutter)
        && lines_of(band).any(Line::is_a_value)
}

/// Whether most of the text is in lines of at least `words` words.
fn is_prose(lines: &[&Line], words: usize) -> bool {
    let length = |line: &&Line| line.text.len();
    let in_prose: usize = lines.iter().filter(|line| line.words() >= words && !line.is_a_value()).map(length).sum();
    2 * in_prose > lines.iter().map(length).sum()
}

/// Whether the two sides of `gutter` are texts of their own, and not the cells of rows.
fn are_columns(bands: &[Band], gutter: f64) -> bool {
    let mut lines: Vec<&Line> = lines_of(bands.iter().flatten()).collect();
    lines.sort_by_key(|line| line.number);
    let crossings = lines.windows(2).filter(|pair| (pair[0].left < gutter) != (pair[1].left < gutter)).count();
    let (left, right): (Vec<&Line>, Vec<&Line>) = lines.into_iter().partition(|line| line.left < gutter);
    let (fewer, more) = if left.len() <= right.len() { (&left, &right) } else { (&right, &left) };
    if fewer.is_empty() {
        return false;
    }
    let mut baselines: Vec<f64> = more.iter().map(|line| line.baseline).collect();
    baselines.sort_by(f64::total_cmp);
    let has_a_neighbour = |line: &&&Line| {
        let next = baselines.get(baselines.partition_point(|baseline| *baseline < line.baseline - 0.3 * line.size));
        next.is_some_and(|baseline| *baseline < line.baseline + 0.3 * line.size)
    };
    let are_level = 5 * fewer.iter().filter(has_a_neighbour).count() >= 4 * fewer.len();

    let is_drawn_side_by_side = crossings > 1 && crossings >= bands.len().min(fewer.len());
    if is_drawn_side_by_side && bands.len() > 2 {
        return [&left, &right].iter().all(|side| side.len() >= 5 && is_prose(side, 4) && flows(side));
    }
    let has_rows_of_values = fewer.iter().filter(|line| line.is_a_value()).count() * 2 > fewer.len();
    if !are_level {
        return !has_rows_of_values || fewer.len() > 1;
    }
    fewer.len() > 1 && !has_rows_of_values && is_prose(&left, 3) && is_prose(&right, 3)
}

/// Whether the lines break where the column ends, or within sentences.
fn flows(lines: &[&Line]) -> bool {
    let widest = lines.iter().map(|line| line.right - line.left).fold(0.0, f64::max);
    let full = lines.iter().filter(|line| line.right - line.left > 0.8 * widest).count();
    let within_sentences = lines.iter().filter(|line| line.text.starts_with(char::is_lowercase)).count();
    let mut baselines: Vec<f64> = lines.iter().map(|line| line.baseline).collect();
    baselines.sort_by(f64::total_cmp);
    let is_one_column = baselines.windows(2).all(|pair| pair[1] - pair[0] > 1.0);
    is_one_column && (10 * full >= 7 * lines.len() || 2 * within_sentences >= lines.len())
}

/// Whether several of `blocks` have more than one line, and each is one text. A table that was drawn column by
/// column has such blocks too, whose lines belong to different rows.
fn are_wrapped_cells(blocks: &[Block]) -> bool {
    let (wrapped, single): (Vec<&Block>, Vec<&Block>) = blocks.iter().partition(|block| block.lines.len() > 1);
    let is_a_list = |block: &Block| block.lines.len() > 2 && block.lines.iter().all(|line| line.words() <= 2);
    let has_two_like_lists = wrapped.windows(2).any(|pair| {
        let (one, other) = (&pair[0].lines, &pair[1].lines);
        is_a_list(pair[0]) && is_a_list(pair[1]) && one.len() == other.len() && one[0].is_level_with(&other[0])
    });
    let has_stacked_values = single
        .windows(2)
        .any(|pair| pair[0].lines[0].is_a_value() && pair[0].lines[0].overlaps(pair[1].left, pair[1].right));
    wrapped.len() > 1 && !has_two_like_lists && !has_stacked_values
}
