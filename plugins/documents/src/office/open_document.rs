//! OpenDocument texts and slides, and the paragraphs of its sheets.

use toolbay_plugin::prelude::*;

use super::look::{Look, NamedLooks};
use super::slide_mark;
use crate::ENCRYPTED;
use crate::archive::Archive;
use crate::shifted::Shift;
use crate::xml::{Element, Node};

const NAMESPACE: &str = "urn:oasis:names:tc:opendocument:xmlns";

#[derive(Default)]
pub struct Styles {
    looks: NamedLooks,
    /// The notes that give the text of the pages' headers and footers.
    margins: Vec<String>,
}

impl Styles {
    /// Those that `content.xml` does not hold itself.
    pub fn shared_in(archive: &mut Archive<'_>) -> Result<Self> {
        if archive.has("META-INF/manifest.xml") {
            ensure!(archive.tree("META-INF/manifest.xml")?.find("encryption-data").is_empty(), ENCRYPTED);
        }
        let mut styles = Self::default();
        if !archive.has("styles.xml") {
            return Ok(styles);
        }
        let root = archive.tree("styles.xml")?;
        styles.add(&root);
        for margin in root.find("master-page").into_iter().flat_map(Element::elements) {
            let label = match margin.kind().split('-').next() {
                Some("header") => "Header",
                Some("footer") => "Footer",
                _ => continue,
            };
            let texts: Vec<String> =
                margin.find("p").into_iter().map(|line| styles.text_of(line, &Look::default())).collect();
            let note = format!("[{label}: {}]\n\n", texts.join(" ").trim());
            if texts.iter().any(|text| !text.trim().is_empty()) && !styles.margins.contains(&note) {
                styles.margins.push(note);
            }
        }
        Ok(styles)
    }

    pub fn add(&mut self, root: &Element) {
        for style in root.find("style") {
            let get = |property| style.child("text-properties").and_then(|properties| properties.get(property));
            let shift = get("text-position").and_then(|position| match position.split(['%', ' ']).next()? {
                "super" => Some(Shift::Up),
                "sub" => Some(Shift::Down),
                percent => percent.parse().ok().map(|height: f64| Shift::of((height / 10.0).trunc())),
            });
            // A program numbers the fonts that it lists twice.
            let font =
                get("font-name").or(get("font-family")).map(|font| if font == "Symbol1" { "Symbol" } else { font });
            let named =
                (Look { shift, font: font.map(str::to_owned) }, style.get("parent-style-name").map(str::to_owned));
            self.looks.0.insert(style.get("name").unwrap_or_default().to_owned(), named);
        }
    }

    /// Only a paragraph and a span set their text themselves.
    fn look_of(&self, element: &Element, outer: &Look) -> Look {
        match element.kind() {
            "p" | "h" => self.looks.get(element.get("style-name")),
            "span" => self.looks.get(element.get("style-name")).within(outer),
            "a" => outer.clone(),
            _ => Look::default(),
        }
    }

    fn text_of(&self, element: &Element, outer: &Look) -> String {
        let look = self.look_of(element, outer);
        let text_of = |node: &Node| match node {
            Node::Text(text) => look.spell_out(text),
            Node::Element(inner) if ["s", "tab"].contains(&inner.kind()) => " ".to_owned(),
            Node::Element(inner) if inner.kind() == "line-break" => "\n".to_owned(),
            Node::Element(inner) => self.text_of(inner, &look),
            Node::Entity(name) => format!("&{name};"),
        };
        element.children.iter().map(text_of).collect()
    }

    fn spell_out(&self, element: &mut Element, outer: &Look) {
        let look = self.look_of(element, outer);
        let is_in_a_paragraph = ["p", "h", "span", "a"].contains(&element.kind());
        for node in &mut element.children {
            match node {
                Node::Text(text) => *text = look.spell_out(text),
                Node::Element(inner) if inner.kind() == "annotation" && inner.child("p").is_some() => {
                    let comment = format!(" (Comment: {}) ", paragraphs_of(inner, self));
                    *node = if is_in_a_paragraph { Node::Text(comment) } else { frame("outline", comment) };
                }
                Node::Element(inner) => self.spell_out(inner, &look),
                Node::Entity(_) => {}
            }
        }
    }
}

/// The text of the paragraphs that stand right in `element`.
pub fn paragraphs_of(element: &Element, styles: &Styles) -> String {
    let paragraphs = element.elements().flat_map(|inner| match inner.kind() {
        "p" | "h" => vec![inner],
        "list" => inner.find("p"),
        _ => Vec::new(),
    });
    paragraphs.map(|paragraph| styles.text_of(paragraph, &Look::default())).collect::<Vec<_>>().join("\n")
}

pub fn rewrite(archive: &mut Archive<'_>, notes: &mut String) -> Result<()> {
    let mut styles = Styles::shared_in(archive)?;
    let mut root = archive.tree("content.xml")?;
    styles.add(&root);
    styles.spell_out(&mut root, &Look::default());
    let mut slides = 0;
    root.change_each(&mut |element| {
        if element.kind() == "page" {
            slides += 1;
            element.children.insert(0, frame("title", slide_mark(slides, false)));
        }
    });
    archive.replace("content.xml", &root);
    notes.extend(styles.margins);
    for footer in root.find("footer-decl") {
        *notes += &format!("[Footer: {}]\n\n", footer.text());
    }
    if !root.find("deletion").is_empty() {
        *notes += "[It has tracked changes, and is read as if they were accepted: deleted text is left out.]\n\n";
    }
    Ok(())
}

/// A text box for a slide.
fn frame(class: &str, text: String) -> Node {
    let element =
        |name: &str, inner: Node| Element { name: name.to_owned(), attributes: Vec::new(), children: vec![inner] };
    let mut frame = element("draw:frame", element("draw:text-box", element("text:p", Node::Text(text)).into()).into());
    for (prefix, name) in [("draw", "drawing"), ("text", "text"), ("presentation", "presentation")] {
        frame.attributes.push((format!("xmlns:{prefix}"), format!("{NAMESPACE}:{name}:1.0")));
    }
    frame.attributes.push(("presentation:class".to_owned(), class.to_owned()));
    frame.into()
}
