//! What a running host shows of itself: `status --running`, and the true end of a call in the audit file.

use serde_json::{Value, json};
use toolbay::Isolation;
use toolbay_tests::{Ran, Scratch, Stdio, assert_has, eventually};

#[test]
fn status_shows_each_running_host_as_it_is_now() {
    let s = Scratch::new(Isolation::Process);
    s.plugin("fixture_kit").plugin("fixture_unruly").table("unruly", "", "").plugin("math");
    assert_has!(s.cli(&["status", "--running"]).exits(0).err, "No host");
    let mut busy = Stdio::open(&s, &[], json!({}));
    let mut idle = Stdio::open(&s, &[], json!({}));
    busy.begin("tools/call", json!({"name": "hang"}));
    assert_has!(busy.call("crash", json!({"how": "abort"})), "SIGABRT");
    busy.call("attempt", json!({"what": "read", "a": "missing"}));
    s.write(s.plugin_path("libmath.so"), "no library");

    eventually("the broken build is seen", || s.cli(&["status", "--running"]).out.matches("stale").count() == 2);
    assert_has!(s.cli(&["status", "--running"]).exits(1).out, "running hang", "last crash", "SIGABRT", "last error");
    let hosts = s.cli(&["status", "--running", "--json"]).json();
    assert_eq!([&hosts[0]["pid"], &hosts[1]["pid"]], [busy.process.0.id(), idle.process.0.id()]);
    let calls =
        |host: &Value| host["toolkits"].as_array().unwrap().iter().filter(|it| it["calls"] != json!([])).count();
    assert_eq!([calls(&hosts[0]), calls(&hosts[1])], [1, 0]);

    idle.finish();
    drop(busy);
    assert_eq!(s.cli(&["status", "--running", "--json"]).exits(0).json(), json!([]));
}

in_each_mode!(a_tool_that_succeeds_after_its_timeout_gets_a_second_audit_line);
fn a_tool_that_succeeds_after_its_timeout_gets_a_second_audit_line(s: &Scratch) {
    let host = s.plugin("fixture_kit").table("kit", "", "timeout = 0.2").builder().audit("audit").build().unwrap();
    assert!(host.call_blocking("stubborn", json!({"ms": 600})).is_error);
    eventually("the tool has ended", || s.read("audit").lines().count() == 2);
    let lines: Vec<Value> = s.read("audit").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!([&lines[0]["outcome"], &lines[1]["outcome"]], ["timeout", "ok"]);
    assert_eq!([&lines[0]["late"], &lines[1]["late"]], [&Value::Null, &json!(true)]);
}

#[test]
fn an_author_learns_where_a_worker_crashed_or_panicked_and_which_process_to_debug() {
    for mode in [Isolation::Process, Isolation::Sandbox] {
        let s = Scratch::new(mode);
        s.toolkit("unruly", "", "").toolkit("kit", "", "");
        let crashed = s.cli(&["call", "crash", "how=segfault"]).exits(1);
        let said = crashed.out + &crashed.err;
        let offset = said.split("unruly.so+").nth(1).unwrap().split([')', '\n']).next().unwrap();
        let library = toolbay_tests::library("fixture_unruly");
        assert_has!(s.sh(&format!("addr2line -Cfie {} {offset}", library.display())), "read_volatile");

        Ran::of(s.command(&["call", "panic"]).env("RUST_BACKTRACE", "1"), "").exits(1);
        assert_has!(s.cli(&["log", "kit"]).exits(0).out, "stack backtrace:", "toolbay_fixture_kit::");

        let mut server = Stdio::open(&s, &[], json!({}));
        server.call("attempt", json!({"what": "reserve"}));
        let hosts = s.cli(&["status", "--running", "--json"]).json();
        let unruly = hosts[0]["toolkits"].as_array().unwrap().iter().find(|it| it["name"] == "unruly").unwrap();
        assert_has!(std::fs::read_to_string(format!("/proc/{}/maps", unruly["workers"][0])).unwrap(), "unruly.so");
    }
}
