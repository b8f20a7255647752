//! Markdown as styled text for a terminal.

use console::{Style, measure_text_width};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::terminal::{align, printable};

/// Prose is wrapped at `width`; code and tables are left as they are.
pub fn render(markdown: &str, width: usize) -> String {
    let mut page = Page { width, ..Page::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    for event in Parser::new_ext(markdown, options) {
        page.add(event);
    }
    page.end_line();
    page.lines.join("\n")
}

#[derive(Default)]
struct Page {
    width: usize,
    in_code: bool,
    /// The finished lines.
    lines: Vec<String>,
    /// The line, or the table cell, that is being written.
    line: String,
    /// One for each open tag.
    styles: Vec<Style>,
    /// What goes before a line, for each open quote, item and code block.
    margins: Vec<String>,
    /// The next number of each open list; `None` for one with bullets.
    lists: Vec<Option<u64>>,
    links: Vec<OpenLink>,
    /// The rows of the open table.
    table: Vec<Vec<String>>,
}

struct OpenLink {
    url: String,
    /// Where its text begins in the line.
    start: usize,
}

impl Page {
    fn add(&mut self, event: Event<'_>) {
        let style = self.styles.last().cloned().unwrap_or_default();
        match event {
            Event::Start(tag) => self.start(tag, style),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text, &style),
            Event::Code(text) => self.write(&text, &style.cyan()),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(done) => self.write(if done { "[x] " } else { "[ ] " }, &style),
            Event::Rule => {
                self.begin_block();
                self.write("────────\n", &style.dim());
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>, style: Style) {
        if matches!(
            tag,
            Tag::Paragraph
                | Tag::Heading { .. }
                | Tag::CodeBlock(_)
                | Tag::BlockQuote(_)
                | Tag::List(_)
                | Tag::Table(_)
                | Tag::HtmlBlock
        ) {
            self.begin_block();
        }
        match &tag {
            Tag::BlockQuote(_) => self.margins.push("│ ".to_owned()),
            Tag::CodeBlock(_) => {
                self.in_code = true;
                self.margins.push("  ".to_owned());
            }
            Tag::List(first) => self.lists.push(*first),
            Tag::Item => {
                let marker = self.next_item_marker();
                self.margins.push(marker);
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(OpenLink { url: dest_url.to_string(), start: self.line.len() });
            }
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
        self.styles.push(match tag {
            Tag::Heading { .. } => style.bold().underlined(),
            Tag::Strong | Tag::TableHead => style.bold(),
            Tag::Emphasis => style.italic(),
            Tag::Strikethrough => style.strikethrough(),
            Tag::CodeBlock(_) => style.cyan(),
            _ => style,
        });
    }

    fn next_item_marker(&mut self) -> String {
        let Some(Some(number)) = self.lists.last_mut() else { return "• ".to_owned() };
        let marker = format!("{number}. ");
        *number += 1;
        marker
    }

    fn end(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::Item => {
                self.end_line();
                self.margins.pop();
                self.in_code = false;
            }
            TagEnd::List(_) => {
                self.lists.pop();
            }
            // The address is always shown, so that a link cannot pose as another.
            TagEnd::Link | TagEnd::Image => {
                if let Some(OpenLink { url, start }) = self.links.pop()
                    && self.line.get(start..) != Some(&url)
                {
                    self.write(&format!(" ({url})"), &Style::new().dim());
                }
            }
            TagEnd::TableCell => {
                if let Some(row) = self.table.last_mut() {
                    row.push(std::mem::take(&mut self.line));
                }
            }
            TagEnd::Table => self.end_table(),
            _ => {}
        }
    }

    fn end_table(&mut self) {
        let rows = std::mem::take(&mut self.table);
        let mut widths = vec![0; rows.first().map_or(0, Vec::len)];
        for row in &rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = measure_text_width(cell).max(*width);
            }
        }
        for row in &rows {
            self.line = align(row, &widths);
            self.end_line();
        }
    }

    /// Control characters are escaped after parsing, since `&#27;` makes one.
    fn write(&mut self, text: &str, style: &Style) {
        for (index, piece) in printable(text).split('\n').enumerate() {
            if index > 0 {
                self.break_line();
            }
            let mut used = measure_text_width(&self.margins.concat()) + measure_text_width(&self.line);
            for word in piece.split_inclusive(' ') {
                let may_wrap = !self.in_code && self.table.is_empty() && !self.line.is_empty();
                if may_wrap && used + measure_text_width(word) > self.width {
                    self.break_line();
                    used = measure_text_width(&self.margins.concat());
                }
                used += measure_text_width(word);
                self.line.push_str(&style.apply_to(word).to_string());
            }
        }
    }

    fn begin_block(&mut self) {
        self.end_line();
        if self.lists.is_empty() && self.lines.last().is_some_and(|last| !last.is_empty()) {
            self.lines.push(String::new());
        }
    }

    fn end_line(&mut self) {
        if !self.line.is_empty() {
            self.break_line();
        }
    }

    fn break_line(&mut self) {
        self.lines.push(self.margins.concat() + &std::mem::take(&mut self.line));
        // An item's mark shows on its first line alone.
        for margin in self.margins.iter_mut().filter(|margin| !margin.starts_with('│')) {
            *margin = " ".repeat(margin.chars().count());
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn blocks_are_laid_out_and_no_control_character_survives() {
        let markdown = "# Hi\n**a** `b` [c](http://d) &#27;[2J\n\n1. x\n   - y\n2. z\n\n> q\n\n```\n\x07\n\nend\n```\n|a|b|\n|-|-|\n|long|2|";
        let expected =
            "Hi\n\na b c (http://d) \\u{1b}[2J\n\n1. x\n   • y\n2. z\n\n│ q\n\n  \\u{7}\n  \n  end\n\na     b\nlong  2";
        console::set_colors_enabled(false);
        assert_eq!(super::render(markdown, 80), expected);
        assert_eq!(super::render("- one two three", 12), "• one two \n  three");
    }
}
