//! Crashes, hangs and restarts, in both kinds of worker.

use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;
use toolbay::{Call, Failure, Isolation, State};
use toolbay_tests::{PATIENCE, Scratch, Stdio, assert_has, eventually, processes_with};

use crate::{cause, err, ok, status};

fn in_both_modes(table: &str, test: impl Fn(&Scratch)) {
    for mode in [Isolation::Process, Isolation::Sandbox] {
        test(Scratch::new(mode).toolkit("unruly", "write = ['out'], run = true", table).write("out/log", ""));
    }
}

fn works(host: &toolbay::Host) {
    assert_eq!(ok(host, "attempt", json!({"what": "reserve"})), "done");
}

#[test]
fn a_crash_fails_only_the_calls_in_flight_there_and_repeats_none() {
    in_both_modes("max_memory = '64MiB'", |s| {
        let host = s.toolkit("kit", "", "").host();
        let causes = [
            ("segfault", "SIGSEGV"),
            ("abort", "SIGABRT"),
            ("overflow", "stack overflow"),
            ("exit", "code 7"),
            ("memory", "`max_memory` of 64"),
            ("garbage", "no valid message"),
        ];
        for (round, (how, told)) in causes.into_iter().enumerate() {
            let (sender, started) = mpsc::channel();
            std::thread::scope(|scope| {
                let bystander = scope.spawn(|| {
                    host.run_blocking(
                        Call::new("crash", json!({"how": "hang"})).on_event(move |_| sender.send(()).unwrap()),
                    )
                });
                started.recv_timeout(PATIENCE).unwrap();
                for result in
                    [host.call_blocking("crash", json!({"how": how, "log": "out/log"})), bystander.join().unwrap()]
                {
                    assert_has!(result.to_text(), told, "not repeated");
                    assert_eq!(result.failure(), Some(Failure::Crashed));
                }
            });
            works(&host);
            assert_eq!((s.read("out/log").len(), ok(&host, "count", json!({}))), (round + 1, (round + 1).to_string()));
        }
    });
}

#[test]
fn a_timeout_stops_work_that_ignores_it() {
    in_both_modes("max_concurrent = 1", |s| {
        let (host, marker) = (s.host(), format!("600.1{}", std::process::id()));
        ok(&host, "attempt", json!({"what": "daemon", "a": marker}));
        eventually("its child runs", || !processes_with(&marker).is_empty());
        let result = host.run_blocking(Call::new("crash", json!({"how": "hang"})).timeout(Duration::from_millis(100)));
        assert_has!(result.to_text(), "timed out", "was stopped");
        works(&host);
        assert!(processes_with(&marker).is_empty());
    });
}

#[test]
fn a_crash_loop_is_parked_and_shown_until_the_plugin_changes() {
    in_both_modes("", |s| {
        let host = s.host();
        (0..5).for_each(|_| assert_has!(err(&host, "crash", json!({"how": "abort"})), "SIGABRT"));
        assert_has!(err(&host, "crash", json!({"how": "abort", "log": "out/log"})), "did not run", "parked");
        eventually("the catalog says so", || status(&host, "unruly").state == State::Parked);
        assert_has!(s.cli(&["status"]).exits(1).out, "parked", "5 times in a row", "SIGABRT");

        s.write(s.plugin_path("libunruly.so"), std::fs::read(toolbay_tests::library("unruly")).unwrap());
        host.reload().unwrap();
        works(&host);
        assert_eq!((s.read("out/log").as_str(), s.cli(&["status"]).code), ("", 0));
    });
}

#[test]
fn nothing_outlives_a_host_that_is_killed() {
    in_both_modes("", |s| {
        let (mut session, marker) = (Stdio::open(s, &[], json!({})), format!("600.2{}", std::process::id()));
        assert_eq!(session.call("attempt", json!({"what": "daemon", "a": marker})), "done");
        session.begin("tools/call", json!({"name": "crash", "arguments": {"how": "hang"}}));
        let alive =
            || [marker.as_str(), s.outside("home").to_str().unwrap()].map(|marker| !processes_with(marker).is_empty());
        eventually("the worker and its daemon run", || alive() == [true, true]);
        session.process.signal(rustix::process::Signal::KILL);
        eventually("both are gone", || alive() == [false, false]);
    });
}

#[test]
fn large_calls_cross_both_ways_at_once() {
    let s = Scratch::new(Isolation::Sandbox);
    let host = s.toolkit("kit", "", "max_output = '16MiB'").host();
    std::thread::scope(|scope| {
        for text in ["a", "b", "c", "d"].map(|letter| letter.repeat(1 << 20)) {
            let host = &host;
            scope.spawn(move || assert!(ok(host, "repeat", json!({"text": text, "times": 2})) == text.repeat(2)));
        }
    });
}

