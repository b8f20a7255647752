//! Arguments and results arrive as they were meant, or are refused by name. Nothing is changed in silence.

use proptest::prelude::*;
use serde_json::json;
use toolbay_tests::{HttpServer, Ran, Scratch, Stdio, assert_has, properties};

use crate::{err, ok};

const LONG: &str = "1180591620717411303425";

in_each_mode!(what_programs_write_reaches_the_tool_over_mcp);
fn what_programs_write_reaches_the_tool_over_mcp(s: &Scratch) {
    let mut session = Stdio::open(s.echo_plugin().table("echo", "", ""), &[], json!({}));
    assert_has!(session.call_with_text("echo", &format!(r#"{{"serial":{LONG}}}"#)), "`serial` is outside the range");
    assert_has!(session.call_with_text("echo", &format!(r#"{{"data":[0,{{"id":-{LONG}}}]}}"#)), "`data[1].id`");
    assert_has!(session.call_with_text("echo", r#"{"serial":1e30}"#), "`serial` takes an integer from");
    assert_has!(session.call_with_text("echo", r#"{"amount":1e400}"#), "`amount`");
    assert_has!(session.call_with_text("echo", &format!(r#"{{"amount":"{LONG}"}}"#)), "`amount`");
    for (sent, received) in [
        (r#"{"note":"cut \ud83d"}"#, "{\"note\":\"cut \u{fffd}\"}"),
        (r#"{"note":"\ud83d\ude00 \\ud83d"}"#, r#"{"note":"😀 \\ud83d"}"#),
        (r#"{"limit":"","note":""}"#, r#"{"note":""}"#),
        (r#"{"limit":"7","amount":3.14159265358979323846}"#, r#"{"limit":7,"amount":3.14159265358979323846}"#),
        (r#"{"serial":18446744073709551615}"#, r#"{"serial":18446744073709551615}"#),
    ] {
        assert_eq!(session.call_with_text("echo", sent), received);
    }
    let result = &session.request("tools/call", json!({"name": "long_id"}))["result"];
    assert_eq!([&result["structuredContent"]["id"], &result["content"][0]["text"]], [LONG, "cut \u{fffd}"]);
}

#[test]
fn the_command_line_http_and_search_mode_keep_the_digits_too() {
    let s = Scratch::default();
    s.echo_plugin().plugin("math");
    assert_has!(s.cli(&["call", "echo", &format!("serial={LONG}")]).exits(1).err, "`serial`");
    assert_eq!(s.cli(&["call", "echo", "amount=0.1000000000000000055"]).out, "{\"amount\":0.1000000000000000055}\n");
    for text in ["42", "true", "[1]", "null", LONG] {
        assert_eq!(s.cli(&["call", "say", text]).exits(0).json(), json!({"input": text}));
    }
    assert_has!(s.cli(&["call", "add", "a=1", "b=9223372036854775808"]).exits(1).err, "`b`", i64::MIN, i64::MAX);

    let mut session = Stdio::open(&s, &["--search"], json!({}));
    let call = format!(r#"{{"name":"echo","arguments":{{"serial":{LONG}}}}}"#);
    assert_has!(session.call_with_text("call_tool", &call), "`serial`");

    let server = HttpServer::start(&s);
    for (arguments, expected) in
        [(format!(r#"{{"serial":{LONG}}}"#), "`serial`"), (r#"{"note":"\ud83d"}"#.into(), "\u{fffd}")]
    {
        let request = server.call("echo", json!("ARGUMENTS")).build().unwrap();
        let body =
            String::from_utf8_lossy(request.body().unwrap().as_bytes().unwrap()).replace("\"ARGUMENTS\"", &arguments);
        assert_has!(server.call("echo", json!({})).body(body).send().unwrap().text().unwrap(), expected);
    }
}

#[test]
fn an_integer_that_the_app_has_rounded_already_is_refused() {
    let s = Scratch::default();
    let host = s.echo_plugin().host();
    assert_has!(err(&host, "echo", serde_json::from_str(&format!(r#"{{"serial":{LONG}}}"#)).unwrap()), "`serial`");
    assert_eq!(ok(&host, "echo", json!({"amount": 1e30, "serial": 5.0})), r#"{"amount":1e+30,"serial":5}"#);
}

#[test]
fn any_number_arrives_with_its_digits_or_is_refused_by_name() {
    let s = Scratch::default();
    let host = s.echo_plugin().table("echo", "", "cache = { echo = '1h' }").host();
    let digits = |number: &str| number.split('e').next().unwrap().replace(['-', '.'], "").trim_matches('0').to_owned();
    let checked = properties(2000).run(&r"-?[1-9][0-9]{0,24}(\.[0-9]{1,24})?(e-?[0-9]{1,3})?", |number| {
        let result = host.call_blocking("echo", format!(r#"{{"data":{number}}}"#));
        let text = result.to_text();
        if result.is_error {
            prop_assert!(text.contains("`data`") && (number.len() > 15 || number.contains('e')), "{text}");
        } else {
            let received = text.trim_start_matches(r#"{"data":"#).trim_end_matches('}');
            prop_assert_eq!(digits(received), digits(&number));
            prop_assert_eq!(received.parse::<f64>(), number.parse::<f64>());
        }
        Ok(())
    });
    checked.unwrap();
}

#[test]
fn any_text_survives_bare_control_characters() {
    let s = Scratch::default();
    let host = s.echo_plugin().host();
    let checked = properties(500).run(&"[a\n\t\r\u{1}\"\\\\é😀]{0,12}", |note| {
        let escaped = note.replace('\\', "\\\\").replace('"', "\\\"");
        let result = host.call_blocking("echo", format!("{{\n\"note\": \"{escaped}\"}}"));
        prop_assert_eq!(result.to_text(), json!({"note": note}).to_string());
        Ok(())
    });
    checked.unwrap();
}

#[test]
fn a_tilde_in_a_folders_name_is_the_home_folder() {
    let s = Scratch::default();
    s.plugin("math");
    std::fs::create_dir_all(s.outside("home")).unwrap();
    std::os::unix::fs::symlink(&s.root, s.outside("home/work")).unwrap();
    let toolbay = || s.program(toolbay_tests::binary("toolbay"));
    let add = ["call", "add", "a=2", "b=40"];
    assert_eq!(Ran::of(toolbay().args(["--root", "~/work"]).args(add), "").exits(0).out, "42\n");
    assert_eq!(Ran::of(toolbay().env("TOOLBAY_ROOT", "~/work").args(add), "").exits(0).out, "42\n");
    assert_eq!(Ran::of(toolbay().args(["--plugins", "~/work/.toolbay/plugins"]).args(add), "").exits(0).out, "42\n");
}

#[test]
fn a_tools_description_shows_nested_fields() {
    let s = Scratch::default();
    let schema = json!({
        "type": "object",
        "properties": {"lines": {"type": "array", "items": {"$ref": "#/$defs/line"}}},
        "$defs": {"line": {"type": "object", "properties": {"sku": {"type": "string", "description": "Its code."}}, "required": ["sku"]}},
    });
    s.c_plugin("order.so", "order", &[&format!("-DSCHEMA={}", json!(schema.to_string()))]);
    let expected = "  lines: list of object, optional\n      sku: string, required\n          Its code.";
    assert_has!(s.cli(&["list", "order"]).exits(0).out, expected);
}
