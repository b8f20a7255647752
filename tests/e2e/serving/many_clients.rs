//! One HTTP server for many clients.

use std::io::Read;

use reqwest::blocking::{RequestBuilder, Response};
use serde_json::{Value, json};
use toolbay_tests::{HttpServer, Scratch, assert_has, eventually};

const SETTINGS: &str = "
[audit]
file = 'audit'
[toolkits.kit]
cache = { count = '1h' }
[serve]
token = 'for-all'
[serve.clients.ops]
token = 'for-ops'
max_calls = 2
[serve.clients.intern]
token = 'for-intern'
include = ['co*', 'cancelled']
exclude = ['cancelled']
";

fn start(s: &Scratch) -> HttpServer {
    HttpServer::start(s.plugin("fixture_kit").settings(SETTINGS))
}

fn text(request: RequestBuilder) -> String {
    let answer: Value = serde_json::from_str(&request.send().unwrap().text().unwrap()).unwrap();
    answer["result"]["content"][0]["text"].as_str().map_or_else(|| answer.to_string(), str::to_owned)
}

fn status(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}

fn open_session(server: &HttpServer, token: &str) -> String {
    let hello =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let opened = server.post(json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}));
    let id = opened.bearer_auth(token).send().unwrap().headers()["mcp-session-id"].to_str().unwrap().to_owned();
    let ready = server.post(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    assert_eq!(status(ready.bearer_auth(token).header("mcp-session-id", &id)), 202);
    id
}

fn list(server: &HttpServer, token: &str, session: &str) -> Response {
    let request = server.post(json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}));
    request.bearer_auth(token).header("mcp-session-id", session).send().unwrap()
}

fn open_stream(server: &HttpServer, token: &str, session: &str) -> Response {
    let request = server.get("/mcp").header("accept", "text/event-stream").header("mcp-session-id", session);
    request.bearer_auth(token).send().unwrap().error_for_status().unwrap()
}

