use reqwest::blocking::RequestBuilder;
use rustix::process::Signal;
use serde_json::json;
use toolbay_tests::{HttpServer, Scratch, assert_has, eventually};

fn sent(request: RequestBuilder) -> String {
    let response = request.send().unwrap();
    format!(
        "{} {:?} {}",
        response.status().as_u16(),
        response.headers().get("retry-after").cloned(),
        response.text().unwrap()
    )
}

fn initialize(server: &HttpServer) -> RequestBuilder {
    let hello =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "tests", "version": "1"}});
    server.post(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}))
}

fn running(server: &HttpServer, count: usize) {
    eventually("the count of calls", || {
        sent(server.get("/metrics")).contains(&format!("toolbay_calls_running {count}"))
    });
}

#[test]
fn the_guards_cover_every_route_but_health() {
    let s = Scratch::default();
    assert_has!(s.plugin("math").cli(&["serve", "--no-token", "--http", "0.0.0.0:0"]).exits(2).err, "TOOLBAY_TOKEN");
    assert_has!(
        s.settings("[serve]\ntokn = 'x'").cli(&["serve", "--http", "0"]).exits(2).err,
        "line 2",
        "did you mean `token`?"
    );
    s.settings(
        "[serve]\ntoken = 's3cret'\nallowed_hosts = ['tools.example']\nallowed_origins = ['https://app.example']",
    );
    let server = HttpServer::start(&s);
    assert!(server.url.starts_with("http://127.0.0.1:"));
    for route in [&(|| server.call("add", json!("{\"a\":1,\"b\":2}"))) as &dyn Fn() -> RequestBuilder, &|| {
        server.get("/metrics")
    }] {
        assert_has!(sent(route()), "401 ");
        assert_has!(sent(route().bearer_auth("s3cre")), "401 ");
        for (header, value, told) in [
            ("x", "y", "200 "),
            ("host", "tools.example:8080", "200 "),
            ("host", "rebound.example", "allowed_hosts"),
            ("host", "localhost.rebound.example", "403 "),
            ("origin", "http://localhost:3000", "200 "),
            ("origin", "https://app.example", "200 "),
            ("origin", "https://app.example.other", "allowed_origins"),
            ("origin", "null", "403 "),
        ] {
            assert_has!(sent(route().bearer_auth("s3cret").header(header, value)), told);
        }
    }
    assert_has!(sent(server.get("/health")), "200 ");
    let metrics = sent(server.get("/metrics").bearer_auth("s3cret"));
    assert_has!(
        metrics,
        r#"toolbay_calls_total{tool="add",outcome="ok"} 4"#,
        r#"_bucket{le="+Inf"} 4"#,
        r#"{reason="token"} 4"#
    );
}

#[test]
fn each_cap_refuses_clearly_and_the_server_recovers() {
    let s = Scratch::default();
    s.plugin("kit").settings("[serve]\nmax_body = '1KiB'\nmax_calls = 1\nmax_sessions = 1\nmax_connections = 4");
    let server = HttpServer::start(&s);
    assert_has!(sent(server.call("repeat", json!({"text": "x".repeat(1 << 20)}))), "413 ", "max_body");
    initialize(&server).send().unwrap().error_for_status().unwrap();
    assert_has!(sent(initialize(&server)), "503 ", "max_sessions");

    let works = || eventually("a call works", || sent(server.call("twin", json!({}))).contains("async"));
    std::thread::scope(|scope| {
        scope.spawn(|| server.call("hang", json!({})).timeout(std::time::Duration::from_secs(2)).send());
        running(&server, 1);
        assert_has!(sent(server.call("twin", json!({}))), "503 Some(\"1\")", "max_calls", "\"id\":1");
    });
    // Closing the connection has cancelled the call.
    eventually("the tool ends", || sent(server.call("cancelled", json!({}))).contains("\"text\":\"1\""));

    let idle: Vec<_> =
        (0..4).map(|_| std::net::TcpStream::connect(server.url.trim_start_matches("http://")).unwrap()).collect();
    eventually("the cap holds", || sent(server.call("twin", json!({}))).contains("max_connections"));
    drop(idle);
    works();
}

#[test]
fn sigterm_lets_running_calls_finish_on_both_revisions() {
    let s = Scratch::default();
    let mut server = HttpServer::start(s.plugin("kit"));
    let session = initialize(&server).send().unwrap().headers()["mcp-session-id"].clone();
    let in_session = |message| server.post(message).header("mcp-session-id", &session);
    assert_has!(sent(in_session(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))), "202 ");
    let _open_stream =
        server.get("/mcp").header("accept", "text/event-stream").header("mcp-session-id", &session).send().unwrap();
    let slow = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "spawn", "arguments": {"ms": 2500}}});
    std::thread::scope(|scope| {
        let calls =
            [in_session(slow), server.call("spawn", json!({"ms": 2500}))].map(|call| scope.spawn(|| sent(call)));
        running(&server, 2);
        server.process.signal(Signal::TERM);
        eventually("new connections are refused", || server.get("/health").send().is_err());
        calls.into_iter().for_each(|call| assert_has!(call.join().unwrap(), "slept"));
    });
    assert_eq!(server.process.exit_code(), Some(0));
}
