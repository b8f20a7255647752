//! Resources, prompts, links and `_meta`, over MCP.

use serde_json::{Value, json};
use toolbay_tests::{Scratch, Stdio, assert_has, stateless};

use crate::extending::app::{ALL, extension, noting};
use crate::wait;

fn result(session: &mut Stdio, method: &str, params: Value) -> Value {
    let mut answer = session.request(method, params);
    assert!(answer["error"].is_null(), "{answer}");
    answer["result"].take()
}

/// Waits for a notification, which may have come already.
fn notice(session: &mut Stdio, method: &str) -> Value {
    let is_it = |message: &Value| message["method"] == format!("notifications/{method}");
    match session.notices.iter().position(is_it) {
        Some(index) => session.notices.remove(index),
        None => session.wait(is_it),
    }
}

in_each_mode!(resources_are_listed_read_and_completed);
fn resources_are_listed_read_and_completed(s: &Scratch) {
    let mut session = Stdio::open(extension(s, ALL, ""), &[], json!({}));
    let motto = json!({"uri": "test://motto", "name": "motto", "description": "Words to live by.", "mimeType": "text/markdown"});
    assert_eq!(result(&mut session, "resources/list", json!({}))["resources"], json!([motto]));
    let template =
        result(&mut session, "resources/templates/list", json!({}))["resourceTemplates"][0]["uriTemplate"].take();
    assert_eq!(template, "orders://{id}/{+part}");

    let mut read = |uri: &str| session.request("resources/read", json!({"uri": uri}));
    assert_eq!(
        read("test://motto")["result"]["contents"],
        json!([{"uri": "test://motto", "mimeType": "text/markdown", "text": "Onward"}])
    );
    assert_eq!(
        read("orders://7/lines/caf%C3%A9")["result"]["contents"][0]["text"],
        r#"{"id":7,"part":"lines/café","user":null}"#
    );
    assert_has!(read("orders://0/x")["error"], "there is no order 0");
    assert_has!(read("orders://seven/x")["error"], "`id`");
    assert_eq!(read("test://nothing")["error"]["code"], -32002);

    let typed = json!({"ref": {"type": "ref/resource", "uri": template}, "argument": {"name": "id", "value": "1"}});
    assert_eq!(result(&mut session, "completion/complete", typed)["completion"]["values"], json!(["17"]));
}

