//! MathML, as one line. Its text alone would make 12 of a half.

use dom_query::{Document, NodeRef};

use crate::marks::replace_with_text;

pub fn spell_out_all(document: &Document) {
    // KaTeX and MathJax draw each formula a second time, with its parts in no useful order.
    document.select(".katex-mathml + .katex-html, mjx-container:has(math) > mjx-math").remove();
    for formula in document.select("math").nodes() {
        let before = formula.prev_sibling().is_some_and(|node| node.text().ends_with(|c: char| c.is_ascii_digit()));
        replace_with_text(formula, &format!("{}{}", if before { " " } else { "" }, line(formula)));
    }
}

fn line(node: &NodeRef<'_>) -> String {
    let name = node.node_name().unwrap_or_default();
    let parts: Vec<String> = node.element_children().iter().map(line).collect();
    let part = |at: usize| as_one(parts.get(at).map_or("", String::as_str));
    let attribute = |name: &str, usual: &str| node.attr(name).map_or(usual.to_owned(), |value| value.to_string());
    match &*name {
        "annotation" | "annotation-xml" | "mphantom" | "none" => String::new(),
        "mspace" => " ".to_owned(),
        // Without a line, it is a binomial coefficient.
        "mfrac" if attribute("linethickness", "1").trim_end_matches(char::is_alphabetic) == "0" => {
            format!("{} choose {}", part(0), part(1))
        }
        "mfrac" => format!("{}/{}", part(0), part(1)),
        "msup" | "mover" => format!("{}^{}", part(0), part(1)),
        "msub" | "munder" => format!("{}_{}", part(0), part(1)),
        "msubsup" | "munderover" => format!("{}_{}^{}", part(0), part(1), part(2)),
        "msqrt" => format!("√({})", row(node, &parts)),
        "mroot" => format!("{}^(1/{})", part(0), part(1)),
        "mfenced" => format!("{}{}{}", attribute("open", "("), parts.join(", "), attribute("close", ")")),
        "mtable" => format!("[{}]", parts.join("; ")),
        "mtr" | "mlabeledtr" | "mmultiscripts" => parts.join(", "),
        _ if parts.is_empty() => node.text().trim().replace(|c| ('\u{2061}'..='\u{2064}').contains(&c), " "),
        _ => row(node, &parts),
    }
}

/// A space keeps two numbers apart, and a fraction or a power from what follows it.
fn row(node: &NodeRef<'_>, parts: &[String]) -> String {
    let mut text = String::new();
    let mut follows_a_token = true;
    for (child, part) in node.element_children().iter().zip(parts) {
        let is_a_token = child.first_element_child().is_none() && !child.has_name("mtext");
        let joins_digits =
            text.ends_with(|c: char| c.is_ascii_digit()) && part.starts_with(|c: char| c.is_ascii_digit());
        if !text.is_empty() && !part.is_empty() && (joins_digits || !is_a_token || !follows_a_token) {
            text.push(' ');
        }
        text += part;
        follows_a_token = is_a_token;
    }
    text
}

/// In brackets, unless it is one number or one sign.
fn as_one(text: &str) -> String {
    let is_one = text.chars().count() == 1 || text.chars().all(|c| c.is_ascii_digit() || c == '.');
    if is_one { text.to_owned() } else { format!("({text})") }
}
