use serde_json::{Value, json};
use toolbay_tests::{Scratch, Stdio, assert_has, eventually, stateless};

fn is(method: &'static str) -> impl Fn(&Value) -> bool {
    move |message| message["method"] == method
}

#[test]
fn a_session_gets_instructions_hints_and_every_kind_of_result() {
    let s = Scratch::default();
    let mut session = Stdio::open(s.plugin("kit"), &[], json!({}));
    assert_eq!(session.notices[0]["result"]["instructions"], "kit: Use the kit with care.");
    assert_eq!(session.request("tools/list", json!({}))["result"]["tools"], s.cli(&["list", "--format", "mcp"]).json());
    let media = session.request("tools/call", json!({"name": "media"}))["result"].take();
    assert_eq!(
        media["content"].as_array().unwrap().iter().map(|block| &block["type"]).collect::<Vec<_>>(),
        ["text", "image", "audio", "resource"]
    );
    assert!(!media.to_string().contains("for the app"));
    assert_eq!(
        session.request("tools/call", json!({"name": "tree", "arguments": {"label": 1}}))["result"]["structuredContent"]
            ["label"],
        "1"
    );
    assert_eq!(session.request("tools/call", json!({"name": "tre"}))["error"]["code"], -32602);
    assert_eq!(session.request("tools/call", json!({"name": "tree"}))["result"]["isError"], true);
    assert_eq!(
        [json!(null), json!(""), json!("{\"a\":1}")].map(|sloppy| session.call("count", sloppy)),
        ["1", "2", "3"]
    );
}

#[test]
fn a_dropped_in_plugin_is_announced_on_both_revisions() {
    let s = Scratch::default();
    let (mut old, mut new) = (Stdio::open(&s, &[], json!({})), Stdio::start(&s, &[]));
    old.request("ping", json!({}));
    let listening =
        new.begin("subscriptions/listen", stateless(json!({"notifications": {"toolsListChanged": true}}), json!({})));
    new.wait(is("notifications/subscriptions/acknowledged"));
    s.plugin("math");
    old.wait(is("notifications/tools/list_changed"));
    new.wait(is("notifications/tools/list_changed"));
    assert_eq!(old.call("add", json!({"a": 1, "b": 2})), "3");
    assert_eq!(new.finish()[0]["id"], listening);
}

in_each_mode!(progress_logs_and_cancellation_cross_the_stream);
fn progress_logs_and_cancellation_cross_the_stream(s: &Scratch) {
    let mut session = Stdio::open(s.toolkit("kit", "", ""), &[], json!({}));
    let hanging = session.begin("tools/call", json!({"name": "hang", "_meta": {"progressToken": "p"}}));
    let progress = session.wait(is("notifications/progress"));
    assert_eq!(progress["params"], json!({"progressToken": "p", "progress": 1.0, "total": 2.0, "message": "hanging"}));
    session.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": hanging}}));
    eventually("the tool ends", || session.call("cancelled", json!({})) == "1");
    for (level, logs) in [(None, 0), (Some("error"), 0), (Some("info"), 1)] {
        level.map(|level| session.request("logging/setLevel", json!({"level": level})));
        session.call("leak", json!({}));
        assert_eq!(session.notices.iter().filter(|notice| notice["params"]["level"] == "warning").count(), logs);
    }
    assert!(session.finish().is_empty() && session.notices.iter().all(|notice| notice["id"] != hanging));
}

in_each_mode!(no_plugin_or_child_touches_the_stream);
fn no_plugin_or_child_touches_the_stream(s: &Scratch) {
    let mut session =
        Stdio::open(s.toolkit("kit", "", "").toolkit("shell", crate::toolkits::small_ones::SHELL, ""), &[], json!({}));
    assert_eq!(session.call("noisy", json!({})), "read \"\"");
    let script = "for n in 3 4 5 6 7 8 9; do echo junk >&$n; done 2>/dev/null; cat; echo done";
    assert_eq!(session.call("run_shell_command", json!({"args": ["sh", "-c", script]})), "done");
    assert!(session.finish().is_empty());
}