#[test]
fn a_plugin_that_crashes_on_load_is_reported_and_each_build_is_tried_once() {
    let s = Scratch::default();
    let count = format!(r#"-DAT_LOAD=fputc(120, fopen("{}", "a")); fflush(NULL)"#, s.root.join("loads").display());
    let mut session = Stdio::open(s.c_plugin("good.so", "good", &[&count]), &[], json!({}));
    s.c_plugin("a.so", "a", &["-DAT_LOAD=abort()"]).c_plugin("b.so", "b", &["-DAT_CREATE=exit(3)"]);
    eventually("both are reported", || {
        ["SIGABRT while loading", "code 3 while loading"].iter().all(|cause| session.log().contains(cause))
    });
    assert_eq!(session.call("good", json!({})), "good");
    let loads = s.read("loads").len();
    s.cli(&["status"]).exits(1);
    assert_eq!(s.read("loads").len(), loads + 1);
}

#[test]
fn a_worker_that_hangs_on_load_is_given_up() {
    let s = Scratch::new(Isolation::Process);
    assert_has!(
        cause(&s.c_plugin("x.so", "x", &["-DAT_CREATE=pause()"]).table("x", "", "timeout = 1").host(), "x"),
        "did not load within 5s"
    );
    eventually("it is gone", || processes_with(s.outside("home").to_str().unwrap()).is_empty());
}

#[test]
fn workers_keep_apart_libraries_of_one_name_and_a_manifest_can_ask_for_one() {
    let s = Scratch::new(Isolation::Process);
    for name in ["a", "b"] {
        crate::hosting::loading::folder_with_library(s.table(name, "", ""), name, "libapart.so", name);
    }
    let host = s.c_plugin("c.so", "c", &[r#"-DFLAGS=",\"worker\":true""#]).host();
    assert_eq!(["a", "b", "c"].map(|tool| ok(&host, tool, json!({}))), ["a", "b", "c"]);
    assert_eq!(status(&host, "c").isolation, Isolation::Process);
}

#[test]
fn a_mode_that_cannot_be_had_is_refused_not_weakened() {
    let s = Scratch::new(Isolation::Process);
    s.table("math", "", "");
    assert_has!(
        cause(&s.builder().toolkit(toolbay_linked_math::plugin()).build().unwrap(), "math"),
        "compiled into the app"
    );
    let without_worker = toolbay::Host::builder().root(&s.plugin("math").root).cache_dir(s.outside("cache"));
    assert_has!(cause(&without_worker.build().unwrap(), "math"), "run_worker_if_asked");
    assert_has!(cause(&s.builder().worker_program("/bin/true").build().unwrap(), "math"), "ended without a word");
    let app = s.builder().worker_program(toolbay_tests::binary("examples/embed")).build().unwrap();
    assert_eq!(ok(&app, "add", json!({"a": 1, "b": 2})), "3");
}

#[test]
fn a_secret_of_several_lines_is_hidden_in_a_workers_output() {
    let s = Scratch::new(Isolation::Process);
    s.write(".toolbay/.env", r#"KEY="first-line\nsecond-line""#).toolkit(
        "kit",
        "",
        "config = { note = '${KEY}', panic_in = 'create' }",
    );
    let ran = s.cli(&["status"]).exits(1);
    assert!(ran.err.contains("no start with ${KEY}") && !format!("{ran:?}").contains("-line"), "{ran:?}");
}

#[test]
fn a_worker_that_is_retired_during_a_call_destroys_its_toolkit_after_that_call() {
    let s = &Scratch::new(Isolation::Sandbox);
    let table = format!("config.farewell = '{}'", s.root.join("out/farewell").display());
    let host = s
        .write("out/.keep", "")
        .write("granted", "1")
        .toolkit("kit", "write = ['out'], read = ['granted']", &table)
        .host();
    let (started, has_started) = std::sync::mpsc::channel();
    let stop = toolbay::CancellationToken::new();
    std::thread::scope(|scope| {
        let call = Call::new("hang", json!({})).cancel_on(stop.clone()).on_event(move |_| _ = started.send(()));
        scope.spawn(|| host.run_blocking(call));
        has_started.recv().unwrap();
        // Its sandbox was made for the file that this replaces.
        s.write("granted", "2");
        ok(&host, "count", json!({}));
        stop.cancel();
    });
    eventually("the old worker saves", || s.read("out/farewell") == "saved\n");
}
