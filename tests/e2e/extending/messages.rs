//! Named messages, in both directions.

use std::sync::{Arc, Mutex};

use serde_json::json;
use toolbay::internal::{open_plugin, send_message};
use toolbay::{Host, Isolation};
use toolbay_abi::Answer;
use toolbay_abi::host::{Call, Inbox, Message, OnAnswer, OwnedAnswer};
use toolbay_abi::tables::{OK, UNKNOWN};
use toolbay_tests::Scratch;

use crate::{ok, wait};

fn send(host: &Host, tool: &str, name: &str) -> Option<OwnedAnswer> {
    wait(send_message(host, tool, Message { name: name.as_bytes(), json: b"[1]", bytes: b"\0\xFF" }))
}

in_each_mode!(a_toolkit_answers_a_message_that_the_host_has_no_code_for);
fn a_toolkit_answers_a_message_that_the_host_has_no_code_for(s: &Scratch) {
    s.c_plugin("x.so", "x", &["-DECHO"]).table("x", "", "").c_plugin("deaf.so", "deaf", &[]).table("deaf", "", "");
    let host = s.toolkit("kit", "", "").host();
    let echoed = send(&host, "x", "echo").unwrap();
    assert_eq!((echoed.get().status, echoed.get().json, echoed.get().bytes), (OK, &b"[1]"[..], &b"\0\xFF"[..]));
    for tool in ["x", "deaf", "count"] {
        assert_eq!(send(&host, tool, "teleport").unwrap().get().status, UNKNOWN);
    }
    assert_eq!([ok(&host, "x", json!({})), ok(&host, "count", json!({}))], ["x", "1"]);
}

#[test]
fn a_message_that_crashes_a_worker_gets_no_answer_and_the_next_starts_another() {
    let s = Scratch::new(Isolation::Process);
    let host = s.c_plugin("x.so", "x", &["-DECHO"]).table("x", "", "").host();
    assert!(send(&host, "x", "crash").is_none());
    assert_eq!(send(&host, "x", "echo").unwrap().get().status, OK);
}

/// A service that answers when the test says so.
#[derive(Default)]
struct Slow(Mutex<Vec<OnAnswer>>);

impl Inbox for Slow {
    fn receive(&self, _: Message<'_>, on_answer: Option<OnAnswer>) {
        self.0.lock().unwrap().extend(on_answer);
    }
}

#[test]
fn a_service_can_answer_after_its_call_but_never_after_destroy() {
    let s = Scratch::default();
    s.c_plugin("x.so", "x", &[&format!("-DNOTE_ANSWERS=\"{}\"", s.root.join("answers").display())]);
    let service = Arc::new(Slow::default());
    let toolkit = open_plugin(&s.plugin_path("x.so"), "x").unwrap().create(b"{}", Arc::clone(&service) as _).unwrap();
    for handle in 1..=3 {
        toolkit.execute(Call { handle, tool: b"x", arguments: b"{}", context: b"{}" }, |_| ()).unwrap();
    }
    let next = || service.0.lock().unwrap().pop().unwrap();

    next()(Answer::ok(b"{}"));
    assert_eq!(s.read("answers"), "0");
    drop(next());
    assert_eq!(s.read("answers"), "01");
    drop(toolkit);
    assert_eq!(s.read("answers"), "011");
    next()(Answer::ok(b"{}"));
    assert_eq!(s.read("answers"), "011");
}
