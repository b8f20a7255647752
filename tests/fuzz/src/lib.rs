//! Each function takes any bytes, and panics if Toolbay does, or breaks a promise.
//!
//! `seeds/NAME/` has the inputs that a fuzzer starts from, and each one that has found a fault.
//! `cargo test` runs them all.
#![allow(clippy::unwrap_used, reason = "a panic is a finding")]

#[allow(dead_code, reason = "the host's own file, of which only a part is fuzzed")]
#[path = "../../../host/core/src/runner/worker/frame.rs"]
mod frame;

mod broker;

use std::io::Write;

use serde_json::Value;
use toolbay::{Dialect, Failure, Host, Root, ToolDefinition, limits};
use toolbay_schema::{Checker, SchemaError};

pub use self::broker::broker;

/// A schema on the first line, and what a model sent on the rest.
pub fn repair(input: &[u8]) {
    let Some((schema, sent)) = str::from_utf8(input).ok().and_then(|text| text.split_once('\n')) else { return };
    let Some(schema) = accepted(schema.as_bytes()) else { return };
    let echo = toolbay_plugin::Tool::builder::<Value>("echo", "Echoes.").run(|_, given| given);
    let echo = echo.define(|tool| (tool.input_schema, tool.inline) = (schema.clone(), true)).build();
    let host = Host::builder().toolkit(toolbay_plugin::Tools::new().with(echo).into_builtin("echo")).build().unwrap();
    let validator = jsonschema::options().offline().should_validate_formats(false).build(&schema).unwrap();

    let result = host.call_blocking("echo", sent);
    let valid = serde_json::from_str(sent).ok().filter(|sent| validator.is_valid(sent) && is_shallow(sent, 60));
    let Some(given) = &result.structured_content else {
        assert_eq!((result.failure(), valid), (Some(Failure::InvalidArguments), None), "{}", result.to_text());
        return;
    };
    assert!(validator.is_valid(given), "the tool got {given}");
    assert!(valid.is_none_or(|valid| is_same(&valid, given)), "valid arguments became {given}");
    assert_eq!(host.call_blocking("echo", given.clone()).structured_content.as_ref(), Some(given));
}

/// A schema. If a host takes it, each dialect's form of it must be a schema too.
pub fn schemas(input: &[u8]) {
    let Some(schema) = accepted(input) else { return };
    let tool = ToolDefinition::new("tool", "A tool.", schema);
    for (dialect, place) in [
        (Dialect::Anthropic, "/input_schema"),
        (Dialect::OpenAiStrict, "/function/parameters"),
        (Dialect::Gemini, "/functionDeclarations/0/parametersJsonSchema"),
    ] {
        let mut exported = dialect.definitions([&tool])[0].pointer(place).unwrap().clone();
        let refusal = Checker::for_tool(&mut exported).err();
        let is_a_limit = |cause: &SchemaError| matches!(cause, SchemaError::TooLarge | SchemaError::TooDeep);
        assert!(refusal.as_ref().is_none_or(is_a_limit), "for {dialect:?}, {exported} {refusal:?}");
    }
}

/// A library's bytes.
pub fn manifests(input: &[u8]) {
    if let Ok((manifest, _)) = toolbay_root::plugin::inspect(input) {
        assert!(manifest.abi == toolbay_abi::ABI && ToolDefinition::is_valid_name(&manifest.name));
        assert!(!manifest.version.contains(char::is_control));
    }
}

/// What a worker sends. Each frame that is read must be exactly the bytes that it took.
pub fn frames(input: &[u8]) {
    let (mut rest, mut again) = (input, Vec::new());
    while let Ok(frame) = frame::read(&mut rest) {
        again.extend(frame::encode(frame.kind, frame.status, frame.id, frame.parts.each_ref().map(Vec::as_slice)));
        assert_eq!(again, input[..input.len() - rest.len()]);
    }
}

/// Files, each a name, a line end and its content, with a form feed between two. They are packed here,
/// as a fuzzer cannot keep checksums right. Without a line end, the input is the tar archive itself.
pub fn packages(input: &[u8]) {
    let mut archive = tar::Builder::new(Vec::new());
    for file in input.split(|byte| *byte == 0x0C) {
        let (name, content) = file.split_at(file.iter().position(|byte| *byte == b'\n').unwrap_or(0));
        let (mut header, content) = (tar::Header::new_gnu(), content.get(1..).unwrap_or_default());
        header.as_old_mut().name.iter_mut().zip(name).for_each(|(place, byte)| *place = *byte);
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, content).unwrap();
    }
    let archive = if input.contains(&b'\n') { archive.into_inner().unwrap() } else { input.to_vec() };
    let mut package = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    package.write_all(&archive).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("fuzzed.toolbay");
    std::fs::write(&file, package.finish().unwrap()).unwrap();
    let store = toolbay_store::Store::new(Root::at(folder.path()).unwrap(), Host::builder);
    if let Ok(described) = store.inspect(file.to_str().unwrap()) {
        assert!(described.to_string().contains(&described.name));
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "looking at a package left a file");
}

fn accepted(json: &[u8]) -> Option<Value> {
    let mut schema = serde_json::from_slice(json).ok()?;
    Checker::for_tool(&mut schema).ok()?;
    Some(schema)
}

fn is_shallow(value: &Value, depth: usize) -> bool {
    let inside =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|all| all.values()));
    depth > 0 && inside.into_iter().all(|one| is_shallow(one, depth - 1))
}

/// `5.0` may become `5`.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => a == b,
    }
}
