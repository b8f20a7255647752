//! The first-party plugins, but for the journal.

use serde_json::json;
use toolbay::{Call, Failure};
use toolbay_tests::{Ran, Reply, Scratch, Stdio, Web, assert_has, eventually, processes_with, workspace};

use crate::{err, ok, status, wait};

pub const SHELL: &str = "read = ['.'], write = ['.'], env = ['PATH', 'LANG'], run = true";

fn api(s: &Scratch, base: &str, more: &str) -> toolbay::Host {
    s.settings("")
        .table(
            "api",
            &format!("net = ['{base}']"),
            &format!("config = {{ base_url = '{base}', headers.X-Key = 'k'{more} }}"),
        )
        .host()
}

in_each_mode!(math_adds_exactly);
fn math_adds_exactly(s: &Scratch) {
    let host = s.toolkit("math", "", "").host();
    assert_eq!(ok(&host, "add", json!({"a": 9007199254740993_i64, "b": 0})), "9007199254740993");
    assert_has!(err(&host, "add", json!({"a": i64::MAX, "b": 1})), "does not fit");
}

in_each_mode!(the_c_plugin_tells_the_time);
fn the_c_plugin_tells_the_time(s: &Scratch) {
    Ran::of(
        s.program("make").arg("-C").arg(workspace().join("plugins/c")).arg(format!("OUT={}", s.outside("").display())),
        "",
    )
    .exits(0);
    std::fs::rename(s.outside("libtoolbay_clock.so"), s.plugin_path("clock.so")).unwrap();
    let ran =
        Ran::of(s.table("clock", "env = ['TZ']", "").command(&["call", "current_time"]).env("TZ", "XYZ-5:30"), "")
            .exits(0);
    assert_has!(ran.out, "day 20", "+0530");
}

