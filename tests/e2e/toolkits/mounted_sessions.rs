//! How a mounted server's session begins and ends, and what a server that hangs or sends too much costs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use toolbay::Isolation;
use toolbay_tests::{Reply, Scratch, Seen, Stdio, Web, assert_has, eventually, workspace};

use crate::toolkits::mounting::noted;

fn plain<'a>(s: &'a Scratch, argument: &str, table: &str) -> &'a Scratch {
    s.plugin("mcp")
        .write("server.py", std::fs::read(workspace().join("tests/fixtures/python/plain_server.py")).unwrap());
    let config = format!("config = {{ command = ['/usr/bin/python3', 'server.py', '{argument}'], cwd = '.' }}");
    let allow = "run = true, state = true, read = ['.'], write = ['out']";
    s.write("out/notes", "").table("plain", allow, &format!("plugin = 'mcp'\n{config}\n{table}"))
}

in_each_mode!(a_server_gets_time_to_save_after_its_input_ends);
fn a_server_gets_time_to_save_after_its_input_ends(s: &Scratch) {
    plain(s, "at-end-of-input", "").cli(&["call", "quick"]).exits(0);
    assert_eq!(noted(s, "saved"), noted(s, "start"));
}

in_each_mode!(a_server_that_does_not_end_gets_sigterm_and_time_to_save);
fn a_server_that_does_not_end_gets_sigterm_and_time_to_save(s: &Scratch) {
    plain(s, "at-sigterm", "").cli(&["call", "quick"]).exits(0);
    assert_eq!(noted(s, "saved"), noted(s, "start"));
}

in_each_mode!(a_server_that_is_blocked_for_good_is_replaced);
fn a_server_that_is_blocked_for_good_is_replaced(s: &Scratch) {
    let mut session = Stdio::open(plain(s, "at-end-of-input", "timeout = 10"), &[], json!({}));
    session.call("quick", json!({}));
    let starts = noted(s, "start");
    assert_has!(session.call("block", json!({})), "timed out");
    assert_eq!((session.call("quick", json!({})).as_str(), noted(s, "start")), ("quick", starts + 1));
}

#[test]
fn a_server_that_hangs_at_its_start_holds_up_nothing_else_and_joins_later() {
    let s = &Scratch::new(Isolation::Process);
    plain(s.plugin("math"), "late", "");
    assert_eq!(s.cli(&["call", "add", "a=2", "b=40"]).exits(0).out, "42\n");
    let listed = s.cli(&["list"]).exits(0);
    assert_has!(listed.out + &listed.err, "add(", "`plain` is still starting");
    let mut session = Stdio::open(s, &[], json!({}));
    let early = session.begin("tools/call", json!({"name": "quick"}));
    assert_eq!(session.call("add", json!({"a": 2, "b": 40})), "42");
    s.write("out/go", "");
    assert_has!(session.answer_to(early), r#""text":"quick""#);
}

#[test]
fn a_vast_result_kills_neither_the_worker_nor_the_server() {
    let s = &Scratch::new(Isolation::Sandbox);
    let mut session = Stdio::open(plain(s, "at-end-of-input", "max_memory = '600 MiB'"), &[], json!({}));
    assert_has!(
        session.call("large", json!({"row": {"abcde": 1234567}, "count": 1_000_000})),
        r#"{"rows": [{"abcde": 1"#
    );
    assert_has!(session.call("large", json!({"row": "x".repeat(1000), "count": 70_000})), "limit of 64 MiB");
    assert_eq!((session.call("quick", json!({})).as_str(), noted(s, "start")), ("quick", 1));
}

#[test]
fn a_compiled_module_that_was_cut_off_does_not_stop_a_server_for_good() {
    let s = &Scratch::new(Isolation::Sandbox);
    plain(s, "at-end-of-input", "").cli(&["call", "quick"]).exits(0);
    s.sh("truncate -s 100 $(find \"$HOME\" -name 'decoder*.pyc')");
    s.cli(&["call", "quick"]).exits(1);
    s.cli(&["call", "quick"]).exits(0);
}

fn mount_url(mode: Isolation, url: &str, table: &str) -> Scratch {
    let s = Scratch::new(mode);
    s.plugin("mcp").table("remote", "", &format!("plugin = 'mcp'\nconfig.url = '{url}'\n{table}"));
    s
}

fn method_of(seen: &Seen) -> String {
    let request: Value = serde_json::from_str(&seen.body).unwrap_or_default();
    request["method"].as_str().unwrap_or(&seen.method).to_owned()
}

fn event(message: &Value) -> Reply {
    Reply::new(200, format!("data: {message}\n\n")).header("content-type", "text/event-stream")
}

fn answer(seen: &Seen, result: Value, as_event: bool) -> Reply {
    let message = json!({"jsonrpc": "2.0", "id": seen.json()["id"], "result": result});
    if as_event { event(&message) } else { Reply::new(200, message).header("content-type", "application/json") }
}

/// A server with sessions, whose tool's description is the number of the one that is valid.
fn with_sessions(valid: Arc<AtomicUsize>, as_events: bool) -> Web {
    Web::start(move |seen| {
        let session = valid.load(Ordering::SeqCst).to_string();
        let result = match method_of(seen).as_str() {
            "initialize" => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}})
            }
            "GET" => return Reply::new(405, ""),
            _ if seen.header("mcp-session-id") != Some(&session) => return Reply::new(404, ""),
            "tools/list" => {
                json!({"tools": [{"name": "book", "inputSchema": {"type": "object", "title": session}}]})
            }
            "tools/call" => json!({"content": [{"type": "text", "text": "Full."}], "isError": true, "messages": []}),
            _ => return Reply::new(202, ""),
        };
        answer(seen, result, as_events).header("mcp-session-id", &session)
    })
}

