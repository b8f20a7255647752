//! Word's XML format.

use std::collections::HashMap;

use toolbay_plugin::prelude::*;

use super::look::{self, Look, NamedLooks};
use crate::archive::Archive;
use crate::shifted::Shift;
use crate::xml::{Element, Node};

#[derive(Default)]
struct Document {
    styles: NamedLooks,
    /// By their ids.
    comments: HashMap<String, String>,
}

pub fn rewrite(archive: &mut Archive<'_>, notes: &mut String) -> Result<()> {
    let main = archive.main_part("word/document.xml")?;
    let relations = archive.relations(&main)?;
    let mut document = Document::default();
    if let Some(styles) = relations.iter().find(|relation| relation.kind == "styles") {
        for style in archive.tree(&styles.part)?.find("style") {
            let named = (look_of(style), value_of(style, "basedOn").map(str::to_owned));
            document.styles.0.insert(style.get("styleId").unwrap_or_default().to_owned(), named);
        }
    }
    let mut margins = Vec::new();
    for relation in &relations {
        let kind = relation.kind.as_str();
        if !["comments", "header", "footer", "footnotes", "endnotes"].contains(&kind) {
            continue;
        }
        let mut root = archive.tree(&relation.part)?;
        document.spell_out(&mut root);
        match kind {
            "comments" => {
                let by_id = |comment: &Element| (comment.get("id").unwrap_or_default().to_owned(), text_of(comment));
                document.comments.extend(root.elements().map(by_id));
            }
            "header" => margins.push(("Header", text_of(&root))),
            "footer" => margins.push(("Footer", text_of(&root))),
            _ => archive.replace(&relation.part, &root),
        }
    }
    let mut root = archive.tree(&main)?;
    document.spell_out(&mut root);
    archive.replace(&main, &root);

    for (label, text) in margins {
        let note = format!("[{label}: {text}]\n\n");
        if !text.is_empty() && !notes.contains(&note) {
            *notes += &note;
        }
    }
    if !root.find("delText").is_empty() {
        *notes += "[It has tracked changes, and is read as if they were accepted: deleted text is left out.]\n\n";
    }
    if !root.find("altChunk").is_empty() {
        *notes += "[It holds another document, which is left out. To read that too, save it again in Word.]\n\n";
    }
    Ok(())
}

fn value_of<'a>(element: &'a Element, property: &str) -> Option<&'a str> {
    element.child(property)?.get("val")
}

/// What a run or a style says itself.
fn look_of(owner: &Element) -> Look {
    let Some(properties) = owner.child("rPr") else { return Look::default() };
    let shift = match value_of(properties, "vertAlign") {
        Some("superscript") => Some(Shift::Up),
        Some("subscript") => Some(Shift::Down),
        Some(_) => Some(Shift::None),
        // In half points. A smaller shift only aligns the text.
        None => value_of(properties, "position")
            .and_then(|height| height.parse::<f64>().ok())
            .filter(|height| height.abs() >= 4.0)
            .map(Shift::of),
    };
    Look { shift, font: properties.child("rFonts").and_then(|fonts| fonts.get("ascii")).map(str::to_owned) }
}

fn text_of(part: &Element) -> String {
    let mut text = String::new();
    add_text(part, &mut text);
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn add_text(element: &Element, text: &mut String) {
    match element.kind() {
        "t" => *text += &element.text(),
        // It repeats a drawing for older programs.
        "Fallback" => {}
        _ => element.elements().for_each(|inner| add_text(inner, text)),
    }
    if ["p", "tab", "ptab", "br"].contains(&element.kind()) {
        text.push(' ');
    }
}

impl Document {
    fn spell_out(&self, part: &mut Element) {
        part.change_each(&mut |element| {
            if element.kind() == "r" {
                self.spell_out_run(element);
            }
        });
    }

    fn spell_out_run(&self, run: &mut Element) {
        let style = run.child("rPr").and_then(|properties| value_of(properties, "rStyle"));
        let look = look_of(run).within(&self.styles.get(style));
        let shift = look.shift.unwrap_or_default();
        for node in &mut run.children {
            let Node::Element(part) = node else { continue };
            let text = match part.kind() {
                "t" => look.spell_out(&part.text()),
                "noBreakHyphen" => shift.apply("-"),
                "sym" => {
                    let code = part.get("char").and_then(|code| char::from_u32(u32::from_str_radix(code, 16).ok()?));
                    let sign = code.map_or(char::REPLACEMENT_CHARACTER, |code| match u32::from(code) {
                        plain @ 0x20..=0xFF => char::from_u32(0xF000 + plain).unwrap_or(code),
                        _ => code,
                    });
                    shift.apply(&look::spell_out(&sign.to_string(), part.get("font").unwrap_or_default()))
                }
                "ruby" => {
                    let [base, reading] =
                        ["rubyBase", "rt"].map(|kind| part.child(kind).map(text_of).unwrap_or_default());
                    format!("{base}({reading})")
                }
                "commentReference" => match part.get("id").and_then(|id| self.comments.get(id)) {
                    Some(comment) => format!(" (Comment: {comment}) "),
                    None => continue,
                },
                _ => continue,
            };
            *part = part.sibling("t", vec![Node::Text(text)]);
        }
    }
}