#[test]
fn each_client_has_its_own_tools_name_cache_and_sessions() {
    let s = Scratch::default();
    let server = start(&s);
    let call = |token: &str, tool: &str| text(server.call(tool, json!({})).bearer_auth(token));
    assert_eq!(status(server.call("count", json!({}))), 401);
    assert_eq!(status(server.call("count", json!({})).bearer_auth("for-op")), 401);
    assert_has!(call("for-intern", "context"), r#","intern",null"#);
    assert_has!(call("for-all", "context"), ",null,null,null,");
    for hidden in ["twin", "cancelled"] {
        assert_has!(call("for-intern", hidden), "There is no tool");
    }
    assert_eq!(
        ["for-ops", "for-intern", "for-ops", "for-intern"].map(|token| call(token, "count")),
        ["1", "2", "1", "2"]
    );
    assert_eq!(s.read("audit").matches(r#""user":"ops""#).count(), 2);

    let session = open_session(&server, "for-intern");
    let listed = list(&server, "for-intern", &session).text().unwrap();
    assert!(listed.contains(r#""name":"count""#) && !listed.contains(r#""name":"twin""#), "{listed}");
    for other in ["for-ops", "for-all"] {
        assert_eq!(list(&server, other, &session).status(), 404);
    }
    // The metrics name every tool.
    assert_eq!(status(server.get("/metrics").bearer_auth("for-intern")), 403);
    assert_eq!(status(server.get("/metrics").bearer_auth("for-ops")), 200);
}

#[test]
fn a_changed_view_is_announced_and_a_withdrawn_token_ends_its_streams_and_calls() {
    let s = Scratch::default();
    let server = start(&s);
    let session = open_session(&server, "for-intern");
    let mut stream = open_stream(&server, "for-intern", &session);
    let wider = SETTINGS.replace("'co*'", "'co*', 'hang'");
    s.settings(&wider);
    let mut heard = String::new();
    while !heard.contains("tools/list_changed") {
        let mut piece = [0; 512];
        let length = stream.read(&mut piece).unwrap();
        assert!(length > 0, "the stream ended after: {heard}");
        heard += &String::from_utf8_lossy(&piece[..length]);
    }

    let hanging = server.call("hang", json!({})).bearer_auth("for-intern");
    let hanging = std::thread::spawn(|| hanging.send().and_then(Response::text));
    eventually("the call runs", || s.cli(&["status", "--running"]).out.contains("running hang for intern"));
    // A typing error must neither open the server nor close it.
    s.settings(format!("{wider}\n[serve"));
    eventually("it is noticed", || s.cli(&["status", "--running"]).out.contains("last good settings"));
    assert_eq!(status(server.call("count", json!({}))), 401);
    assert_eq!(status(server.call("count", json!({})).bearer_auth("for-intern")), 200);

    s.settings(wider.replace("for-intern", "changed"));
    stream.read_to_string(&mut heard).unwrap();
    let _however_it_ends = hanging.join().unwrap();
    eventually("the tool is stopped", || text(server.call("cancelled", json!({})).bearer_auth("for-ops")) == "1");
    assert_eq!(status(server.call("count", json!({})).bearer_auth("for-intern")), 401);
    eventually("the new token is taken up", || status(server.call("count", json!({})).bearer_auth("changed")) != 401);
    assert_eq!(status(server.call("count", json!({})).bearer_auth("changed")), 200);

    s.settings("");
    eventually("no token is left", || status(server.call("count", json!({})).bearer_auth("for-ops")) == 401);
    assert_eq!(status(server.call("count", json!({}))), 401);
}

#[test]
fn a_client_at_its_limit_gets_429_and_the_others_go_on() {
    let s = Scratch::default();
    let server = start(&s);
    for _ in 0..2 {
        let hanging = server.call("hang", json!({})).bearer_auth("for-ops");
        std::thread::spawn(|| hanging.send());
    }
    eventually("both run", || s.cli(&["status", "--running"]).out.matches("running hang for ops").count() == 2);
    let refused = server.call("count", json!({})).bearer_auth("for-ops").send().unwrap();
    assert_eq!((refused.status().as_u16(), refused.headers().contains_key("retry-after")), (429, true));
    assert_eq!(text(server.call("count", json!({})).bearer_auth("for-intern")), "1");
}

#[test]
fn faulty_access_is_refused_with_its_cause() {
    for (settings, cause) in [
        ("[serve.clients.a]\ninclude = ['*']", "token"),
        ("[serve.clients.a]\ntoken = 'x'\n[serve.clients.b]\ntoken = 'x'", "no other has"),
        ("[serve.clients.a]\ntoken = 'x'\nincldue = ['add']", "incldue"),
        ("[serve.clients.a]\ntoken = '${NOT_SET_ANYWHERE}'", "NOT_SET_ANYWHERE"),
        ("[serve.oauth]\nissuer = 'issuer'\naudience = 'http://127.0.0.1:1/mcp'", "https://"),
    ] {
        assert_has!(Scratch::default().settings(settings).cli(&["serve", "--http", "0"]).exits(2).err, cause);
    }
}

#[test]
fn a_token_that_is_deleted_from_the_env_file_stops_and_a_faulty_line_stops_no_other() {
    let s = Scratch::default();
    let settings = SETTINGS.replace("'for-all'", "'${ALL}'").replace("'for-ops'", "'${OPS}'");
    s.write(".toolbay/.env", "ALL=for-all\nOPS=for-ops\n");
    let server = HttpServer::start(s.plugin("fixture_kit").settings(settings.replace("['cancelled']", "['cancled']")));
    let answer_to = |token: &str| status(server.call("count", json!({})).bearer_auth(token));
    assert_eq!(answer_to("for-all"), 200);
    assert_has!(server.log(), "`cancled` under [serve.clients.intern] matches no tool", "`cancelled`");
    s.write(".toolbay/.env", "OPS=for-ops\nhalf a line\n");
    eventually("it is withdrawn", || answer_to("for-all") == 401);
    assert_eq!([answer_to("for-ops"), answer_to("")], [200, 401]);
}

#[test]
fn a_server_whose_only_token_is_removed_refuses_everyone() {
    let s = Scratch::default();
    let server = HttpServer::start(s.plugin("fixture_kit").settings("[serve]\ntoken = 'only'"));
    s.settings("[serve]\n");
    eventually("it is withdrawn", || status(server.call("count", json!({})).bearer_auth("only")) == 401);
    assert_eq!(status(server.call("count", json!({}))), 401);
}

#[test]
fn the_audit_file_may_be_in_the_home_folder_and_its_folder_may_be_removed() {
    let s = Scratch::default();
    let server = HttpServer::start(s.plugin("fixture_kit").settings("[audit]\nfile = '~/logs/audit'"));
    std::fs::remove_dir_all(s.outside("home/logs")).unwrap();
    text(server.call("count", json!({})));
    assert_has!(std::fs::read_to_string(s.outside("home/logs/audit")).unwrap(), r#""tool":"count""#);
}
