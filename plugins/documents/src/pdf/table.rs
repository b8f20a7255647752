//! Tables whose rules leave no doubt about their cells. Distances are in points.

use std::collections::BTreeMap;

use hayro_interpret::kurbo::{Point, Rect};

use super::block::Block;
use super::line::{self, Line};
use crate::sheet::markdown_row;

/// Rules that are no further apart touch each other.
const TOUCHING: f64 = 2.5;
/// The share of its cells' edges that a table has drawn. A diagram has fewer.
const LEAST_RULED: f64 = 0.5;
const MOST_RULES: usize = 2000;

/// Takes each table's text out of `lines`.
pub fn take_all(lines: &mut Vec<Line>, rules: &[Rect], is_right_to_left: bool) -> Vec<Block> {
    let transpose = |rule: Rect| Rect::new(rule.y0, rule.x0, rule.y1, rule.x1);
    let (level, upright): (Vec<Rect>, Vec<Rect>) = rules.iter().partition(|rule| rule.width() > rule.height());
    let mut rules = join(level);
    rules.extend(join(upright.into_iter().map(transpose).collect()).into_iter().map(transpose));
    if rules.len() > MOST_RULES {
        return Vec::new();
    }
    let mut grids: Vec<Grid> = touching(rules).iter().filter_map(|rules| Grid::of(rules)).collect();
    grids.sort_by(|one, other| one.area.area().total_cmp(&other.area.area()));
    let mut tables: Vec<Block> = Vec::new();
    let mut taken: Vec<Rect> = Vec::new();
    for grid in grids {
        let inside: Vec<&Line> = lines.iter().filter(|line| grid.area.contains(start_of(line))).collect();
        let Some(&first) = inside.first() else { continue };
        if taken.iter().any(|table| grid.area.overlaps(*table)) {
            continue;
        }
        let Some(text) = grid.write(&inside, is_right_to_left) else { continue };
        let Rect { x0: left, y0: top, x1: right, y1: bottom } = grid.area;
        let line = Line { text, left, right, ..first.clone() };
        tables.push(Block { lines: vec![line], left, right, top, bottom, is_table: true });
        taken.push(grid.area);
        lines.retain(|line| !grid.area.contains(start_of(line)));
    }
    tables
}

/// A point within the first letter.
fn start_of(line: &Line) -> Point {
    Point::new(line.left + (0.25 * line.size).min((line.right - line.left) / 2.0), line.baseline - 0.3 * line.size)
}

/// Makes one of the level rules that continue each other.
fn join(mut rules: Vec<Rect>) -> Vec<Rect> {
    rules.sort_by(|one, other| one.y0.total_cmp(&other.y0));
    let mut joined: Vec<Rect> = Vec::new();
    for at_one_height in rules.chunk_by_mut(|one, other| other.y0 - one.y0 < 1.0) {
        at_one_height.sort_by(|one, other| one.x0.total_cmp(&other.x0));
        let before = joined.len();
        for rule in at_one_height {
            match joined[before..].last_mut() {
                Some(last) if rule.x0 < last.x1 + TOUCHING => last.x1 = last.x1.max(rule.x1),
                _ => joined.push(*rule),
            }
        }
    }
    joined
}

/// The groups of rules that touch each other.
fn touching(mut rules: Vec<Rect>) -> Vec<Vec<Rect>> {
    let mut groups = Vec::new();
    while let Some(first) = rules.pop() {
        let mut group = vec![first];
        let mut at = 0;
        while let Some(reach) = group.get(at).map(|rule| rule.inflate(TOUCHING, TOUCHING)) {
            group.extend(rules.extract_if(.., |other| reach.overlaps(*other)));
            at += 1;
        }
        groups.push(group);
    }
    groups
}

struct Grid {
    area: Rect,
    /// Where each column and each row starts, and the last one ends.
    xs: Vec<f64>,
    ys: Vec<f64>,
}

