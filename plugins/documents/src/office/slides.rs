//! PowerPoint's XML format.

use quick_xml::escape::escape;
use toolbay_plugin::prelude::*;

use super::{look, slide_mark};
use crate::archive::{Archive, part_named_by};
use crate::broken;
use crate::shifted::Shift;
use crate::xml::{Element, Node};

const DRAWING: &str = "http://schemas.openxmlformats.org/drawingml/2006/main";

pub fn rewrite(archive: &mut Archive<'_>) -> Result<()> {
    let main = archive.main_part("ppt/presentation.xml")?;
    let (root, relations) = (archive.tree(&main)?, archive.relations(&main)?);
    for (number, listed) in (1..).zip(root.child("sldIdLst").into_iter().flat_map(Element::elements)) {
        let part = &part_named_by(listed, &relations).ok_or_else(|| broken(format!("it lacks slide {number}")))?.part;
        let mut slide = archive.tree(part)?;
        let mark = text_box(&slide, &slide_mark(number, matches!(slide.get("show"), Some("0" | "false"))))?;
        let mut comments = Vec::new();
        for relation in archive.relations(part)? {
            if relation.kind == "comments" {
                for comment in archive.tree(&relation.part)?.find("cm") {
                    let texts = comment.find("text").into_iter().chain(comment.find("p")).map(Element::text);
                    comments.push(text_box(&slide, &format!("(Comment: {})", texts.collect::<Vec<_>>().join(" ")))?);
                }
            } else if relation.kind == "notesSlide" {
                let mut notes = archive.tree(&relation.part)?;
                notes.change_each(&mut spell_out_run);
                archive.replace(&relation.part, &notes);
            }
        }
        slide.change_each(&mut spell_out_run);
        slide.change_each(&mut |element| match element.kind() {
            "spTree" => {
                element.children.insert(0, mark.clone());
                element.children.append(&mut comments);
            }
            // As ordinary shapes, the footer and the date are kept.
            "ph" if matches!(element.get("type"), Some("ftr" | "dt")) => {
                *element = element.sibling("extLst", Vec::new())
            }
            _ => {}
        });
        archive.replace(part, &slide);
    }
    Ok(())
}

fn text_box(slide: &Element, text: &str) -> Result<Node> {
    let paragraph = format!(r#"<p xmlns="{DRAWING}"><pPr><buNone/></pPr><r><t>{}</t></r></p>"#, escape(text));
    let body = slide.sibling("txBody", vec![Element::parse(paragraph.as_bytes())?.into()]);
    Ok(slide.sibling("sp", vec![body.into()]).into())
}

fn spell_out_run(run: &mut Element) {
    let Some(properties) = run.child("rPr") else { return };
    let Some(text) = run.child("t").map(Element::text) else { return };
    let height = properties.get("baseline").and_then(|height| height.trim_end_matches('%').parse().ok());
    // The font for symbols is only for the characters of private use.
    let has_symbols = text.contains(|c| ('\u{f020}'..='\u{f0ff}').contains(&c));
    let font = properties.child(if has_symbols { "sym" } else { "latin" }).or(properties.child("latin"));
    let font = font.and_then(|font| font.get("typeface")).unwrap_or_default();
    let in_its_font =
        |c: char| if has_symbols && c.is_ascii() { c.to_string() } else { look::spell_out(&c.to_string(), font) };
    let spelt = height.map_or(Shift::None, Shift::of).apply(&text.chars().map(in_its_font).collect::<String>());
    run.change_each(&mut |part| {
        if part.kind() == "t" {
            part.children = vec![Node::Text(spelt.clone())];
        }
    });
}
