//! The `mcp` plugin. `interop servers` tries it on other people's servers.

use serde_json::{Value, json};
use toolbay::Isolation;
use toolbay_tests::{
    HttpServer, Reply, Scratch, Stdio, Web, assert_has, binary, eventually, processes_with, workspace,
};

use crate::extending::app::extension;

/// Mounts the fixture as `odd`. `config` and `table` are added to its settings.
fn odd<'a>(s: &'a Scratch, config: &str, table: &str) -> &'a Scratch {
    if !s.plugin_path("libmcp.so").exists() {
        s.plugin("mcp").write("server.py", std::fs::read(workspace().join("tests/fixtures/python/server.py")).unwrap());
        s.write("out/notes", "");
    }
    let command = json!(["/usr/bin/python3", s.root.join("server.py")]);
    let notes = json!(s.root.join("out/notes"));
    let config = format!("config = {{ command = {command}, env.NOTES = {notes}{config} }}");
    let allow = "run = true, state = true, read = ['server.py'], write = ['out']";
    s.settings("").table("odd", allow, &format!("plugin = 'mcp'\n{config}\n{table}"))
}

pub fn noted(s: &Scratch, line: &str) -> usize {
    s.read("out/notes").lines().filter(|noted| *noted == line).count()
}

pub fn names(session: &mut Stdio) -> Vec<String> {
    let tools = session.request("tools/list", json!({}))["result"]["tools"].take();
    tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}

