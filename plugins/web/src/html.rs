//! A page's main content, as Markdown.

use dom_query::Document;
use encoding_rs::Encoding;
use htmd::HtmlToMarkdown;
use htmd::options::{BulletListMarker, Options};
use toolbay_plugin::http::Response;
use toolbay_plugin::prelude::*;
use url::Url;

use crate::parse::parse;
use crate::{main_content, marks, math, table};

/// Browsers look in the first 1,024 bytes, and start over if they find a charset later.
const HEAD_BYTES: usize = 16 * 1024;

pub fn to_markdown(response: &Response, url: Url, wants_all: bool) -> Result<String> {
    let (html, has_invalid_bytes) = decode(response);
    let (document, was_flattened) = parse(&html)?;
    let title = document.select_single("head > title").text().split_whitespace().collect::<Vec<_>>().join(" ");
    document.select("script, style, template").remove();
    let has_more = !wants_all && main_content::keep_only(&document);
    link_to_refresh(&document);
    math::spell_out_all(&document);
    marks::spell_out_all(&document);
    make_links_absolute(&document, url);
    let had_hidden_cells = table::remove_hidden_cells(&document);
    table::straighten_all(&document)?;

    let mut text = convert(&document.select_single("body").html())?;
    if text.trim().is_empty() {
        text = "[The page has no text of its own. It may need JavaScript, which is not run.]".to_owned();
    }
    if !title.is_empty() && !text.lines().take(5).any(|line| line.trim_start_matches('#').trim() == title) {
        text = format!("# {title}\n\n{text}");
    }
    let notes = [
        (has_more, "This is the page's main content. For all of its text, pass all=true."),
        (had_hidden_cells, "Table cells that the page hides are left out."),
        (was_flattened, "The page nests too deeply, so its innermost part is plain text, with a space for each tag."),
        (has_invalid_bytes, "Each \u{fffd} stands for bytes that are not valid in the page's charset."),
    ];
    // In front, so that the first part of a long page has them.
    let notes: String = notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| format!("[{note}]\n\n")).collect();
    Ok(notes + &text)
}

/// The text, and whether some bytes were none. The response's own charset counts before the page's.
fn decode(response: &Response) -> (String, bool) {
    let bytes = response.bytes();
    let from_page = || {
        let head = Document::from(&*String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD_BYTES)]));
        let named = head.select("meta[charset]").attr("charset").and_then(|name| Encoding::for_label(name.as_bytes()));
        let declared = named.or_else(|| charset_in(&head.select("meta[http-equiv][content*=harset]").attr("content")?));
        // A page whose `meta` could be read is not in UTF-16, whatever it says.
        declared.map(Encoding::output_encoding)
    };
    let encoding = response.header("content-type").and_then(charset_in).or_else(from_page);
    let (text, _, has_invalid_bytes) = encoding.unwrap_or(encoding_rs::UTF_8).decode(bytes);
    (text.into_owned(), has_invalid_bytes)
}

fn charset_in(content_type: &str) -> Option<&'static Encoding> {
    let content_type = content_type.to_lowercase();
    let name = content_type.split_once("charset=")?.1.split(';').next()?;
    Encoding::for_label(name.trim_matches([' ', '"', '\'']).as_bytes())
}

/// A page that only sends the browser on would look empty.
fn link_to_refresh(document: &Document) {
    let Some(refresh) = document.select("meta[http-equiv=refresh i]").attr("content") else { return };
    if let Some((_, target)) = refresh.split_once('=') {
        let link = document.tree.new_element("a");
        link.set_attr("href", target.trim_matches([' ', '"', '\'']));
        link.set_text("The page leads on to here.");
        if let Some(body) = document.body() {
            body.prepend_child(&link);
        }
    }
}

fn make_links_absolute(document: &Document, url: Url) {
    let base = document.select_single("base[href]").attr("href").and_then(|base| url.join(&base).ok()).unwrap_or(url);
    for node in document.select("a[href], img[src]").nodes() {
        let attribute = if node.has_name("a") { "href" } else { "src" };
        match node.attr(attribute).and_then(|link| base.join(&link).ok()) {
            Some(link) if !["data", "javascript"].contains(&link.scheme()) => node.set_attr(attribute, link.as_str()),
            // An image's own bytes would fill the page.
            _ => node.remove_attr(attribute),
        }
    }
}

fn convert(html: &str) -> Result<String> {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        ..Options::default()
    };
    Ok(HtmlToMarkdown::builder().options(options).scripting_enabled(false).build().convert(html)?)
}
