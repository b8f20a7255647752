//! The output cap: the head and the tail of a long result, and how much lay between.

use toolbay_abi::{Content, ToolResult};

use super::result::texts;

/// Keeps `limit` bytes of text over all blocks. True if something was cut.
pub(super) fn apply(result: &mut ToolResult, limit: usize) -> bool {
    let total: usize = texts(result).map(|text| text.len()).sum();
    if total <= limit {
        return false;
    }
    let (cut_from, cut_to) = (limit.div_ceil(2), total - limit / 2);
    let (mut offset, mut cut, mut gap) = (0, 0, None);
    for (index, text) in texts(result).enumerate() {
        let from = text.floor_char_boundary(cut_from.saturating_sub(offset));
        let to = text.ceil_char_boundary(cut_to.saturating_sub(offset).min(text.len()));
        offset += text.len();
        if from < to {
            *text = [&text[..from], &text[to..]].concat();
            cut += to - from;
            gap.get_or_insert((index, from));
        }
    }
    if let Some((text, at)) = gap.and_then(|(index, at)| Some((texts(result).nth(index)?, at))) {
        text.insert_str(at, &format!("\n[… {cut} of {total} bytes were cut here; ask for less to see them …]\n"));
    }
    result.content.retain(|content| !matches!(content, Content::Text { text, .. } if text.is_empty()));
    true
}
