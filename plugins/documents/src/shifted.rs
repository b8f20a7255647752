//! Raised and lowered text. As plain digits, 10³ would read as 103.

use std::iter::once;

use unicode_normalization::UnicodeNormalization;

const RAISED: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᴬᴮᴰᴱᴳᴴᴵᴶᴷᴸᴹᴺᴼᴾᴿᵀᵁⱽᵂ";
const LOWERED: &str = "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Shift {
    #[default]
    None,
    Up,
    Down,
}

impl Shift {
    /// From a distance above the baseline.
    pub fn of(height: f64) -> Self {
        if height > 0.0 {
            Self::Up
        } else if height < 0.0 {
            Self::Down
        } else {
            Self::None
        }
    }

    /// The character that Unicode has for `plain` at this height.
    pub fn character(self, plain: char) -> Option<char> {
        let forms = match self {
            Self::None => return Some(plain),
            Self::Up => RAISED,
            Self::Down => LOWERED,
        };
        let plain = if plain == '-' || plain == '–' { '−' } else { plain };
        forms.chars().find(|form| form.nfkc().eq(once(plain)))
    }

    /// `text` in such characters if there are all, and else as `^(text)` or `_(text)`.
    pub fn apply(self, text: &str) -> String {
        let inner = text.trim();
        let is_ordinal = self == Self::Up && ["st", "nd", "rd", "th"].contains(&inner);
        let is_a_sign = inner.chars().all(|c| "*∗†‡®©™°′'’".contains(c) || RAISED.contains(c));
        if self == Self::None || is_ordinal || is_a_sign {
            return text.to_owned();
        }
        let written = match inner.chars().map(|c| self.character(c)).collect::<Option<String>>() {
            Some(written) => written,
            None if self == Self::Up => format!("^({inner})"),
            None => format!("_({inner})"),
        };
        text.replacen(inner, &written, 1)
    }
}
