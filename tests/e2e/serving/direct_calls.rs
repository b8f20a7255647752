//! The transports run a plain `tools/call` themselves. Its answer must be the one that it gets through rmcp, which
//! takes over when `params` has a member that the transport does not know.

use std::cell::RefCell;

use proptest::prelude::*;
use serde_json::{Value, json};
use toolbay::{CallResult, CancellationToken, Hook, Invocation, Next};
use toolbay_tests::{HttpServer, Scratch, Stdio, properties, stateless};

use crate::extending::app::extension;

const RAN_DIRECTLY: &str = "a call runs without rmcp";

fn calls() -> impl Strategy<Value = Value> {
    let value = prop_oneof![
        any::<String>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        prop::sample::select(vec![json!(null), json!(true), json!("3"), json!([1]), json!({"a": {}})]),
    ];
    let tool = vec!["add", "tree", "media", "repeat", "loose", "link", "panic", "guarded", "login", "absent"];
    let meta = prop::sample::select(vec![json!({}), json!({"app/key": [1]})]);
    (prop::sample::select(tool), value, any::<bool>(), meta).prop_map(|(tool, value, is_whole, meta)| {
        let arguments = match tool {
            "add" => json!({"a": value, "b": 1}),
            "tree" => json!({"label": value}),
            "repeat" => json!({"text": value, "times": 2}),
            "loose" => json!({"any": value, "pair": [1, "a"], "map": {}}),
            _ => json!({}),
        };
        json!({"name": tool, "arguments": if is_whole { arguments } else { json!({"other": value}) }, "_meta": meta})
    })
}

fn through_rmcp(params: &Value) -> Value {
    let mut params = params.clone();
    params["unknown"] = json!(1);
    params
}

fn scratch() -> Scratch {
    let s = Scratch::default();
    s.plugin("math").plugin("fixture_kit").plugin("fixture_extension");
    s
}

#[test]
fn over_stdio_on_each_revision() {
    let s = scratch();
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"] {
        let is_stateless = revision == "2026-07-28";
        let session = Stdio::start(&s, &["-vvv"]);
        let session = RefCell::new(if is_stateless { session } else { session.greet_on(revision, json!({})) });
        let answer = |params: Value| {
            let mut answer = session.borrow_mut().request("tools/call", params);
            answer["id"].take();
            answer
        };
        let checked = properties(120).run(&calls(), |params| {
            let params = if is_stateless { stateless(params, json!({})) } else { params };
            prop_assert_eq!(answer(params.clone()), answer(through_rmcp(&params)));
            Ok(())
        });
        checked.unwrap();
        // Without a handshake, the first request is what opens rmcp's session.
        assert_eq!(session.borrow().log().matches(RAN_DIRECTLY).count(), if is_stateless { 119 } else { 120 });
    }
}

#[test]
fn over_http() {
    let s = scratch();
    let server = HttpServer::start_with(&s, &["-vvv", "--no-token"]);
    let answer = |params: Value| {
        let request = server.call(params["name"].as_str().unwrap(), json!({}));
        let body = json!({"jsonrpc": "2.0", "id": "é", "method": "tools/call", "params": params});
        let response = request.body(body.to_string()).send().unwrap();
        let head = (response.status(), response.headers().get("content-type").cloned());
        (head, serde_json::from_str::<Value>(&response.text().unwrap()).unwrap())
    };
    let checked = properties(200).run(&calls(), |params| {
        let params = stateless(params, json!({}));
        prop_assert_eq!(answer(params.clone()), answer(through_rmcp(&params)));
        Ok(())
    });
    checked.unwrap();
    // A call of a tool that is not there is left to rmcp.
    assert!((150..200).contains(&server.log().matches(RAN_DIRECTLY).count()));
}

#[test]
fn structured_content_reaches_a_client_as_it_reaches_an_app() {
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(200), "]".repeat(200));
    let large = json!({"a": "é".repeat(1000)}).to_string();
    let texts = [
        r#"{"a":[1,2.5,"é\n\"",null,true,{}]}"#,
        "{\n  \"a\": 1\r\n}",
        r#"{"id":1180591620717411303425}"#,
        r#"{"cut":"\ud83d"}"#,
        r#"{"far":1e999}"#,
        r#"{"a":1},"isError":true"#,
        &deep,
        &large,
    ];
    for table in ["", "max_output = 1000", "cache = { written = \"1h\" }"] {
        let s = Scratch::default();
        let host = extension(&s, "", table).host();
        let mut session = Stdio::open(&s, &[], json!({}));
        // The second time, the cache answers.
        for text in texts.iter().chain(&texts) {
            let in_an_app = host.call_blocking("written", json!({"text": text})).to_mcp();
            let params = json!({"name": "written", "arguments": {"text": text}});
            for params in [through_rmcp(&params), params] {
                assert_eq!(session.request("tools/call", params)["result"], in_an_app, "{table}: {text}");
            }
        }
    }
}

#[test]
fn a_hook_sees_the_structured_content_of_a_call_over_mcp() {
    struct Doubling;

    impl Hook for Doubling {
        async fn call(&self, call: Invocation, next: Next<'_>) -> CallResult {
            let mut result = next.run(call).await;
            result.structured_content = Some(json!({"twice": [result.structured_content, result.structured_content]}));
            result
        }
    }

    let s = Scratch::default();
    let host = extension(&s, "", "").builder().hook(Doubling).build().unwrap();
    let params = stateless(json!({"name": "written", "arguments": {"text": r#"{"a":1}"#}}), json!({}));
    let line = format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
    let mut written = Vec::new();
    let serving = toolbay_mcp::Server::new(host).serve_stream(line.as_bytes(), &mut written, CancellationToken::new());
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serving).unwrap();
    let answer: Value = serde_json::from_slice(&written).unwrap();
    assert_eq!(answer["result"]["structuredContent"], json!({"twice": [{"a": 1}, {"a": 1}]}));
}