#[test]
fn an_error_stays_one_and_a_command_ends_its_session() {
    for (as_events, mode) in [(false, Isolation::Process), (true, Isolation::Process), (true, Isolation::None)] {
        let server = with_sessions(Arc::default(), as_events);
        assert_has!(mount_url(mode, &server.url, "").cli(&["call", "book"]).exits(1).err, "Full.");
        let last = server.seen().pop().unwrap();
        assert_eq!((last.method.as_str(), last.header("mcp-session-id")), ("DELETE", Some("0")));
    }
}

#[test]
fn after_a_session_expires_the_tools_are_listed_again_before_any_call() {
    let valid = Arc::new(AtomicUsize::new(1));
    let server = with_sessions(Arc::clone(&valid), false);
    let s = mount_url(Isolation::Process, &server.url, "changed_tools = 'hold'");
    let mut session = Stdio::open(&s, &[], json!({}));
    assert_eq!(session.call("book", json!({})), "Full.");
    valid.store(2, Ordering::SeqCst);
    assert_has!(session.call("book", json!({})), "has changed `book`");
    let in_new_session = server.seen().into_iter().filter(|seen| seen.header("mcp-session-id") == Some("2"));
    let methods: Vec<String> = in_new_session.map(|seen| method_of(&seen)).collect();
    assert!(methods.contains(&"tools/list".to_owned()) && !methods.contains(&"tools/call".to_owned()), "{methods:?}");
}

#[test]
fn without_sessions_an_empty_cursor_leads_on_and_a_stream_that_drops_is_opened_again() {
    let tool = |name: &str| json!({"name": name, "inputSchema": {"type": "object"}});
    let server = Web::start(move |seen| match method_of(seen).as_str() {
        "server/discover" => {
            let about = json!({
                "resultType": "complete", "supportedVersions": ["2026-07-28"], "ttlMs": 0, "cacheScope": "private",
                "capabilities": {"tools": {"listChanged": true}},
            });
            answer(seen, about, false)
        }
        "tools/list" if seen.json()["params"]["cursor"] == "" => {
            answer(seen, json!({"tools": [tool("second")]}), false)
        }
        "tools/list" => answer(seen, json!({"tools": [tool("first")], "nextCursor": ""}), false),
        "subscriptions/listen" => event(&json!({
            "jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged",
            "params": {"notifications": {"toolsListChanged": true}, "_meta": {"io.modelcontextprotocol/subscriptionId": seen.json()["id"]}},
        })),
        _ => Reply::new(400, json!({"jsonrpc": "2.0", "error": {"code": -32601, "message": "Not here."}})),
    });
    let s = mount_url(Isolation::Process, &server.url, "");
    let mut session = Stdio::open(&s, &[], json!({}));
    eventually("both pages are listed", || crate::toolkits::mounting::names(&mut session) == ["first", "second"]);
    eventually("it listens again", || {
        server.seen().iter().filter(|seen| method_of(seen) == "subscriptions/listen").count() > 2
    });
}

#[test]
fn clients_that_share_a_token_do_not_get_each_others_log_lines() {
    let s = Scratch::new(Isolation::Process);
    s.write("server.py", std::fs::read(workspace().join("tests/fixtures/python/talkative_server.py")).unwrap());
    s.plugin("mcp").table("talkative", "", "plugin = 'mcp'\nconfig = { command = ['/usr/bin/python3', 'server.py'] }");
    let server = toolbay_tests::HttpServer::start(&s);
    let say = |arguments: Value| {
        let mut params = toolbay_tests::stateless(json!({"name": "say", "arguments": arguments}), json!({}));
        params["_meta"]["io.modelcontextprotocol/logLevel"] = json!("info");
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        server.call("say", json!({})).body(body.to_string()).send().unwrap().text().unwrap()
    };
    eventually("a call alone gets its line", || say(json!({"line": "alone"})).contains("alone"));
    std::fs::remove_file(s.root.join("began")).unwrap();
    std::thread::scope(|threads| {
        let first = threads.spawn(|| say(json!({"line": "of the first", "waits": true})));
        eventually("the first runs", || s.root.join("began").exists());
        let second = say(json!({"line": "of the second"}));
        assert!(second.contains("done") && !second.contains("of the first"), "{second}");
        assert!(!first.join().unwrap().contains("of the second"));
    });
}