in_each_mode!(a_command_gives_the_tail_of_its_output);
fn a_command_gives_the_tail_of_its_output(s: &Scratch) {
    let host = s.write("sub/a.txt", "in sub").toolkit("shell", SHELL, "config.working_directory = 'sub'").host();
    let run = |args, tail: usize| ok(&host, "run_shell_command", json!({"args": args, "tail": tail}));
    assert_eq!([0, 1, 2, 100].map(|tail| run(json!(["seq", "3"]), tail)), ["", "3", "2\n3", "1\n2\n3"]);
    assert_eq!(run(json!(["printf", "caf\\351 ok"]), 1), "caf\u{fffd} ok");
    assert_eq!(run(json!(["cat", "a.txt", "-"]), 1), "in sub");
    assert_eq!(run(json!(["sh", "-c", "sleep 600 & echo left; echo warned >&2"]), 1), "left\nstderr:\nwarned");
    let failed = err(&host, "run_shell_command", json!({"args": ["sh", "-c", "echo out; echo err >&2; exit 4"]}));
    assert_eq!(failed, "The command exited with code 4.\nstdout:\nout\nstderr:\nerr");
    assert_has!(err(&host, "run_shell_command", json!({"args": "ls -la"})), r#"["ls", "-la"]"#);
    assert_has!(err(&host, "run_shell_command", json!({"args": ["ls -la"]})), "cannot run `ls -la`", "apart");
}

in_each_mode!(a_timeout_leaves_no_process_behind);
fn a_timeout_leaves_no_process_behind(s: &Scratch) {
    let marker = format!("40.{}{}", std::process::id(), s.mode as u8);
    let args = json!({"args": ["sh", "-c", format!("sleep {marker}; echo late")]}).to_string();
    let ran = s.toolkit("shell", SHELL, "timeout = '1s'").cli(&["call", "run_shell_command", &args]).exits(1);
    assert_has!(ran.err, "timed out after 1s");
    eventually("sleep ends", || processes_with(&marker).is_empty());
}

in_each_mode!(listings_stay_inside_the_root);
fn listings_stay_inside_the_root(s: &Scratch) {
    s.write("b.txt", "").write("a/c.txt", "").write("..dots", "");
    for (link, target) in [("out", ".."), ("private", ".toolbay"), ("in", "a"), ("broken", "../nowhere")] {
        std::os::unix::fs::symlink(target, s.root.join("a").join(format!("../{link}"))).unwrap();
    }
    let host = s.toolkit("shell", SHELL, "").host();
    assert!(ok(&host, "list_files", json!({})).starts_with("..dots\na/\nb.txt\nbroken\nin/\n"));
    for inside in ["a", "in", "./a/../a/", s.root.join("a").to_str().unwrap()] {
        assert_eq!(ok(&host, "list_files", json!({"directory": inside})), "c.txt");
    }
    for (directory, why) in [
        ("../..", "outside the root"),
        ("/etc", "outside the root"),
        ("out", "outside the root"),
        ("nothing/../out", "outside the root"),
        (".toolbay", "may not touch"),
        ("a/../.toolbay/plugins", "may not touch"),
        ("private", "may not touch"),
        ("broken", "broken link"),
    ] {
        assert_has!(err(&host, "list_files", json!({"directory": directory})), why);
    }
}

in_each_mode!(endpoints_join_the_base_url_one_way);
fn endpoints_join_the_base_url_one_way(s: &Scratch) {
    let web = Web::start(|seen| Reply::new(200, json!([seen.method, seen.path, seen.header("x-key"), seen.body])));
    s.plugin("api");
    for (base, path) in [("", "/users/1"), ("/", "/users/1"), ("/v1", "/v1/users/1"), ("/v1/", "/v1/users/1")] {
        let host = api(s, &format!("{}{base}", web.url), "");
        for endpoint in ["users/1", "/users/1"] {
            let call = Call::new("fetch_data", json!({"endpoint": endpoint}));
            for result in [host.run_blocking(call.clone()), wait(host.run(call))] {
                assert_eq!(result.structured_content, Some(json!(["GET", path, "k", ""])), "{result:?}");
            }
        }
        let call = Call::new("post_data", json!({"endpoint": "users/1", "data": "{\"a\":1}"}));
        for result in [host.run_blocking(call.clone()), wait(host.run(call))] {
            assert_eq!(result.structured_content, Some(json!(["POST", path, "k", "{\"a\":1}"])));
        }
    }
}

in_each_mode!(a_request_never_leaves_the_base_url);
fn a_request_never_leaves_the_base_url(s: &Scratch) {
    let other = Web::start(|_| Reply::new(200, "other"));
    let elsewhere = other.url.clone();
    let web = Web::start(move |seen| match seen.path.as_str() {
        "/v1/away" => Reply::new(302, "").header("location", &elsewhere),
        "/v1/up" => Reply::new(307, "").header("location", "/v1x"),
        "/v1/moved" => Reply::new(301, "").header("location", "/v1/here"),
        "/v1/loop" => Reply::new(302, "").header("location", "/v1/loop"),
        path => Reply::new(200, path),
    });
    let host = api(s.plugin("api"), &format!("{}/v1", web.url), "");
    let (fetch, address) = (|endpoint: &str| json!({"endpoint": endpoint}), other.url.trim_start_matches("http://"));
    for endpoint in
        [&format!("//{address}/x"), &other.url, "../x", "%2e%2e/x", "a/..%2f..%2fx", "..\\x", "away", "up", "loop"]
    {
        err(&host, "fetch_data", fetch(endpoint));
    }
    assert_eq!(ok(&host, "fetch_data", fetch(&format!("@{address}/x"))), format!("/v1/@{address}/x"));
    assert_eq!(ok(&host, "fetch_data", fetch("moved")), "/v1/here");
    assert!(other.seen().is_empty() && web.seen().iter().all(|seen| seen.path.starts_with("/v1/")));
}

in_each_mode!(every_kind_of_response_has_its_result);
fn every_kind_of_response_has_its_result(s: &Scratch) {
    let web = Web::start(|seen| match seen.path.as_str() {
        "/empty" => Reply::new(204, ""),
        "/text" => Reply::new(200, "<p>no JSON"),
        _ => Reply::new(404, "no such order"),
    });
    let host = api(s.plugin("api"), &web.url, "");
    assert_has!(ok(&host, "fetch_data", json!({"endpoint": "empty"})), "204");
    assert_eq!(ok(&host, "fetch_data", json!({"endpoint": "text"})), "<p>no JSON");
    assert_eq!(err(&host, "fetch_data", json!({"endpoint": "x"})), "HTTP 404: no such order");

    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = api(s, &format!("http://{}", silent.local_addr().unwrap()), ", timeout = 0.2");
    assert_has!(err(&host, "fetch_data", json!({"endpoint": "x"})), "did not answer within 200ms");
    // Closing it would not do, as a child that another test is starting may hold a copy.
    rustix::net::shutdown(&silent, rustix::net::Shutdown::Read).unwrap();
    assert_has!(err(&host, "fetch_data", json!({"endpoint": "x"})), "cannot reach", "refused");
}

in_each_mode!(search_ranks_text_files_and_honours_ignore_files);
fn search_ranks_text_files_and_honours_ignore_files(s: &Scratch) {
    s.write("notes/a.md", "Green apples\nand some TEA\ngreen tea, hot")
        .write("b.md", "only tea")
        .write("binary", "green tea\0");
    s.write(".gitignore", "ignored/")
        .write("ignored/c.md", "green tea")
        .write(".ignore", "!.toolbay")
        .write(".toolbay/x", "green tea");
    std::fs::write(s.outside("secret"), "green tea").unwrap();
    std::os::unix::fs::symlink(s.outside("secret"), s.root.join("link")).unwrap();
    let host = s.toolkit("search", "read = ['.']", "").host();
    let found = "notes/a.md:3: green tea, hot\nnotes/a.md:1: Green apples\nnotes/a.md:2: and some TEA";
    assert_eq!(ok(&host, "search", json!({"query": "Green tea"})), found);
    assert_has!(ok(&host, "search", json!({"query": "tea", "limit": 1})), "2 more lines");
    assert_has!(ok(&host, "search", json!({"query": "coffee"})), "No file");
    assert_eq!(status(&host, "search").tools, ["search"]);
}

in_each_mode!(the_web_is_searched_only_through_a_server_that_is_set);
fn the_web_is_searched_only_through_a_server_that_is_set(s: &Scratch) {
    let other = Web::start(|_| {
        Reply::new(200, json!({"results": [{"title": "Tea", "url": "https://example.com", "content": "Hot."}]}))
    });
    let elsewhere = other.url.clone();
    let web = Web::start(move |_| Reply::new(302, "").header("location", &elsewhere));
    let host = s
        .toolkit(
            "search",
            &format!("net = ['{}', '{}']", web.url, other.url),
            &format!("config.searxng_url = '{}/'", web.url),
        )
        .host();
    assert_eq!(ok(&host, "search_web", json!({"query": "thé & a"})), "Tea\nhttps://example.com\nHot.");
    assert_eq!(web.seen()[0].path, "/search?q=th%C3%A9%20%26%20a&format=json");
}

#[test]
fn endless_output_takes_bounded_memory() {
    let s = Scratch::default();
    let mut session = Stdio::open(s.toolkit("shell", "", "timeout = '2s'"), &[], json!({}));
    assert_has!(session.call("run_shell_command", json!({"args": ["yes"]})), "timed out");
    assert!(session.process.memory("VmHWM") < 128 << 20);
}

#[test]
fn headers_do_not_follow_a_redirect_to_another_origin_and_a_cancelled_request_is_dropped() {
    use toolbay_plugin::prelude::*;

    /// Gets a URL.
    #[tool]
    fn get(ctx: &Context, url: &str) -> Result<String> {
        Ok(ctx.http("GET", url).header("x-key", "k").timeout(std::time::Duration::MAX).send()?.text())
    }

    let other = Web::start(|seen| Reply::new(200, seen.header("x-key").unwrap_or("no key")));
    let elsewhere = other.url.clone();
    let web = Web::start(move |_| Reply::new(307, "").header("location", &elsewhere));
    let host = toolbay::Host::builder().toolkit(tools![get].into_builtin("web")).build().unwrap();
    assert_eq!([&other, &web].map(|server| ok(&host, "get", json!({"url": server.url}))), ["k", "no key"]);

    assert_has!(
        err(&host, "get", json!({"url": format!("{}/{}", web.url, "x".repeat(1 << 20))})),
        "larger than 128 KiB"
    );

    let (silent, token) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), toolbay::CancellationToken::new());
    let call =
        Call::new("get", json!({"url": format!("http://{}", silent.local_addr().unwrap())})).cancel_on(token.clone());
    std::thread::scope(|scope| {
        let called = scope.spawn(|| host.run_blocking(call));
        let (connection, _) = silent.accept().unwrap();
        token.cancel();
        connection.set_read_timeout(Some(toolbay_tests::PATIENCE)).unwrap();
        std::io::read_to_string(connection).unwrap();
        assert_eq!(called.join().unwrap().failure(), Some(Failure::Cancelled));
    });
}

