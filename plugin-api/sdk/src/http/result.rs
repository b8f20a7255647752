//! A response as a result that a model can read.

use toolbay_abi::json_text::{has_too_many_values, would_round};
use toolbay_abi::{Content, ToolResult};

use super::{Response, paging};

/// A type is text if it starts with `text/`, or has one of these in its name.
const TEXT_FORMATS: [&str; 8] = ["json", "+xml", "/xml", "javascript", "yaml", "toml", "urlencoded", "graphql"];

impl Response {
    /// It as a tool's result. Text stays as it was sent, JSON is also structured content, an image or a sound comes
    /// back as such, and other data as a note. A status outside 200 to 299 makes it an error.
    ///
    /// Headers that lead on, such as `Link` and `X-Total-Count`, are added. `describe_link` puts each URL in them
    /// into the terms of your tool.
    pub fn to_result(&self, describe_link: impl Fn(&str) -> String) -> ToolResult {
        let status = self.status();
        let mut result = body(self);
        if !(200..300).contains(&status) {
            result = ToolResult::error(format!("HTTP {status}: {}", result.to_text().trim()));
        } else if self.bytes().is_empty() {
            result = ToolResult::text(format!("HTTP {status}, with no content."));
        }
        let notes = paging::notes(self, &describe_link);
        if !notes.is_empty() {
            result.content.push(Content::text(notes.join("\n")));
        }
        result
    }
}

fn body(response: &Response) -> ToolResult {
    let content_type = response.header("content-type").unwrap_or_default().to_lowercase();
    let kind = content_type.split(';').next().unwrap_or_default().trim();
    let bytes = response.bytes();
    let text = response.text();
    let has_invalid_bytes = text.contains(char::REPLACEMENT_CHARACTER) && std::str::from_utf8(bytes).is_err();
    let is_declared_text = kind.starts_with("text/") || TEXT_FORMATS.iter().any(|format| kind.contains(format));
    if !is_declared_text {
        if kind.starts_with("image/") {
            return Content::image(bytes, kind).into();
        }
        if kind.starts_with("audio/") {
            return Content::audio(bytes, kind).into();
        }
    }
    if text.contains('\0') || kind == "application/pdf" || (has_invalid_bytes && !is_declared_text) {
        let kind = if kind.is_empty() { "binary data" } else { kind };
        return ToolResult::text(format!("[{kind}, {} bytes, which cannot be shown as text]", bytes.len()));
    }

    // The text stays as it was sent: writing the JSON again could round its numbers.
    let structured = if would_round(&text) || has_too_many_values(&text) { None } else { response.json().ok() };
    let mut result = ToolResult::text(text);
    result.structured_content = structured;
    if has_invalid_bytes {
        result
            .content
            .push(Content::text("[Each \u{fffd} stands for bytes that are not valid in the response's charset.]"));
    }
    result
}
