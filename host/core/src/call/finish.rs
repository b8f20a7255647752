//! The last step of every result: no secrets, and the output cap.
//!
//! If the user has set `max_output`, an MCP client gets a note in place of a binary resource that is larger.

use serde_json::{Map, Value};
use toolbay_abi::{Content, ToolResult};
use toolbay_root::Secrets;
use toolbay_root::log::LogKind;

use crate::model::{CallResult, Failure, Mishap, texts};
use crate::toolkit::Route;

#[inline]
pub(super) fn apply(result: &mut CallResult, route: &Route, secrets: &Secrets) {
    if result.is_error {
        finish_error(result, route, secrets);
    } else if let Some(credentials) = &route.credentials {
        hide(result, credentials);
    }
    if result.content.iter().any(|content| link_size(content) > 0) {
        leave_out_links(result, route.max_output);
    }
    let total: usize = texts(result).map(|text| text.len()).sum();
    result.parts.is_cut = total > route.max_output;
    if result.is_cut() {
        cut_middle(result, total, route.max_output);
    }
    result.parts.max_blob = route.max_blob;
    let definition = route.tool.definition();
    result.parts.return_direct = definition.return_direct;
    result.parts.has_output_schema = definition.output_schema.is_some();
}

fn finish_error(result: &mut CallResult, route: &Route, secrets: &Secrets) {
    hide(result, secrets);
    if let Some(failure) = result.failure().filter(|failure| *failure != Failure::Pending) {
        route.instance.log.add(LogKind::Failed, &format!("{}: {}", route.name, failure.name()));
        let first = texts(result).next().map_or("", |text| &text[..text.floor_char_boundary(400)]);
        *route.instance.last_error.lock() = Some(Mishap::now(&format!("{}: {first}", route.name)));
    }
}

fn hide(result: &mut CallResult, secrets: &Secrets) {
    for text in texts(result) {
        secrets.hide(text);
    }
    for content in &mut result.content {
        if let Content::ResourceLink { link, .. } = content {
            let optional = [&mut link.title, &mut link.description].into_iter().flatten();
            for text in optional.chain([&mut link.uri, &mut link.name]) {
                secrets.hide(text);
            }
        }
        for value in meta_of(content).into_iter().flat_map(|meta| meta.values_mut()) {
            secrets.hide_in(value);
        }
    }
    if let Some(value) = &mut result.structured_content {
        secrets.hide_in(value);
    }
    for value in result.meta.iter_mut().flat_map(|meta| meta.values_mut()) {
        secrets.hide_in(value);
    }
}

fn meta_of(content: &mut Content) -> Option<&mut Map<String, Value>> {
    match content {
        Content::Text { extra, .. }
        | Content::Image { extra, .. }
        | Content::Audio { extra, .. }
        | Content::Resource { extra, .. }
        | Content::ResourceLink { extra, .. } => extra.as_mut()?.meta.as_mut(),
        _ => None,
    }
}

/// The bytes of text in a link, and 0 for any other block.
fn link_size(content: &Content) -> usize {
    let Content::ResourceLink { link, .. } = content else { return 0 };
    let optional = [&link.title, &link.description].into_iter().flatten();
    optional.chain([&link.uri, &link.name]).map(String::len).sum()
}

/// A link that is cut would lead elsewhere. So those that take the total past `limit` bytes are left out whole.
fn leave_out_links(result: &mut ToolResult, limit: usize) {
    let blocks = result.content.len();
    let mut room = limit;
    result.content.retain(|content| {
        let Some(rest) = room.checked_sub(link_size(content)) else { return false };
        room = rest;
        true
    });
    let left_out = blocks - result.content.len();
    if left_out > 0 {
        result.content.push(Content::text(format!("[Links left out: {left_out}, as `max_output` is {limit} bytes.]")));
    }
}

/// Keeps `limit` of the `total` bytes of text over all blocks, half from each end, and says how much lay between.
fn cut_middle(result: &mut ToolResult, total: usize, limit: usize) {
    let cut_from = limit.div_ceil(2);
    let cut_to = total - limit / 2;
    let mut offset = 0;
    let mut bytes_cut = 0;
    // The block in which the cut begins, and where in it.
    let mut first_cut = None;
    for (index, text) in texts(result).enumerate() {
        let from = text.floor_char_boundary(cut_from.saturating_sub(offset));
        let to = text.ceil_char_boundary(cut_to.saturating_sub(offset).min(text.len()));
        offset += text.len();
        if from < to {
            *text = [&text[..from], &text[to..]].concat();
            bytes_cut += to - from;
            first_cut.get_or_insert((index, from));
        }
    }
    if let Some((index, at)) = first_cut
        && let Some(text) = texts(result).nth(index)
    {
        text.insert_str(at, &format!("\n[… {bytes_cut} of {total} bytes were cut here; ask for less to see them …]\n"));
    }
    result.content.retain(|content| !matches!(content, Content::Text { text, .. } if text.is_empty()));
}
