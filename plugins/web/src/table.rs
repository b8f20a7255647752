//! Gives a table the one shape that Markdown has: a header row, and as many cells in each row.

use dom_query::{Document, NodeRef};
use toolbay_plugin::prelude::*;

use crate::marks::surround;

/// HTML's own limit.
const WIDEST_SPAN: usize = 1000;
/// A page could ask for millions of cells with a few bytes.
const MOST_CELLS: usize = 2_000_000;
const MOST_REPEATED_BYTES: usize = 1 << 20;

/// What all tables of a page may still take.
struct Room {
    cells: usize,
    repeated_bytes: usize,
}

/// They take no column in a browser. Returns whether any had text.
pub fn remove_hidden_cells(document: &Document) -> bool {
    let hidden = document.select(":is(td, th):is([hidden], [style*='display:none'], [style*='display: none'])");
    let had_text = !hidden.text().trim().is_empty();
    hidden.remove();
    had_text
}

pub fn straighten_all(document: &Document) -> Result<()> {
    let mut room = Room { cells: MOST_CELLS, repeated_bytes: MOST_REPEATED_BYTES };
    for table in document.select("table").nodes() {
        // One within a cell has become text by now.
        if !table.has_name("table") {
            continue;
        }
        let groups = row_groups(table);
        if is_for_layout(table, &groups) {
            let rows = groups.iter().flatten();
            let parts = rows.flat_map(|row| cells_of(row).into_iter().chain([*row])).chain(table.element_children());
            parts.chain([*table]).collect::<Vec<_>>().iter().for_each(|part| part.rename("div"));
        } else {
            straighten(table, &groups, &mut room)?;
        }
    }
    Ok(())
}

/// In the order in which a browser shows them.
fn row_groups<'a>(table: &NodeRef<'a>) -> Vec<Vec<NodeRef<'a>>> {
    let mut groups = table.element_children();
    groups.sort_by_key(|group| (!group.has_name("thead"), group.has_name("tfoot")));
    groups.iter().map(|group| group.element_children().into_iter().filter(|row| row.has_name("tr")).collect()).collect()
}

/// A row may hold a form or a hidden field too.
fn cells_of<'a>(row: &NodeRef<'a>) -> Vec<NodeRef<'a>> {
    row.element_children().into_iter().filter(|cell| cell.has_name("td") || cell.has_name("th")).collect()
}

/// Older pages lay out their whole text with tables.
fn is_for_layout(table: &NodeRef<'_>, groups: &[Vec<NodeRef<'_>>]) -> bool {
    let rows: Vec<_> = groups.iter().flatten().map(cells_of).collect();
    if rows.iter().flatten().any(|cell| cell.has_name("th")) {
        return false;
    }
    let has_structure =
        table.descendants_it().any(|node| ["table", "h1", "h2", "h3", "pre"].iter().any(|name| node.has_name(name)));
    match rows.iter().filter(|cells| cells.len() > 1).count() {
        0 => true,
        1 => has_structure || table.is(":has(p + p)"),
        _ => has_structure && rows.iter().flatten().any(|cell| cell.text().len() > 1000),
    }
}

fn straighten(table: &NodeRef<'_>, groups: &[Vec<NodeRef<'_>>], room: &mut Room) -> Result<()> {
    for inner in table.descendants() {
        let after = match inner.node_name().as_deref() {
            Some("table" | "thead" | "tbody" | "tfoot" | "caption") => "",
            Some("tr") => "; ",
            Some("td" | "th") if inner.next_element_sibling().is_some() => ", ",
            Some("td" | "th") => "",
            _ => continue,
        };
        // A table within a cell becomes one line.
        if inner
            .ancestors_it(None)
            .take_while(|outer| outer.id != table.id)
            .any(|outer| outer.has_name("td") || outer.has_name("th"))
        {
            surround(&inner, " ", after);
            inner.rename("span");
        }
    }
    let mut grid = grid(groups, room)?.into_iter();
    let is_header = |row: &NodeRef<'_>| {
        row.is("thead > tr") || cells_of(row).iter().all(|cell| cell.has_name("th") || cell.text().trim().is_empty())
    };
    let has_header = groups.iter().flatten().next().is_some_and(is_header);
    let header = if has_header { grid.next().unwrap_or_default() } else { vec![String::new()] };
    let caption = table.element_children().into_iter().find(|first| first.has_name("caption"));
    let caption = caption.map(|caption| caption.html()).unwrap_or_default();
    let body: String = grid.map(|row| format!("<tr><td>{}</td></tr>", row.join("</td><td>"))).collect();
    let header = header.join("</th><th>");
    table.replace_with_html(format!(
        "<table>{caption}<thead><tr><th>{header}</th></tr></thead><tbody>{body}</tbody></table>"
    ));
    Ok(())
}

/// The content of each cell. One that spans several stands in each, for as long as there is `room`, and else in the first.
fn grid(groups: &[Vec<NodeRef<'_>>], room: &mut Room) -> Result<Vec<Vec<String>>> {
    let too_large = || format!("the page's tables have more than the limit of {MOST_CELLS} cells");
    let mut contents = vec![String::new()];
    // For each place, an index into `contents`; and the columns in which a cell starts.
    let mut places: Vec<Vec<usize>> = Vec::new();
    let mut starts = Vec::new();
    for rows in groups {
        let first = places.len();
        places.resize(first + rows.len(), Vec::new());
        for (top, row) in (first..).zip(rows) {
            let mut left = 0;
            for cell in cells_of(row) {
                while places[top].get(left).is_some_and(|content| *content > 0) {
                    left += 1;
                }
                let width = span_of(&cell, "colspan").clamp(1, WIDEST_SPAN);
                let bottom = match span_of(&cell, "rowspan") {
                    0 => places.len(),
                    height => places.len().min(top.saturating_add(height)),
                };
                for spanned in &mut places[top..bottom] {
                    let added = (left + width).saturating_sub(spanned.len()).max(width);
                    room.cells = room.cells.checked_sub(added).with_context(too_large)?;
                    spanned.resize(spanned.len().max(left + width), 0);
                    spanned[left..left + width].fill(contents.len());
                }
                contents.push(cell.inner_html().to_string());
                starts.push(left);
            }
        }
    }
    // A cell that is meant to span the whole table often names far more columns than there are.
    starts.sort_unstable();
    starts.dedup();
    ensure!(starts.len() * places.len() <= MOST_CELLS, too_large());
    let mut is_written = vec![false; contents.len()];
    let mut write = |content: usize| {
        if std::mem::replace(&mut is_written[content], true) {
            let Some(less) = room.repeated_bytes.checked_sub(contents[content].len()) else { return String::new() };
            room.repeated_bytes = less;
        }
        contents[content].clone()
    };
    Ok(places
        .iter()
        .map(|row| starts.iter().map(|column| write(row.get(*column).copied().unwrap_or(0))).collect())
        .collect())
}

/// A browser reads the digits at its start.
fn span_of(cell: &NodeRef<'_>, attribute: &str) -> usize {
    let given = cell.attr(attribute).unwrap_or_default();
    given.trim().split(|c: char| !c.is_ascii_digit()).next().and_then(|digits| digits.parse().ok()).unwrap_or(1)
}