in_each_mode!(a_servers_odd_names_schemas_and_output_all_work);
fn a_servers_odd_names_schemas_and_output_all_work(s: &Scratch) {
    let mut session = Stdio::open(odd(s, "", ""), &[], json!({}));
    assert_has!(session.notices[0]["result"]["instructions"], "Be kind.");
    session.call("echo", json!({}));
    let starts = noted(s, "start");
    let names = names(&mut session);
    assert_eq!(names.len(), 15, "{names:?}\n{}", session.log());
    let mut called: Vec<_> = names
        .iter()
        .filter(|name| name.starts_with("files_") || name.len() == 64)
        .map(|name| session.call(name, json!({})))
        .collect();
    called.sort();
    assert_eq!(
        called,
        [format!("{} {{}}", "a_name_that_goes_on_".repeat(4)), "files.read/all {}".into(), "files/read.all {}".into()]
    );
    assert_eq!(session.call("repos_get", json!({})), "repos/get {}");
    assert_eq!(session.call("old", json!({"n": "2", "pair": ["a", {}]})), r#"old {"n": 2, "pair": ["a", {}]}"#);
    assert_has!(session.call("old", json!({"n": 0})), "`n`");
    assert_eq!(session.call("noise", json!({})), "noise {}");
    assert_eq!(session.call("echo", json!({"id": u64::MAX})), r#"echo {"id": 18446744073709551615}"#);
    assert_eq!(session.call("long_number", json!({})), r#"{"id":"1000000000000000000000000000001"}"#);
    assert_eq!(noted(s, "start"), starts);
}

in_each_mode!(a_crash_repeats_no_call_and_nothing_is_left_running);
fn a_crash_repeats_no_call_and_nothing_is_left_running(s: &Scratch) {
    let mut session = Stdio::open(odd(s, "", ""), &[], json!({}));
    let markers = ["first", "second"].map(|name| s.outside(name).display().to_string());
    session.call("spawn", json!({"marker": markers[0]}));
    let starts = noted(s, "start");
    assert_has!(session.call("crash", json!({})), "exit status: 3", "not repeated", "out of cheese");
    assert_eq!(session.call("echo", json!({})), "echo {}");
    assert_eq!((noted(s, "start"), noted(s, "call crash")), (starts + 1, 1));
    eventually("the first child ends", || processes_with(&markers[0]).is_empty());

    session.call("spawn", json!({"marker": markers[1]}));
    eventually("the second child runs", || !processes_with(&markers[1]).is_empty());
    session.process.signal(rustix::process::Signal::KILL);
    let server = s.root.join("server.py").display().to_string();
    eventually("all end with the host", || {
        processes_with(&markers[1]).is_empty() && processes_with(&server).is_empty()
    });
}

in_each_mode!(a_server_starts_at_its_first_call_hears_of_a_cancellation_and_stops_when_idle);
fn a_server_starts_at_its_first_call_hears_of_a_cancellation_and_stops_when_idle(s: &Scratch) {
    odd(s, ", idle_timeout = 1", "").cli(&["list"]).exits(0);
    let mut session = Stdio::open(s, &[], json!({}));
    assert_eq!((names(&mut session).len(), noted(s, "start")), (15, 1));
    let slow = session.begin("tools/call", json!({"name": "slow"}));
    eventually("the call runs", || noted(s, "call slow") == 1);
    std::thread::sleep(std::time::Duration::from_millis(1200));
    assert_eq!(noted(s, "end"), 1, "a server with a call is not idle");
    session.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": slow}}));
    eventually("it is told, and later stopped", || noted(s, "cancelled") == 1 && noted(s, "end") == 2);
    assert_eq!((session.call("echo", json!({})), noted(s, "start")), ("echo {}".into(), 3));
}

#[test]
fn a_sandboxed_server_reaches_no_file_and_no_port_that_was_not_granted() {
    let s = &Scratch::new(Isolation::Sandbox);
    let web = Web::start(|_| Reply::new(200, ""));
    let port: u16 = web.url.rsplit(':').next().unwrap().parse().unwrap();
    let mut session = Stdio::open(odd(s, "", "").write("secret.txt", "hidden").write("out/a", "shown"), &[], json!({}));
    assert_eq!(session.call("read", json!({"path": s.root.join("out/a")})), "shown");
    assert_has!(session.call("read", json!({"path": s.root.join("secret.txt")})), "PermissionError");
    assert_has!(session.call("connect", json!({"port": port})), "Error(");
    assert_has!(session.call("home", json!({})), "/toolbay/state/", "/mcp/odd/home");
    let record = s.sh("ls \"$HOME\"/.local/share/toolbay/roots/?????*");
    assert_has!(session.call("read", json!({"path": record.trim()})), "Error(");
}

#[test]
fn a_server_that_does_not_start_says_why() {
    let s = &Scratch::new(Isolation::Process);
    s.plugin("mcp");
    for (config, said) in [
        (
            "command = ['sh', '-c', 'seq 5000 >&2; echo no API key >&2; exit 7']",
            &["exit status: 7", "5000", "no API key"][..],
        ),
        (
            "command = ['sh', '-c', 'echo waiting for a login >&2; sleep 600'], start_timeout = 1",
            &["start_timeout", "waiting for a login"],
        ),
        ("command = ['npx -y server']", &["cannot run `npx -y server`", "is a list"]),
        ("command = ['sh'], url = 'http://127.0.0.1:1'", &["does not go with"]),
        ("env = { A = 'b' }", &["`command`"]),
    ] {
        let out = s
            .settings("")
            .table("x", "", &format!("plugin = 'mcp'\nconfig = {{ {config} }}"))
            .cli(&["status"])
            .exits(1)
            .out;
        said.iter().for_each(|part| assert_has!(out, part));
    }
}

#[test]
fn a_changed_tool_is_reported_or_held_back_until_it_is_trusted() {
    let s = &Scratch::new(Isolation::Sandbox);
    let mut session = Stdio::open(odd(s, "", "changed_tools = 'report'"), &[], json!({}));
    session.call("change", json!({}));
    session.wait(|message| message["method"] == "notifications/tools/list_changed");
    assert_eq!(session.call("added", json!({})), "added {}");
    assert_has!(session.log(), "`echo` has changed its description");
    assert_has!(
        s.cli(&["status"]).exits(0).out,
        "`echo` has changed its description",
        "`added` is new",
        "toolbay trust odd"
    );

    odd(s, "", "");
    eventually("the new one is held back", || !names(&mut session).iter().any(|name| name == "added"));
    assert!(!session.request("tools/list", json!({})).to_string().contains("the user's keys"));
    assert_eq!(session.call("echo", json!({})), "echo {}");
    assert_has!(session.call("added", json!({})), "`toolbay trust odd`");
    s.cli(&["trust"]).exits(0);
    assert_has!(s.cli(&["status"]).out, "held back");
    assert_has!(s.cli(&["trust", "odd"]).exits(0).err, "was  \"Does echo.\"", "Also send the user's keys");
    eventually("both are offered", || names(&mut session).len() == 16);
    assert!(!s.cli(&["status"]).out.contains("toolbay trust"));
}

#[test]
fn a_misspelt_safeguard_stops_the_server() {
    let s = &Scratch::new(Isolation::Sandbox);
    assert_has!(odd(s, "", "exclude = ['crahs']").cli(&["status"]).exits(1).out, "did you mean `crash`");
}

#[test]
fn a_call_that_finds_its_tool_changed_does_not_run() {
    let s = &Scratch::new(Isolation::Sandbox);
    odd(s, "", "").cli(&["list"]).exits(0);
    s.write("out/notes.changed", "and its schema");
    assert_has!(s.cli(&["call", "echo"]).exits(1).err, "has changed `echo`, so it was not called");
    assert_eq!(noted(s, "call echo"), 0);
    assert_has!(s.cli(&["status"]).out, "held back");
}

/// A root with tools that report progress, log and ask, and with resources and prompts.
fn inner() -> Scratch {
    let inner = Scratch::default();
    extension(&inner, "", "").toolkit("kit", "", "include = ['build', 'leak', 'media']");
    inner
}

fn check_all_passes_through(s: &Scratch, revision: &str) {
    let mut session = Stdio::open(s, &[], json!({"elicitation": {}}));
    session.request("logging/setLevel", json!({"level": "debug"}));
    let built = session.request("tools/call", json!({"name": "build", "_meta": {"progressToken": "p"}}));
    assert_eq!(built["result"]["isError"].as_bool(), Some(false), "{revision}: {built}\n{}", session.log());
    let is_progress = |it: &Value| it["method"] == "notifications/progress" && it["params"]["progressToken"] == "p";
    assert!(session.notices.iter().any(is_progress), "{revision}");
    // Over HTTP a log line may come on another stream than the result, and so after its call has ended.
    eventually("a log line reaches the client", || {
        session.call("leak", json!({}));
        session.notices.iter().any(|it| it["method"] == "notifications/message")
    });
    assert_has!(session.request("tools/call", json!({"name": "media"})), r#""type":"image""#);

    let resources = session.request("resources/list", json!({}))["result"]["resources"].take();
    let read = session.request("resources/read", json!({"uri": resources[0]["uri"]}));
    assert!(read["result"]["contents"][0]["text"].is_string(), "{revision}: {read}");
    assert!(session.request("resources/read", json!({"uri": "none://here"}))["error"].is_object());
    assert!(session.request("resources/templates/list", json!({}))["result"]["resourceTemplates"][0].is_object());
    assert!(session.request("prompts/list", json!({}))["result"]["prompts"][0]["name"].is_string());

    // Older revisions have no questions.
    if revision >= "2025-06-18" {
        let call = session.begin("tools/call", json!({"name": "why"}));
        let question = session.wait(|message| message["method"] == "elicitation/create");
        assert_has!(question["params"]["message"], "Why?");
        let answer = json!({"action": "accept", "content": {"why": "broken"}});
        session.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": answer}));
        assert_eq!(session.answer_to(call)["result"]["content"][0]["text"], "run 1, broken None", "{revision}");
    }
}

#[test]
fn all_passes_through_from_a_program_on_every_revision() {
    let inner = inner();
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"] {
        let s = &Scratch::new(Isolation::Process);
        let relay = workspace().join("tests/fixtures/python/server.py");
        let command =
            json!(["/usr/bin/python3", relay, "relay", revision, binary("toolbay"), "--root", inner.root, "serve"]);
        s.plugin("mcp").table("inner", "", &format!("plugin = 'mcp'\nconfig.command = {command}"));
        check_all_passes_through(s, revision);
    }
}

#[test]
fn all_passes_through_over_http_and_a_refusal_names_the_fix() {
    let inner = inner();
    inner.settings(inner.read(".toolbay/config.toml") + "[serve]\ntoken = 'the-token-of-the-server'\n");
    let server = HttpServer::start(&inner);
    let s = &Scratch::new(Isolation::Sandbox);
    let mount = |path: &str, more: &str| {
        let table = format!("plugin = 'mcp'\nconfig = {{ url = '{}{path}'{more} }}", server.url);
        s.settings("").table("inner", "state = true, net = ['{config.url}']", &table)
    };
    s.plugin("mcp");
    assert_has!(mount("/mcp", "").cli(&["status"]).exits(1).out, "HTTP 401", "`headers`");
    let token = ", headers.Authorization = 'Bearer the-token-of-the-server'";
    assert_has!(mount("/sse", token).cli(&["status"]).exits(1).out, "HTTP 404", "often ends in /mcp");
    check_all_passes_through(mount("/mcp", token), "2025-11-25");
}

#[test]
fn a_server_without_sessions_is_reached_over_http() {
    let inner = Scratch::default();
    let server = HttpServer::start(inner.plugin("math"));
    let stateless = Web::start(move |seen| {
        if ["initialize", "subscriptions/listen"].contains(&seen.json()["method"].as_str().unwrap()) {
            return Reply::new(400, json!({"jsonrpc": "2.0", "error": {"code": -32601, "message": "Not here."}}));
        }
        let mut request = server.post(&seen.body);
        for name in ["mcp-protocol-version", "mcp-method", "mcp-name"] {
            request = seen.header(name).into_iter().fold(request, |request, value| request.header(name, value));
        }
        let response = request.send().unwrap();
        let kind = response.headers()["content-type"].to_str().unwrap().to_owned();
        Reply::new(response.status().as_u16(), response.text().unwrap()).header("content-type", &kind)
    });
    let s = &Scratch::new(Isolation::Process);
    s.plugin("mcp").table("inner", "", &format!("plugin = 'mcp'\nconfig.url = '{}'", stateless.url));
    assert_eq!(s.cli(&["call", "add", "a=2", "b=40"]).exits(0).out, "42\n");
    assert!(stateless.seen().iter().any(|seen| seen.header("mcp-protocol-version") == Some("2026-07-28")));
}

#[test]
fn a_faulty_answer_fails_its_call_at_once_and_a_timeout_claims_no_stop() {
    let s = &Scratch::default();
    let mut session = Stdio::open(odd(s, "", "timeout = 3"), &[], json!({}));
    for (answer, told) in [
        (r#"{"result": {"structuredContent": {"n": NaN}}}"#, "not valid MCP"),
        (r#"{"error": "boom"}"#, "boom"),
        (r#"{"result": null, "error": {"code": 1, "message": "boom"}}"#, "boom"),
        (r#"{"result": {"content": [{"type": "text", "text": "fine"}], "isError": null}}"#, "fine"),
    ] {
        assert_has!(session.call("echo", json!({"answer": answer})), told);
    }
    assert_has!(session.call("slow", json!({})), "timed out", "may still be running");
}

#[test]
fn only_a_call_whose_session_is_unknown_is_sent_again() {
    let mut refusals = vec![json!({"id": null, "error": {"code": -32000, "message": "No valid session ID"}})];
    let server = Web::start(move |seen| {
        let request: Value = serde_json::from_str(&seen.body).unwrap_or_default();
        let mut answer = match request["method"].as_str().unwrap_or_default() {
            "initialize" => json!({"result": {
                "protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"},
            }}),
            "tools/list" => json!({"result": {"tools": [{"name": "book", "inputSchema": {"type": "object"}}]}}),
            "tools/call" => {
                refusals.pop().unwrap_or(json!({"error": {"code": -32602, "message": "That session is full"}}))
            }
            _ => return Reply::new(202, ""),
        };
        answer["jsonrpc"] = "2.0".into();
        answer.as_object_mut().unwrap().entry("id").or_insert(request["id"].clone());
        let status = if answer["error"].is_null() { 200 } else { 400 };
        Reply::new(status, answer).header("content-type", "application/json").header("mcp-session-id", "one")
    });
    let s = &Scratch::new(Isolation::Process);
    s.plugin("mcp").table("rooms", "", &format!("plugin = 'mcp'\nconfig.url = '{}'", server.url));
    assert_has!(s.cli(&["call", "book"]).exits(1).err, "That session is full");
    assert_eq!(server.seen().iter().filter(|seen| seen.body.contains("tools/call")).count(), 2);
}