#[test]
fn bad_lines_are_answered_and_end_nothing() {
    let s = Scratch::default();
    let mut session = Stdio::start(s.plugin("math"), &[]);
    session.send(r#"{"jsonrpc":"2.0","id":90,"result":{}}"#);
    assert!(session.request("initialize", json!({"protocolVersion": 5}))["error"].is_object());
    let (huge, deep) = ("x".repeat(18 << 20), format!("{}{}", "[".repeat(999), "]".repeat(999)));
    let call =
        |arguments: &str| format!(r#""method":"tools/call","params":{{"name":"add","arguments":{{"a":{arguments}}}}}"#);
    for (line, id) in [
        ("not JSON".to_owned(), json!(null)),
        ("[]".to_owned(), json!(null)),
        (r#"{"jsonrpc":"2.0","id":"cut","method":"tools/"#.to_owned(), json!("cut")),
        (r#"{"jsonrpc":"2.0","id":91}"#.to_owned(), json!(91)),
        (r#"{"jsonrpc":"1.0","id":92,"method":"ping"}"#.to_owned(), json!(92)),
        (r#"{"jsonrpc":"2.0","id":93,"method":7}"#.to_owned(), json!(93)),
        (r#"{"jsonrpc":"2.0","id":94,"method":"no/such"}"#.to_owned(), json!(94)),
        (format!(r#"{{"jsonrpc":"2.0","id":95,{}}}"#, call(&deep)), json!(95)),
        (format!(r#"{{"jsonrpc":"2.0","id":96,{}}}"#, call(&format!("\"{huge}\""))), json!(96)),
        (format!(r#"{{{},"jsonrpc":"2.0","id":97}}"#, call(&format!("\"{huge}\""))), json!(97)),
    ] {
        session.send(format!("\n{line}"));
        let answer = session.wait(|_| true);
        assert_eq!((&answer["id"], answer["error"].is_object()), (&id, true), "{answer}");
    }
    let params = stateless(json!({"name": "add", "arguments": {"a": 1, "b": 2}}), json!({}));
    assert_eq!(session.request("tools/call", params)["result"]["content"][0]["text"], "3");
}

#[test]
fn every_request_that_was_read_is_answered_after_the_input_ends() {
    let s = Scratch::default();
    let mut session = Stdio::open(s.plugin("kit"), &[], json!({"elicitation": {}}));
    // Longer than rmcp itself waits.
    let slow = session.begin("tools/call", json!({"name": "spawn", "arguments": {"ms": 5500}}));
    session.send(json!({"jsonrpc": "2.0", "id": slow, "method": "ping"}));
    assert_has!(session.answer_to(slow), "still running");
    session.begin("tools/call", json!({"name": "guarded"}));
    (0..2000).for_each(|_| _ = session.begin("tools/call", json!({"name": "cancelled"})));
    let answers: Vec<_> = session.finish().into_iter().filter(|message| message["result"].is_object()).collect();
    assert_eq!(answers.len(), 2002);
    assert_has!(answers.iter().find(|answer| answer["id"] == slow).unwrap(), "slept");
}

#[test]
fn a_handshake_client_confirms_and_fills_in_through_elicitation() {
    let s = Scratch::default();
    let mut unable = Stdio::open(s.plugin("kit"), &[], json!({}));
    assert_has!(unable.call("guarded", json!({})), "no way to ask", "no_confirm");
    let mut session = Stdio::open(&s, &[], json!({"elicitation": {}}));
    let mut ask = |tool: &str, arguments: Value, answer: Value| {
        let id = session.begin("tools/call", json!({"name": tool, "arguments": arguments}));
        let question = session.wait(is("elicitation/create"));
        session.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": answer}));
        format!("{} {}", question["params"], session.answer_to(id)["result"]["content"][0]["text"])
    };
    assert_has!(ask("guarded", json!({"what": "this"}), json!({"action": "decline"})), "this", "The user declined");
    assert_has!(
        ask("guarded", json!({}), json!({"action": "accept", "content": {"confirm": false}})),
        "The user declined"
    );
    assert!(ask("guarded", json!({}), json!({"action": "accept", "content": {}})).ends_with("\"1\""));
    assert_has!(
        ask("login", json!({"name": "a"}), json!({"action": "accept", "content": {"pin": "7"}})),
        "Your password.",
        "a:7"
    );
    assert_has!(ask("login", json!({"name": "a"}), json!({"action": "cancel"})), "declined");
}

#[test]
fn a_stateless_client_confirms_exactly_what_it_was_shown_on_any_replica() {
    let s = Scratch::default();
    s.toolkit("kit", "", "confirm = ['login']");
    let call = |name: &str, asked: &Value, content: Value| {
        let mut params = json!({"name": "login", "arguments": {"name": name}});
        if asked.is_object() {
            params["requestState"] = asked["requestState"].clone();
            params["inputResponses"] = json!({"toolbay": {"action": "accept", "content": content}});
        }
        Stdio::start(&s, &[]).request("tools/call", stateless(params, json!({"elicitation": {"form": {}}})))["result"]
            .take()
    };
    let for_input = call("a", &Value::Null, json!({}));
    let for_consent = call("a", &for_input, json!({"pin": "7"}));
    assert_has!(for_consent["inputRequests"]["toolbay"]["params"]["message"], "Run `login`");
    assert_eq!(call("b", &for_consent, json!({}))["resultType"], "input_required");
    assert_eq!(call("a", &for_consent, json!({}))["content"][0]["text"], "a:7");
}

#[test]
fn search_mode_finds_calls_and_confirms_destructive_tools() {
    let s = Scratch::default();
    let mut session = Stdio::open(s.plugin("shell").plugin("journal").plugin("search"), &["--search"], json!({}));
    let listed = session.request("tools/list", json!({}))["result"].take();
    assert_eq!(
        listed["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]).collect::<Vec<_>>(),
        ["search_tools", "call_tool"]
    );
    let best = |session: &mut Stdio, query: &str| {
        serde_json::from_str::<Value>(&session.call("search_tools", json!({"query": query})))
            .unwrap()["tools"][0]["name"]
            .take()
    };
    for (query, tool) in [
        ("write in my journal", "add_journal_entry"),
        ("running programs", "run_shell_command"),
        ("listing a folder", "list_files"),
        ("mark reminder done", "complete_reminder"),
        ("search", "search"),
    ] {
        assert_eq!(best(&mut session, query), tool, "{query}");
    }
    s.plugin("math");
    eventually("it is found", || best(&mut session, "two integers") == "add");
    assert_eq!(session.call("call_tool", json!({"name": "add", "arguments": "{\"a\":\"1\",\"b\":2}"})), "3");
    assert_has!(session.call("call_tool", json!({"name": "add", "a": 1})), "`arguments`");
    assert_has!(session.call("call_tool", json!({"name": "ad"})), "did you mean");
    let destructive = json!({"name": "run_shell_command", "arguments": {"args": ["echo", "ran"]}});
    assert_has!(session.call("call_tool", destructive.clone()), "no_confirm");
    s.settings("[toolkits.shell]\nno_confirm = ['run_shell_command']");
    eventually("it is waived", || session.call("call_tool", destructive.clone()) == "ran");
    assert_eq!(session.notices.len(), 1);
}

#[test]
fn too_many_open_requests_are_refused_and_answers_are_still_read() {
    let s = Scratch::default();
    let mut session = Stdio::open(s.plugin("kit"), &[], json!({"elicitation": {}}));
    (0..1025).for_each(|_| _ = session.begin("tools/call", json!({"name": "guarded"})));
    let question = session.wait(is("elicitation/create"));
    assert_has!(session.wait(|message| message["error"].is_object()), "1024 requests are under way");
    session.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept"}}));
    assert_eq!(session.wait(|message| message["result"].is_object())["result"]["content"][0]["text"], "1");
    assert_eq!(session.finish().iter().filter(|message| message["result"].is_object()).count(), 1023);
}