in_each_mode!(a_response_is_read_in_its_own_type_and_charset);
fn a_response_is_read_in_its_own_type_and_charset(s: &Scratch) {
    let web = Web::start(|seen| {
        let (kind, body): (&str, &[u8]) = match seen.path.as_str() {
            "/latin" => ("text/plain; charset=iso-8859-1", b"caf\xE9"),
            "/japanese" => ("text/plain; charset=\"Shift_JIS\"", b"\x93\x8C\x8B\x9E"),
            "/marked" => ("application/json", b"\xFF\xFE[\x001\x00]\x00"),
            "/undeclared" => ("text/plain", b"caf\xE9"),
            "/pdf" => ("application/pdf", &[0x89; 10_000]),
            "/picture" => ("image/png", b"\x89PNG"),
            "/long" => ("application/json", br#"{"id": 1180591620717411303425}"#),
            _ => return Reply::new(200, &seen.body),
        };
        Reply::bytes(body.to_vec()).header("content-type", kind)
    });
    let host = api(s.plugin("api"), &web.url, "");
    let fetch = |endpoint: &str| host.call_blocking("fetch_data", json!({"endpoint": endpoint}));
    assert_eq!(["latin", "japanese"].map(|endpoint| fetch(endpoint).to_text()), ["café", "東京"]);
    assert_eq!(fetch("marked").structured_content, Some(json!([1])));
    assert_has!(fetch("undeclared").to_text(), "not valid in the response's charset");
    assert_eq!(fetch("pdf").to_text(), "[application/pdf, 10000 bytes, which cannot be shown as text]");
    assert_eq!(fetch("picture").content, [toolbay::Content::image(b"\x89PNG", "image/png")]);
    assert_eq!(fetch("long").into_result(), toolbay::ToolResult::text(r#"{"id": 1180591620717411303425}"#));
    let posted = host.call_blocking("post_data", r#"{"endpoint": "x", "data": [12345678901234567.89]}"#);
    assert_eq!(posted.into_result(), toolbay::ToolResult::text("[12345678901234567.89]"));
}

#[test]
fn the_next_page_is_named_as_an_endpoint() {
    let s = Scratch::default();
    let web = Web::start(|seen| {
        let next = format!(r#"<http://{}/v1/items?cursor=k7q2&ids=1,2>; rel="next""#, seen.header("host").unwrap());
        let others = r#"<?page=9>; rel=last, </elsewhere>; rel="prev", </style.css>; rel=preload"#;
        Reply::new(200, r#"{"items":[1,2]}"#).header("link", &next).header("link", others).header("x-total-count", "18")
    });
    let result =
        api(s.plugin("api"), &format!("{}/v1", web.url), "").call_blocking("fetch_data", json!({"endpoint": "items"}));
    let expected = [
        r#"{"items":[1,2]}"#,
        "The next page is at the endpoint /items?cursor=k7q2&ids=1,2",
        "The last page is at the endpoint /items?page=9",
        &format!("The prev page is at {}/elsewhere, which is outside the base URL", web.url),
        "x-total-count: 18",
    ];
    assert_eq!(result.to_text(), expected.join("\n"));
}

#[test]
fn search_reads_files_as_people_save_them() {
    let s = Scratch::default();
    s.write("one.md", "caf\u{e9}").write("two.md", "CAFE\u{301}").write("mac.txt", "first\rsecond\rthird");
    let host = s.plugin("search").host();
    for query in ["caf\u{e9}", "cafe\u{301}"] {
        assert_eq!(ok(&host, "search", json!({"query": query})), "one.md:1: caf\u{e9}\ntwo.md:1: CAFE\u{301}");
    }
    assert_eq!(ok(&host, "search", json!({"query": "second"})), "mac.txt:2: second");
    s.write("windows.txt", b"M\xFCller");
    assert_has!(ok(&host, "search", json!({"query": "Müller"})), "not UTF-8", "windows.txt");
}

#[test]
fn an_outage_of_the_search_engines_is_no_empty_result() {
    let s = Scratch::default();
    let web = Web::start(|seen| {
        let down =
            if seen.path.contains("down") { json!([["alpha", "CAPTCHA"], ["beta", "timeout"]]) } else { json!([]) };
        Reply::new(200, json!({"results": [], "unresponsive_engines": down}))
    });
    let host = s.toolkit("search", "", &format!("config.searxng_url = '{}'", web.url)).host();
    assert_has!(err(&host, "search_web", json!({"query": "down"})), "alpha: CAPTCHA; beta: timeout");
    assert_has!(ok(&host, "search_web", json!({"query": "rare"})), "Nothing was found");
}
