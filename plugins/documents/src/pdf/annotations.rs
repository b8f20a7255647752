//! Comments, typed notes and form values. Many have no drawing of their own, and a viewer makes one.

use hayro_interpret::hayro_syntax::object::{self, Array, Dict, Name};
use hayro_interpret::hayro_syntax::page::Page;

/// What PDFDocEncoding has from 0x80 on, where it differs from Latin-1.
const FROM_0X80: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

/// A line for each whose text is not in `drawn`.
pub fn not_drawn(page: &Page<'_>, drawn: &str) -> Vec<String> {
    let Some(annotations) = page.raw().get::<Array<'_>>(b"Annots") else { return Vec::new() };
    let mut lines = Vec::new();
    for annotation in annotations.filter_iter::<Dict<'_>>() {
        let kind = annotation.get::<Name<'_>>(b"Subtype");
        let (label, text) = match kind.as_ref().map(Name::as_str) {
            Some("Link" | "Popup") => continue,
            Some("Widget") => {
                let name = of_field(&annotation, b"TU").or_else(|| of_field(&annotation, b"T")).unwrap_or_default();
                (format!("Form field {name}"), of_field(&annotation, b"V"))
            }
            _ => ("Annotation".to_owned(), text_in(&annotation, b"Contents")),
        };
        let Some(text) = text.filter(|text| !text.trim().is_empty()) else { continue };
        let letters: String = text.split_whitespace().collect();
        let is_drawn = annotation.contains_key(b"AP") && drawn.contains(&letters);
        let line = format!("[{label}: {}]", text.replace("\r\n", "\n").replace('\r', "\n"));
        // Each button of a group has the group's value.
        if !is_drawn && lines.last() != Some(&line) {
            lines.push(line);
        }
    }
    lines
}

/// A field with several boxes has its name and value in their parent.
fn of_field(widget: &Dict<'_>, key: &[u8]) -> Option<String> {
    text_in(widget, key).or_else(|| text_in(&widget.get::<Dict<'_>>(b"Parent")?, key))
}

pub fn text_in(dictionary: &Dict<'_>, key: &[u8]) -> Option<String> {
    if let Some(name) = dictionary.get::<Name<'_>>(key) {
        return Some(name.as_str().to_owned());
    }
    if let Some(choices) = dictionary.get::<Array<'_>>(key) {
        let texts = choices.filter_iter::<object::String<'_>>().map(|text| decode(text.as_bytes()));
        return Some(texts.collect::<Vec<_>>().join(", "));
    }
    Some(decode(dictionary.get::<object::String<'_>>(key)?.as_bytes()))
}

fn decode(bytes: &[u8]) -> String {
    if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(bytes) {
        return encoding.decode(bytes).0.into_owned();
    }
    let special = |byte: u8| FROM_0X80.chars().nth(byte.checked_sub(0x80)?.into());
    bytes.iter().map(|byte| special(*byte).unwrap_or(char::from(*byte))).collect()
}