impl Grid {
    fn of(rules: &[Rect]) -> Option<Self> {
        let area = rules.iter().copied().reduce(|all, rule| all.union(rule))?;
        let (level, upright): (Vec<Rect>, Vec<Rect>) = rules.iter().partition(|rule| rule.width() > rule.height());
        let edges = |mut all: Vec<f64>, outer: [f64; 2]| {
            all.extend(outer);
            all.sort_by(f64::total_cmp);
            all.dedup_by(|next, last| *next - *last < 2.0 * TOUCHING);
            all
        };
        let xs = edges(upright.iter().map(|rule| rule.x0).collect(), [area.x0, area.x1]);
        let ys = edges(level.iter().map(|rule| rule.y0).collect(), [area.y0, area.y1]);
        if xs.len() < 3 || ys.len() < 3 {
            return None;
        }
        let across = level.iter().map(Rect::width).sum::<f64>() / (area.width() * ys.len() as f64);
        let down = upright.iter().map(Rect::height).sum::<f64>() / (area.height() * (xs.len() - 1) as f64);
        (across.min(down) >= LEAST_RULED).then_some(Self { area, xs, ys })
    }

    /// `None` if the rules do not explain the text.
    fn write(&self, lines: &[&Line], is_right_to_left: bool) -> Option<String> {
        let place = |edges: &[f64], at: f64| edges.partition_point(|edge| *edge <= at).clamp(1, edges.len() - 1) - 1;
        let column_of = |line: &Line| place(&self.xs, start_of(line).x);
        let mut bands: BTreeMap<usize, Vec<Line>> = BTreeMap::new();
        for line in lines {
            bands.entry(place(&self.ys, start_of(line).y)).or_default().push((*line).clone());
        }
        let mut columns: Vec<usize> = lines.iter().map(|line| column_of(line)).collect();
        columns.sort_unstable();
        columns.dedup();
        if is_right_to_left {
            columns.reverse();
        }
        if columns.len() < 2 || bands.len() < 2 {
            return None;
        }

        let mut rows: Vec<Vec<Line>> = Vec::new();
        let mut crowded = 0;
        for band in bands.into_values() {
            let is_several_rows = is_several_rows(&band, column_of);
            let levels = line::by_height(band);
            let pairs = levels.iter().flat_map(|level| level.windows(2));
            crowded += pairs.filter(|pair| column_of(&pair[0]) == column_of(&pair[1]) && pair[1].is_a_value()).count();
            if is_several_rows { rows.extend(levels) } else { rows.push(levels.concat()) }
        }
        // Values side by side in one cell are columns that have no rule.
        if 10 * crowded > lines.len() {
            return None;
        }
        let mut text = String::new();
        for (number, row) in rows.iter().enumerate() {
            let cell = |column: &usize| join_lines(row.iter().filter(|line| column_of(line) == *column));
            markdown_row(columns.iter().map(cell), number == 0, &mut text);
        }
        Some(text)
    }
}

/// Whether the text between two level rules is rows that have no rule between them, and not cells that wrap.
/// `band` is in the order of drawing.
fn is_several_rows(band: &[Line], column_of: impl Fn(&Line) -> usize) -> bool {
    let mut cells: BTreeMap<usize, Vec<&Line>> = BTreeMap::new();
    for line in band {
        cells.entry(column_of(line)).or_default().push(line);
    }
    let is_drawn_by_cell = band.chunk_by(|one, other| column_of(one) == column_of(other)).count() == cells.len();
    let tall: Vec<_> = cells.values().filter(|cell| cell.iter().any(|line| !line.is_level_with(cell[0]))).collect();
    let has_a_column_of_values =
        tall.iter().any(|cell| cell.iter().all(|line| line.is_a_value() && !line.text.ends_with([',', '-', '–', '/'])));
    tall.len() > 1 && (!is_drawn_by_cell || has_a_column_of_values)
}

fn join_lines<'a>(lines: impl Iterator<Item = &'a Line>) -> String {
    let mut text = String::new();
    for line in lines {
        let is_broken_at_a_hyphen = text.strip_suffix('-').is_some_and(|word| word.ends_with(char::is_alphanumeric));
        if !text.is_empty() && !is_broken_at_a_hyphen {
            // With a space between them, two numbers could be one.
            let parts_digits =
                text.ends_with(|c: char| c.is_ascii_digit()) && line.text.starts_with(|c: char| c.is_ascii_digit());
            text.push(if parts_digits { '\n' } else { ' ' });
        }
        text += &line.text;
    }
    text
}
