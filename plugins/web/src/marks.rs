//! Spells out what a page says by its form, where Markdown has no such form.

use dom_query::{Document, NodeRef};

const LOWERED_DIGITS: [char; 10] = ['₀', '₁', '₂', '₃', '₄', '₅', '₆', '₇', '₈', '₉'];
const RAISED: &str = "sup:not(:has(a)), span[style*='vertical-align'][style*='super']";
const LOWERED: &str = "sub, span[style*='vertical-align'][style*='sub']";

pub fn spell_out_all(document: &Document) {
    // Without these, 10² would read as 102, and a price that is struck out as the price.
    let struck_out = "s, del, strike, span[style*='line-through']";
    for (selector, before, after) in [(RAISED, "^(", ")"), (struck_out, "(struck out: ", ")"), ("rt", "(", ")")] {
        document.select(selector).nodes().iter().for_each(|node| surround(node, before, after));
    }
    document.select("rp").remove();
    for lowered in document.select(LOWERED).nodes() {
        let digit = |c: char| Some(LOWERED_DIGITS[c.to_digit(10)? as usize]);
        match lowered.text().chars().map(digit).collect::<Option<String>>() {
            Some(digits) => replace_with_text(lowered, &digits),
            None => surround(lowered, "_(", ")"),
        }
    }
    spell_out_controls(document);
    spell_out_embedded(document);
    document
        .select("ol[reversed], ol[type], ol[start^='-'], ol:has(> li[value])")
        .nodes()
        .iter()
        .for_each(number_items);
}

pub fn replace_with_text(node: &NodeRef<'_>, text: &str) {
    node.replace_with(&node.tree.new_text(text));
}

pub fn surround(node: &NodeRef<'_>, before: &str, after: &str) {
    node.prepend_child(&node.tree.new_text(before));
    node.append_child(&node.tree.new_text(after));
}

fn spell_out_controls(document: &Document) {
    for input in document.select("input, progress, meter").nodes() {
        let value = input.attr("value").unwrap_or_default();
        let text = match &*input.attr("type").unwrap_or_default().to_lowercase() {
            "checkbox" | "radio" => if input.has_attr("checked") { "☑ " } else { "☐ " }.to_owned(),
            "hidden" | "password" => continue,
            _ if value.is_empty() || !input.text().trim().is_empty() => continue,
            _ => format!(" {value} "),
        };
        replace_with_text(input, &text);
    }
    for option in document.select("option").nodes() {
        surround(option, " ", if option.has_attr("selected") { " (selected) " } else { " " });
    }
    document.select("button, label, textarea, output").nodes().iter().for_each(|node| surround(node, " ", " "));
}

fn spell_out_embedded(document: &Document) {
    for drawing in document.select("svg").nodes() {
        let labels = drawing
            .descendants_it()
            .filter(|node| ["text", "title", "foreignObject"].iter().any(|name| node.has_name(name)));
        let labels: Vec<String> =
            labels.map(|label| label.text().trim().to_owned()).filter(|text| !text.is_empty()).collect();
        replace_with_text(
            drawing,
            &if labels.is_empty() { String::new() } else { format!(" (drawing: {}) ", labels.join("; ")) },
        );
    }
    for embedded in document.select("iframe, embed, object[data], video[src], audio[src]").nodes() {
        let link = document.tree.new_element("a");
        link.set_attr("href", &embedded.attr("src").or(embedded.attr("data")).unwrap_or_default());
        link.set_text(format!(
            "(An embedded {} is left out.)",
            if embedded.has_name("iframe") { "page" } else { "file" }
        ));
        embedded.replace_with(&link);
    }
}

/// Markdown counts up in digits from a list's first number, so each item becomes a list of its own.
fn number_items(list: &NodeRef<'_>) {
    let number_in =
        |node: &NodeRef<'_>, name: &str| node.attr(name).and_then(|number| number.trim().parse::<i32>().ok());
    let items: Vec<_> = list.element_children().into_iter().filter(|item| item.has_name("li")).collect();
    let (first, step) = if list.has_attr("reversed") { (items.len() as i64, -1) } else { (1, 1) };
    let mut number = number_in(list, "start").map_or(first, i64::from);
    let kind = list.attr("type").unwrap_or_default();
    list.rename("div");
    for item in items {
        number = number_in(&item, "value").map_or(number, i64::from);
        let label = label(number, &kind);
        let is_a_count = label.chars().all(|c| c.is_ascii_digit());
        let own_list = list.tree.new_element(if is_a_count { "ol" } else { "ul" });
        if is_a_count {
            own_list.set_attr("start", &label);
        } else {
            surround(&item, &format!("{label}. "), "");
        }
        item.insert_before(&own_list);
        own_list.append_child(&item);
        number += step;
    }
}

fn label(number: i64, kind: &str) -> String {
    const ROMAN: [(i64, &str); 13] = [
        (1000, "m"),
        (900, "cm"),
        (500, "d"),
        (400, "cd"),
        (100, "c"),
        (90, "xc"),
        (50, "l"),
        (40, "xl"),
        (10, "x"),
        (9, "ix"),
        (5, "v"),
        (4, "iv"),
        (1, "i"),
    ];
    let mut label = String::new();
    let mut rest = number;
    match kind {
        "a" | "A" if number > 0 => {
            while rest > 0 {
                label.insert(0, char::from(b'a' + ((rest - 1) % 26) as u8));
                rest = (rest - 1) / 26;
            }
        }
        "i" | "I" if (1..4000).contains(&number) => {
            for (value, letters) in ROMAN {
                label += &letters.repeat((rest / value) as usize);
                rest %= value;
            }
        }
        _ => return number.to_string(),
    }
    if kind == "A" || kind == "I" { label.to_uppercase() } else { label }
}
