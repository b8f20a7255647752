//! The rules in which MCP's revisions differ.

use serde_json::{Value, json};
use toolbay_tests::{HttpServer, Scratch, Stdio, assert_has};

const REVISIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];

fn add(id: u64) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "add", "arguments": {"a": id, "b": 40}}})
}

#[test]
fn on_a_stream_each_revision_has_its_own_batches_audio_and_errors() {
    let s = Scratch::default();
    s.plugin("math").plugin("kit");
    for revision in REVISIONS {
        let mut session = Stdio::start(&s, &[]).greet_on(revision, json!({}));
        let media = session.request("tools/call", json!({"name": "media"}));
        assert_eq!(media["result"]["content"][2]["type"], if revision == "2024-11-05" { "text" } else { "audio" });

        session.send("not JSON");
        let error = session.wait(|_| true);
        assert_eq!(error.get("id"), if revision == "2025-11-25" { None } else { Some(&Value::Null) }, "{revision}");

        let hang = json!({"jsonrpc": "2.0", "id": 9, "method": "tools/call", "params": {"name": "hang"}});
        let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 9}});
        session.send(json!([add(7), 5, hang, add(8)]));
        session.send(cancel);
        let answer = session.wait(|_| true);
        if revision == "2025-03-26" {
            assert_eq!(answer.as_array().unwrap().len(), 3);
            assert_has!(answer, r#""text":"47""#, r#""text":"48""#, "-32600");
        } else {
            assert_has!(answer["error"]["message"], "only revision 2025-03-26 has batches");
        }
        assert_eq!(session.finish(), [] as [Value; 0]);
    }
}

#[test]
fn over_http_each_revision_has_its_own_batches_priming_and_errors() {
    let s = Scratch::default();
    let server = HttpServer::start(s.plugin("math"));
    for revision in REVISIONS {
        let hello =
            json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "tests", "version": "1"}});
        let opened =
            server.post(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello})).send().unwrap();
        let session = opened.headers()["mcp-session-id"].clone();
        let send = |body: String| server.post(body).header("mcp-session-id", &session).send().unwrap();
        let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        assert_eq!(send(initialized.to_string()).status(), 202);

        for stream in [opened.text().unwrap(), send(add(1).to_string()).text().unwrap()] {
            assert_eq!(stream.lines().any(|line| line.trim() == "data:"), revision == "2025-11-25", "{stream}");
        }
        let error: Value = serde_json::from_str(&send("not JSON".to_owned()).text().unwrap()).unwrap();
        assert_eq!(error.get("id").is_none(), revision == "2025-11-25", "{revision}");

        let batch = send(json!([add(2), initialized, add(3)]).to_string());
        if revision == "2025-03-26" {
            assert_has!(batch.text().unwrap(), r#""text":"42""#, r#""text":"43""#);
            assert_eq!(send(json!([initialized]).to_string()).status(), 202);
        } else {
            assert_eq!(batch.status(), 400);
        }
    }
}

#[test]
fn a_form_never_asks_for_a_secret() {
    let s = Scratch::default();
    let mut session = Stdio::open(s.echo_plugin(), &[], json!({"elicitation": {}}));
    assert_has!(session.call("sign_in", json!({})), "`code` is a secret", "toolbay call");
    assert!(session.notices.iter().all(|notice| notice["method"] != "elicitation/create"));
    assert_eq!(s.cli(&["call", "sign_in", "code=7"]).exits(0).json(), json!({"code": "7"}));
}