#[test]
fn a_resource_does_not_repeat_its_toolkits_token() {
    let s = Scratch::default();
    extension(s.write(".toolbay/.env", "TOKEN=hunter2hunter2"), ALL, "config = { label = '${TOKEN}' }");
    let read =
        result(&mut Stdio::open(&s, &[], json!({})), "resources/read", json!({"uri": "orders://7/hunter2hunter2"}));
    assert_has!(read["contents"][0]["text"], r#"${TOKEN}"#);
}

in_each_mode!(prompts_are_listed_written_and_completed_under_their_prefix);
fn prompts_are_listed_written_and_completed_under_their_prefix(s: &Scratch) {
    let mut session = Stdio::open(extension(s, ALL, "prefix = \"my_\""), &[], json!({}));
    let listed = result(&mut session, "prompts/list", json!({}))["prompts"][0].take();
    assert_eq!(listed["name"], "my_review");
    assert_eq!(listed["arguments"][0], json!({"name": "code", "description": "What to review.", "required": true}));

    let mut get =
        |name: &str, arguments: Value| session.request("prompts/get", json!({"name": name, "arguments": arguments}));
    let written = get("my_review", json!({"code": "5", "tone": "blunt", "points": "2"}));
    let content = json!({"type": "text", "text": "Review 5 in 2 points, Some(Blunt)."});
    assert_eq!(written["result"]["messages"], json!([{"role": "user", "content": content}]));
    let blank = get("my_review", json!({"code": "", "tone": "", "points": ""}));
    assert_eq!(blank["result"]["messages"][0]["content"]["text"], "Review  in 3 points, None.");
    assert_has!(get("my_review", json!({}))["error"], "-32602", "needs the argument `code`");
    assert_has!(get("my_reveiw", json!({}))["error"], "-32602", "my_review");

    let typed = json!({"ref": {"type": "ref/prompt", "name": "my_review"}, "argument": {"name": "tone", "value": "k"}});
    assert_eq!(result(&mut session, "completion/complete", typed)["completion"]["values"], json!(["kind"]));
}

in_each_mode!(a_session_is_told_of_each_change);
fn a_session_is_told_of_each_change(s: &Scratch) {
    let mut session = Stdio::open(extension(s, ALL, ""), &[], json!({}));
    result(&mut session, "resources/subscribe", json!({"uri": "test://motto"}));
    session.call("link", json!({}));
    assert_eq!(notice(&mut session, "resources/updated")["params"]["uri"], "test://motto");

    session.call("grow", json!({"on": true}));
    for list in ["tools", "resources", "prompts"] {
        notice(&mut session, &format!("{list}/list_changed"));
        assert_has!(result(&mut session, &format!("{list}/list"), json!({})), "\"grown\"");
    }
}

#[test]
fn a_stateless_client_listens_for_the_same_changes() {
    let s = Scratch::default();
    let mut server = Stdio::start(extension(&s, ALL, ""), &[]);
    let wanted = json!({"notifications": {"promptsListChanged": true, "resourceSubscriptions": ["test://motto"]}});
    server.begin("subscriptions/listen", stateless(wanted, json!({})));
    notice(&mut server, "subscriptions/acknowledged");
    server.request("tools/call", stateless(json!({"name": "link"}), json!({})));
    notice(&mut server, "resources/updated");
    server.request("tools/call", stateless(json!({"name": "grow", "arguments": {"on": true}}), json!({})));
    notice(&mut server, "prompts/list_changed");
    assert!(!json!(server.notices).to_string().contains("list_changed"));
}

#[test]
fn links_and_meta_pass_through_in_the_form_that_the_revision_has() {
    let s = Scratch::default();
    extension(&s, ALL, "");
    let linked = result(&mut Stdio::open(&s, &[], json!({})), "tools/call", json!({"name": "link"}));
    let link = json!({"type": "resource_link", "uri": "test://motto", "name": "motto", "size": 5, "_meta": {"a/b": 1}});
    assert_eq!(
        linked["content"],
        json!([{"type": "text", "text": "See", "annotations": {"audience": ["user"]}}, link])
    );
    assert_eq!(linked["_meta"], json!({"c/d": 2}));

    let mut old = Stdio::start(&s, &[]).greet_on("2025-03-26", json!({}));
    assert_eq!(result(&mut old, "tools/call", json!({"name": "link"}))["content"][1]["text"], "[motto: test://motto]");
}

#[test]
fn among_several_toolkits_an_address_finds_its_own_and_the_first_wins_a_clash() {
    let s = Scratch::default();
    extension(&s, ALL, "").plugin("conformance").table(
        "later",
        "",
        "plugin = \"extension\"\nconfig.label = \"!\"\nallow = {}",
    );
    let mut session = Stdio::open(&s, &[], json!({}));
    let listed = result(&mut session, "resources/list", json!({}));
    assert_eq!(listed.to_string().matches("test://motto").count(), 1);
    for (uri, text) in
        [("test://motto", "Onward"), ("test://static-text", "Some text."), ("test://template/9/data", r#"{"id":"9"}"#)]
    {
        assert_eq!(result(&mut session, "resources/read", json!({"uri": uri}))["contents"][0]["text"], text);
    }
}

#[test]
fn a_busy_toolkit_still_lists_and_so_holds_up_no_other() {
    let s = Scratch::default();
    extension(&s, ALL, "max_concurrent = 1").table(
        "other",
        "",
        "plugin = \"extension\"\nprefix = \"other_\"\nallow = {}",
    );
    let (builder, notes) = noting(&s);
    let host = builder.build().unwrap();
    let cancel = toolbay::CancellationToken::new();
    std::thread::scope(|scope| {
        scope.spawn(|| host.run_blocking(toolbay::Call::new("linger", "{}").cancel_on(cancel.clone())));
        assert_eq!(notes.next(), "started");
        let names: Vec<_> = wait(host.prompts()).unwrap().into_iter().map(|mut prompt| prompt["name"].take()).collect();
        cancel.cancel();
        assert_eq!(names, ["review", "other_review"]);
    });
}

#[test]
fn links_count_against_max_output_and_an_odd_meta_is_ignored() {
    let s = Scratch::default();
    let host = extension(&s, ALL, "max_output = 16").host();
    let result = host.call_blocking("link", "{}");
    assert!(!result.to_mcp().to_string().contains("resource_link"));
    assert_has!(result.to_text(), "bytes.]");

    let odd =
        json!({"content": [{"type": "resource", "resource": {"uri": "a:b", "text": "c", "_meta": 1}}], "_meta": []});
    assert_eq!(serde_json::from_value::<toolbay::ToolResult>(odd).unwrap().to_text(), "c");
}
