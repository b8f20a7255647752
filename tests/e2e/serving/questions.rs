//! A running tool's questions, over MCP.

use serde_json::{Value, json};
use toolbay_tests::{Scratch, Stdio, assert_has, stateless};

use crate::extending::app::{ALL, extension};

fn can_ask() -> Value {
    json!({"elicitation": {}})
}

/// Waits for a question, answers it, and returns it.
fn answer(session: &mut Stdio, reply: Value) -> Value {
    let mut question = session.wait(|message| message["method"] == "elicitation/create");
    session.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": reply}));
    question["params"].take()
}

fn accept(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

/// The same request again, with the answer to the question in `asked`.
fn again(request: &Value, asked: &Value, reply: Value) -> Value {
    let mut request = request.clone();
    request["requestState"] = asked["result"]["requestState"].clone();
    request["inputResponses"] = json!({"toolbay": reply});
    request
}

fn text(answer: &Value) -> &str {
    answer["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer}"))
}

in_each_mode!(a_client_with_a_session_is_asked_while_its_request_is_open);
fn a_client_with_a_session_is_asked_while_its_request_is_open(s: &Scratch) {
    extension(s, ALL, "");
    for revision in ["2025-06-18", "2025-11-25"] {
        let mut session = Stdio::start(s, &[]).greet_on(revision, can_ask());
        let id = session.begin("tools/call", json!({"name": "why", "arguments": {"times": 2}}));
        let question = answer(&mut session, accept(json!({"why": "one"})));
        assert_eq!(
            (&question["message"], &question["requestedSchema"]["properties"]["days"]["maximum"]),
            (&json!("`why` asks: Why?"), &json!(255))
        );
        answer(&mut session, accept(json!({"why": "two", "days": 2})));
        assert_eq!(text(&session.answer_to(id)), "run 1, one None, two Some(2)");

        for (reply, expected) in [(json!({"action": "decline"}), "not confirmed"), (accept(json!({})), "wiped")] {
            let id = session.begin("tools/call", json!({"name": "relay", "arguments": {"name": "wipe"}}));
            assert_has!(answer(&mut session, reply)["message"], "Run `wipe`");
            assert_has!(text(&session.answer_to(id)), expected);
        }
    }
}

in_each_mode!(a_stateless_client_comes_back_to_the_same_run);
fn a_stateless_client_comes_back_to_the_same_run(s: &Scratch) {
    let mut server = Stdio::start(extension(s, ALL, ""), &[]);
    let request = stateless(json!({"name": "why", "arguments": {"times": 2}}), can_ask());
    let first = server.request("tools/call", request.clone());
    assert_eq!(first["result"]["inputRequests"]["toolbay"]["params"]["message"], "`why` asks: Why?");
    let second = server.request("tools/call", again(&request, &first, accept(json!({"why": "one"}))));
    let unanswered = server.request("tools/call", again(&request, &second, json!(null)));
    let last = again(&request, &unanswered, accept(json!({"why": "two"})));
    assert_eq!(text(&server.request("tools/call", last.clone())), "run 1, one None, two None");

    assert_has!(server.request("tools/call", last)["error"], "used already", "not run again");
    assert_eq!(text(&server.request("tools/call", stateless(json!({"name": "runs"}), can_ask()))), "1");
}

#[test]
fn a_request_state_works_only_for_its_own_client_request_and_replica() {
    let s = Scratch::default();
    let mut server = Stdio::start(extension(&s, ALL, ""), &[]);
    let request = stateless(json!({"name": "why", "arguments": {"times": 1}}), can_ask());
    let asked = server.request("tools/call", request.clone());
    let repeated = again(&request, &asked, accept(json!({"why": "so"})));

    assert_has!(Stdio::start(&s, &[]).request("tools/call", repeated.clone())["error"], "sticky routing");
    for (part, other) in [
        ("/arguments/times", json!(2)),
        ("/name", json!("runs")),
        ("/_meta/io.modelcontextprotocol~1clientInfo/name", json!("another")),
        ("/requestState", json!(format!("{}0", repeated["requestState"].as_str().unwrap()))),
    ] {
        let mut changed = repeated.clone();
        *changed.pointer_mut(part).unwrap() = other;
        assert_has!(server.request("tools/call", changed)["error"], "not run again");
    }
    assert_eq!(text(&server.request("tools/call", repeated)), "run 1, so None");
}

#[test]
fn parked_calls_are_bounded_and_do_not_keep_the_server_from_ending() {
    let s = Scratch::default();
    let mut server = Stdio::start(extension(&s, ALL, ""), &[]);
    let request = stateless(json!({"name": "why"}), can_ask());
    for _ in 0..128 {
        assert!(server.request("tools/call", request.clone())["result"]["requestState"].is_string());
    }
    assert_has!(text(&server.request("tools/call", request)), "128 calls wait for answers");
    assert_eq!(server.finish(), [json!(null); 0]);
}

#[test]
fn a_client_that_cannot_be_asked_or_a_secret_gives_the_tool_a_clear_error() {
    let s = Scratch::default();
    extension(&s, ALL, "");
    assert_has!(Stdio::open(&s, &[], json!({})).call("why", json!({})), "nobody to ask");
    let schema = json!({"type": "object", "properties": {"password": {"type": "string"}}, "required": ["password"]});
    assert_has!(
        Stdio::open(&s, &[], can_ask()).call("ask", json!({"message": "?", "schema": schema})),
        "`password` is a secret"
    );
}

#[test]
fn confirming_the_outer_call_does_not_confirm_the_inner() {
    let s = Scratch::default();
    let mut server = Stdio::start(extension(&s, ALL, "confirm = [\"relay\"]"), &[]);
    let request = stateless(json!({"name": "relay", "arguments": {"name": "wipe"}}), can_ask());
    let outer = server.request("tools/call", request.clone());
    let inner = server.request("tools/call", again(&request, &outer, accept(json!({"confirm": true}))));
    assert_has!(inner["result"]["inputRequests"], "Run `wipe`");
    assert_eq!(text(&server.request("tools/call", again(&request, &inner, accept(json!({"confirm": true}))))), "wiped");
}
