//! XML as a tree that can be changed and written again. A large part is read one row at a time.
//!
//! Names are compared without their prefix, as each format has several namespaces for the same thing.

use std::io::BufRead;

use quick_xml::escape::{escape, resolve_xml_entity};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use toolbay_plugin::prelude::*;

use crate::broken;

const DEEPEST: usize = 256;
const MOST_ELEMENTS: usize = 2_000_000;

#[derive(Clone, Default)]
pub struct Element {
    /// With its prefix.
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Node>,
}

#[derive(Clone)]
pub enum Node {
    Element(Element),
    Text(String),
    /// One that XML itself does not define, such as `nbsp`.
    Entity(String),
}

fn without_prefix(name: &str) -> &str {
    name.rsplit_once(':').map_or(name, |(_, local)| local)
}

impl Element {
    pub fn parse(source: impl BufRead) -> Result<Self> {
        let mut root = None;
        read_each(
            source,
            |_| true,
            |element| {
                root = Some(element);
                Ok(())
            },
        )?;
        root.ok_or_else(|| broken("one of its parts is empty"))
    }

    fn started_by(tag: &BytesStart<'_>) -> Result<Self> {
        let mut attributes = Vec::new();
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(broken)?;
            let value = attribute.normalized_value(XmlVersion::Explicit1_0).map_err(broken)?;
            attributes.push((String::from_utf8_lossy(attribute.key.0).into_owned(), value.into_owned()));
        }
        Ok(Self { name: String::from_utf8_lossy(tag.name().0).into_owned(), attributes, children: Vec::new() })
    }

    /// A new element in this one's namespace.
    pub fn sibling(&self, name: &str, children: Vec<Node>) -> Self {
        let prefix = &self.name[..self.name.len() - self.kind().len()];
        Self { name: format!("{prefix}{name}"), attributes: Vec::new(), children }
    }

    /// Its name without the prefix.
    pub fn kind(&self) -> &str {
        without_prefix(&self.name)
    }

    pub fn get(&self, attribute: &str) -> Option<&str> {
        self.attributes.iter().find(|(name, _)| without_prefix(name) == attribute).map(|(_, value)| value.as_str())
    }

    pub fn elements(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().filter_map(|node| match node {
            Node::Element(element) => Some(element),
            _ => None,
        })
    }

    pub fn child(&self, kind: &str) -> Option<&Self> {
        self.elements().find(|element| element.kind() == kind)
    }

    /// The outermost elements of this kind, at any depth.
    pub fn find(&self, kind: &str) -> Vec<&Self> {
        self.elements().flat_map(|child| if child.kind() == kind { vec![child] } else { child.find(kind) }).collect()
    }

    pub fn text(&self) -> String {
        let text_of = |node: &Node| match node {
            Node::Element(element) => element.text(),
            Node::Text(text) => text.clone(),
            Node::Entity(name) => format!("&{name};"),
        };
        self.children.iter().map(text_of).collect()
    }

    /// Changes each element inside it, and then itself.
    pub fn change_each(&mut self, change: &mut impl FnMut(&mut Self)) {
        for node in &mut self.children {
            if let Node::Element(element) = node {
                element.change_each(change);
            }
        }
        change(self);
    }

    pub fn write(&self, xml: &mut String) {
        xml.extend(["<", &self.name]);
        for (name, value) in &self.attributes {
            xml.extend([" ", name, "=\"", &escape(value), "\""]);
        }
        xml.push('>');
        for node in &self.children {
            match node {
                Node::Element(element) => element.write(xml),
                Node::Text(text) => xml.push_str(&escape(text)),
                Node::Entity(name) => xml.extend(["&", name, ";"]),
            }
        }
        xml.extend(["</", &self.name, ">"]);
    }
}

impl From<Element> for Node {
    fn from(element: Element) -> Self {
        Self::Element(element)
    }
}

/// Hands `take` each element: with all that is in it if `is_whole` says so of its kind, and else only its start tag.
pub fn read_each(
    source: impl BufRead,
    is_whole: impl Fn(&str) -> bool,
    mut take: impl FnMut(Element) -> Result<()>,
) -> Result<()> {
    let mut reader = Reader::from_reader(source);
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<Element> = Vec::new();
    let (mut depth, mut count) = (0, 0);
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        let node = match reader.read_event_into(&mut buffer).map_err(broken)? {
            Event::Start(tag) => {
                let element = Element::started_by(&tag)?;
                depth += 1;
                count = if open.is_empty() { 1 } else { count + 1 };
                ensure!(depth <= DEEPEST, "its XML nests deeper than the limit of {DEEPEST} levels");
                ensure!(count <= MOST_ELEMENTS, "it has more than the limit of {MOST_ELEMENTS} XML elements; split it");
                if open.is_empty() && !is_whole(element.kind()) {
                    take(element)?;
                } else {
                    open.push(element);
                }
                continue;
            }
            Event::End(_) => {
                depth -= 1;
                let Some(element) = open.pop() else { continue };
                if open.is_empty() {
                    take(element)?;
                    continue;
                }
                Node::Element(element)
            }
            Event::Text(text) => Node::Text(text.xml10_content().map_err(broken)?.into_owned()),
            Event::CData(text) => Node::Text(text.xml10_content().map_err(broken)?.into_owned()),
            Event::GeneralRef(reference) => {
                let name = reference.decode().map_err(broken)?;
                match (reference.resolve_char_ref().map_err(broken)?, resolve_xml_entity(&name)) {
                    (Some(character), _) => Node::Text(character.into()),
                    (None, Some(text)) => Node::Text(text.to_owned()),
                    (None, None) => Node::Entity(name.into_owned()),
                }
            }
            Event::Eof if depth > 0 => return Err(broken("one of its parts is cut off")),
            Event::Eof => return Ok(()),
            _ => continue,
        };
        if let Some(parent) = open.last_mut() {
            match (parent.children.last_mut(), node) {
                (Some(Node::Text(before)), Node::Text(text)) => before.push_str(&text),
                (_, node) => parent.children.push(node),
            }
        }
    }
}
