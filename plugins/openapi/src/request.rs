//! The request for one call.

use serde_json::Map;
use toolbay_plugin::http::Request;
use toolbay_plugin::prelude::*;

use crate::Config;
use crate::operation::{Body, Format, Input, Operation};
use crate::style::Place;
use crate::style::{Style, is_json, text};

pub fn build(ctx: &Context, config: &Config, operation: &Operation, arguments: &Map<String, Value>) -> Result<Request> {
    // A fragment only tells apart two operations of one path.
    let mut path = operation.path.split('#').next().unwrap_or_default().to_owned();
    let mut query = Vec::new();
    let mut cookies = Vec::new();
    let mut headers = vec![("accept", "application/json, */*;q=0.5".to_owned())];
    let mut content = None;
    for Input { argument, name, place, style } in &operation.inputs {
        let Some(value) = arguments.get(argument) else { continue };
        match place {
            Place::Body => content = Some(value.clone()),
            Place::Field => content.get_or_insert_with(|| json!({}))[name] = value.clone(),
            Place::Path => {
                let written = style.in_path(name, value);
                // Each of these would lead to another operation.
                ensure!(!["", ".", ".."].contains(&written.as_str()), "`{argument}` cannot be empty, \".\" or \"..\"");
                path = path.replace(&format!("{{{name}}}"), &written);
            }
            _ if value.is_null() => {}
            Place::Query => query.extend(style.pairs(name, value)),
            Place::Cookie => cookies.extend(style.in_cookies(name, value)),
            Place::Header => headers.push((name, style.in_header(value))),
        }
    }

    let mut url = format!("{}/{}", config.base_url.trim_end_matches('/'), path.trim_start_matches('/'));
    if !query.is_empty() {
        url += if url.contains('?') { "&" } else { "?" };
        url += &query.join("&");
    }
    let mut request = ctx.http(operation.method, url);
    for (name, value) in &config.query {
        request = request.query(name, value);
    }
    for (name, value) in &config.headers {
        if name.eq_ignore_ascii_case("cookie") {
            cookies.insert(0, value.clone());
        } else {
            headers.push((name, value.clone()));
        }
    }
    if !cookies.is_empty() {
        headers.push(("cookie", cookies.join("; ")));
    }
    for (name, value) in headers {
        request = request.header(name, value);
    }
    match (&operation.body, content) {
        (Some(body), Some(content)) => add_body(request, body, &content),
        (Some(body), None) if body.is_required => add_body(request, body, &json!({})),
        _ => Ok(request),
    }
}

fn add_body(request: Request, body: &Body, content: &Value) -> Result<Request> {
    let fields = || content.as_object().context("`body` must be an object, as it is sent as a form");
    let written = match body.format {
        Format::Json => content.to_string(),
        Format::Text => text(content),
        Format::Form => {
            let mut pairs = Vec::new();
            for (name, value) in fields()? {
                let encoding = &body.encoding[name];
                let has_a_style = ["style", "explode", "allowReserved"].iter().any(|key| encoding.get(key).is_some());
                let style = match encoding["contentType"].as_str() {
                    Some(content_type) if !has_a_style && (is_json(content_type) || !value.is_array()) => {
                        Style::for_content(content_type)
                    }
                    None if !has_a_style && value.is_object() => Style::JSON,
                    _ => Style::of(encoding, Place::Field)?,
                };
                // A form has no null, and an empty text would say something else.
                if !value.is_null() {
                    pairs.extend(style.pairs(name, value));
                }
            }
            pairs.join("&")
        }
        Format::Multipart => return Ok(add_parts(request, fields()?, &body.encoding)),
    };
    Ok(request.header("content-type", &body.content_type).body(written))
}

fn add_parts(request: Request, fields: &Map<String, Value>, encoding: &Value) -> Request {
    let mut parts = Vec::new();
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        // It may list several, and patterns such as `image/*`.
        let mut listed =
            encoding[name]["contentType"].as_str().into_iter().flat_map(|all| all.split(',')).map(str::trim);
        let declared = listed.find(|kind| !kind.contains(['*', '\r', '\n']));
        let name = name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            let kind = declared.or((item.is_object() || item.is_array()).then_some("application/json"));
            let content = if kind.is_some_and(is_json) { item.to_string() } else { text(item) };
            let kind = kind.map(|kind| format!("\r\nContent-Type: {kind}")).unwrap_or_default();
            parts.push(format!("Content-Disposition: form-data; name=\"{name}\"{kind}\r\n\r\n{content}\r\n"));
        }
    }
    let mut boundaries = (0u64..).map(|number| format!("toolbay-{number}-boundary"));
    let boundary = boundaries.find(|it| !parts.iter().any(|part| part.contains(it))).unwrap_or_default();
    let written: String = parts.iter().map(|part| format!("--{boundary}\r\n{part}")).collect();
    let request = request.header("content-type", format!("multipart/form-data; boundary={boundary}"));
    request.body(format!("{written}--{boundary}--\r\n"))
}
