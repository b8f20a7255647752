//! What a deadline covers, what a timeout says, and what it costs the calls beside it.

use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;
use toolbay::{Call, CallResult, Decision, Failure, Host, Isolation};
use toolbay_tests::{PATIENCE, Reply, Scratch, Web, assert_has, eventually, processes_with};

use crate::{ok, wait};

const BRIEF: Duration = Duration::from_millis(200);

/// Runs `meanwhile` once `call` has reached its tool, and then waits for the call.
fn while_running(host: &Host, call: Call, meanwhile: impl FnOnce()) -> CallResult {
    let (sender, started) = mpsc::channel();
    std::thread::scope(|scope| {
        let running = scope.spawn(|| host.run_blocking(call.on_event(move |_| _ = sender.send(()))));
        started.recv_timeout(PATIENCE).unwrap();
        meanwhile();
        running.join().unwrap()
    })
}

fn waits_for(tool: &str, file: &str) -> Call {
    Call::new(tool, json!({"file": file})).timeout(PATIENCE)
}

in_each_mode!(an_inline_tool_can_wait_for_the_hosts_answer);
fn an_inline_tool_can_wait_for_the_hosts_answer(s: &Scratch) {
    let web = Web::start(|_| Reply::new(200, "pong"));
    let host = s.toolkit("unruly", &format!("net = ['{}']", web.url), "timeout = '30s'").host();
    for _ in 0..3 {
        assert_eq!(ok(&host, "fetch_inline", json!({"url": web.url})), "pong");
    }
}

in_each_mode!(a_call_that_has_ended_is_answered_whatever_the_next_one_does);
fn a_call_that_has_ended_is_answered_whatever_the_next_one_does(s: &Scratch) {
    let mut session =
        toolbay_tests::Stdio::open(s.write("out/there", "").toolkit("unruly", "read = ['out']", ""), &[], json!({}));
    let call = |id: u64, tool: &str, file: &str| {
        let params = json!({"name": tool, "arguments": {"file": file}});
        json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
    };
    // In the server's own process, an inline tool that waits would stop the server's one thread.
    let next = if s.mode == toolbay::Isolation::None { "wait_for" } else { "wait_inline" };
    session.send(format!("{}\n{}", call(101, "wait_inline", "out/there"), call(102, next, "out/go")));
    assert_eq!(session.answer_to(101)["result"]["isError"], false);
    s.write("out/go", "");
    assert_eq!(session.answer_to(102)["result"]["isError"], false);
}

in_each_mode!(an_inline_call_waits_for_a_slot_only_until_its_deadline);
fn an_inline_call_waits_for_a_slot_only_until_its_deadline(s: &Scratch) {
    let host = s.write("out/there", "").toolkit("unruly", "read = ['out']", "max_concurrent = 1").host();
    while_running(&host, waits_for("wait_for", "out/go"), || {
        let refused = host.run_blocking(waits_for("wait_inline", "out/there").timeout(BRIEF));
        s.write("out/go", "");
        assert_has!(refused.to_text(), "did not run", "busy");
        assert_eq!(refused.failure(), Some(Failure::Timeout));
    });
    ok(&host, "wait_inline", json!({"file": "out/there"}));
}

#[test]
fn a_timeout_does_not_say_that_an_async_tool_was_stopped_while_it_runs() {
    let s = Scratch::default();
    let host = s.toolkit("unruly", "", "").host();
    let timeout = waits_for("wait_without_yielding", "go").timeout(Duration::from_secs(2));
    let result = while_running(&host, timeout, || {});
    s.write("go", "");
    assert_has!(result.to_text(), "timed out", "may still be running");
}

#[test]
fn a_stuck_call_costs_a_worker_none_of_its_other_calls() {
    for mode in [Isolation::Process, Isolation::Sandbox] {
        let s = Scratch::new(mode);
        let host = s.write("out/there", "").toolkit("unruly", "read = ['out']", "").host();
        let worker = || ok(&host, "wait_for", json!({"file": "out/there"}));
        let processes = || processes_with(s.outside("home").to_str().unwrap());
        let first_worker = worker();
        let first_processes = processes();

        let healthy = while_running(&host, waits_for("wait_for", "out/go"), || {
            let stuck = host.run_blocking(waits_for("wait_for", "out/never").timeout(BRIEF));
            assert_has!(stuck.to_text(), "timed out", "may still be running");
            eventually("new calls go to a fresh worker", || worker() != first_worker);
            s.write("out/go", "");
        });
        assert_eq!(healthy.to_text(), first_worker);
        eventually("the first worker is gone", || !processes().iter().any(|pid| first_processes.contains(pid)));
        assert_ne!(worker(), first_worker);
    }
}

#[test]
fn a_stuck_call_ends_an_exclusive_toolkits_worker_before_the_next_starts() {
    let s = Scratch::new(Isolation::Process);
    let path = |name: &str| s.root.join(name).display().to_string();
    let hang = format!(
        r#"-DIN_CALL=if (access("{}", F_OK)) {{ close(creat("{}", 0600)); pause(); }}"#,
        path("go"),
        path("called")
    );
    let lock = format!("-DLOCK=\"{}\"", path("lock"));
    let host = s.c_plugin("x.so", "x", &[r#"-DFLAGS=",\"exclusive\":true""#, &lock, &hang]).table("x", "", "").host();
    std::thread::scope(|scope| {
        let other = scope.spawn(|| host.run_blocking(Call::new("x", "").timeout(PATIENCE)));
        eventually("the other call runs", || s.root.join("called").exists());
        assert_has!(host.run_blocking(Call::new("x", "").timeout(BRIEF)).to_text(), "timed out", "was stopped");
        assert_eq!(other.join().unwrap().failure(), Some(Failure::Crashed));
    });
    s.write("go", "");
    assert_eq!(ok(&host, "x", json!({})), "x");
}

#[test]
fn the_deadline_pauses_while_a_person_is_asked() {
    let s = Scratch::default();
    let host = s.toolkit("kit", "", "confirm = ['build']\ntimeout = '3s'").host();
    let slow_person = |_| async {
        std::thread::sleep(Duration::from_millis(3100));
        Decision::Allow
    };
    assert_eq!(wait(host.run(Call::new("build", json!({"ms": 20})).on_confirm(slow_person))).to_text(), "one");
}
