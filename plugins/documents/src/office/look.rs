//! How text is set, where that changes what it says. In the font Symbol, an `m` is a µ.

use std::collections::HashMap;

use crate::shifted::Shift;

/// From 0x20 on.
const SYMBOL_LOW: &str =
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼";
/// From 0xA0 on.
const SYMBOL_HIGH: &str =
    "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪\u{fffd}〉∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭";
/// Those that carry a meaning in forms and lists.
const WINGDINGS: [(u32, char); 14] = [
    (0x20, ' '),
    (0x4A, '☺'),
    (0x4C, '☹'),
    (0x6C, '●'),
    (0x6E, '■'),
    (0x6F, '☐'),
    (0x78, '☒'),
    (0xA8, '☐'),
    (0xDF, '←'),
    (0xE0, '→'),
    (0xFB, '✗'),
    (0xFC, '✓'),
    (0xFD, '☒'),
    (0xFE, '☑'),
];

/// What `text` looks like in `font`. A sign that is not known is named by its number.
pub fn spell_out(text: &str, font: &str) -> String {
    let font = font.trim_matches('\'');
    let is_symbol = font.eq_ignore_ascii_case("symbol");
    let has_only_signs = is_symbol || font.starts_with("Wingdings") || font == "Webdings";
    let mut spelt = String::new();
    for character in text.chars() {
        // Office programs move such a font's signs to a range for private use.
        let code = match u32::from(character) {
            private @ 0xF020..=0xF0FF => private - 0xF000,
            plain @ 0x21..=0x7E if has_only_signs => plain,
            _ => {
                spelt.push(character);
                continue;
            }
        };
        let known = match code {
            0xA0.. if is_symbol => SYMBOL_HIGH.chars().nth(code as usize - 0xA0),
            _ if is_symbol => SYMBOL_LOW.chars().nth(code as usize - 0x20),
            _ if font == "Wingdings" => WINGDINGS.iter().find(|(known, _)| *known == code).map(|(_, sign)| *sign),
            _ => None,
        };
        spelt += &known.map_or_else(|| format!("(sign {code:X} of the font {font})"), String::from);
    }
    spelt
}

/// How a stretch of text is set, as far as that changes what it says.
#[derive(Clone, Default)]
pub struct Look {
    pub shift: Option<Shift>,
    pub font: Option<String>,
}

impl Look {
    /// Takes from `outer` what it does not say itself.
    pub fn within(self, outer: &Self) -> Self {
        Self { shift: self.shift.or(outer.shift), font: self.font.or_else(|| outer.font.clone()) }
    }

    pub fn spell_out(&self, text: &str) -> String {
        self.shift.unwrap_or_default().apply(&spell_out(text, self.font.as_deref().unwrap_or_default()))
    }
}

/// Named styles, each with the name of the one that it builds on.
#[derive(Default)]
pub struct NamedLooks(pub HashMap<String, (Look, Option<String>)>);

impl NamedLooks {
    pub fn get(&self, name: Option<&str>) -> Look {
        let parent_of = |(_, parent): &&(Look, Option<String>)| self.0.get(parent.as_deref()?);
        // Styles may build on each other in a circle.
        let chain = std::iter::successors(name.and_then(|name| self.0.get(name)), parent_of).take(32);
        chain.fold(Look::default(), |look, (outer, _)| look.within(outer))
    }
}
