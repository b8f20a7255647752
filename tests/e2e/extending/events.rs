//! Events, and tools that change while their toolkit runs.

use std::sync::{Arc, RwLock};

use serde_json::{Value, json};
use toolbay::limits::WAITING_EVENTS;
use toolbay::{Call, Isolation, State};
use toolbay_tests::{Scratch, assert_has, eventually};

use crate::extending::app::{ALL, Notes, extension, extension_table, noting};
use crate::{err, ok, status};

in_each_mode!(events_arrive_in_order_and_only_those_that_are_granted);
fn events_arrive_in_order_and_only_those_that_are_granted(s: &Scratch) {
    let (builder, notes) = noting(extension(s, r#"services = ["note"], events = ["order.p*"]"#, ""));
    let host = builder.build().unwrap();
    for number in 0..200 {
        host.emit("order.paid", number);
        host.emit("order.shipped", number);
        host.emit("unasked", number);
        host.emit("order.paid", "fail");
    }
    for number in 0..200 {
        assert_eq!(notes.next(), json!(["", "order.paid", number]));
    }
    assert_eq!(host.lost_events("extension"), 0);
}

in_each_mode!(a_hot_swap_loses_no_event);
fn a_hot_swap_loses_no_event(s: &Scratch) {
    let gate = Arc::new(RwLock::new(()));
    let inner = Arc::clone(&gate);
    let (builder, notes) =
        Notes::on(extension(s, ALL, "config.label = \"old\"").builder(), move |_| drop(inner.read()));
    let host = builder.build().unwrap();
    host.emit("order.paid", 0);
    assert_eq!(notes.next(), json!(["old", "order.paid", 0]));

    let closed = gate.write();
    (1..50).for_each(|number| host.emit("order.paid", number));
    extension_table(s, ALL, "config.label = \"new\"");
    host.reload().unwrap();
    (50..100).for_each(|number| host.emit("order.paid", number));
    drop(closed);
    assert_eq!(notes.next()[2], 1);
    for number in 2..100 {
        assert_eq!(notes.next(), json!(["new", "order.paid", number]));
    }
}

in_each_mode!(the_host_tells_of_calls_and_catalogs_but_not_of_arguments);
fn the_host_tells_of_calls_and_catalogs_but_not_of_arguments(s: &Scratch) {
    let (builder, notes) = noting(extension(s, r#"services = ["note"], events = ["toolbay.*"]"#, ""));
    let host = builder.build().unwrap();
    assert_eq!(notes.next()[1], "toolbay.catalog_changed");

    s.toolkit("math", "", "include = [\"add\"]");
    host.reload().unwrap();
    let changed = std::iter::repeat_with(|| notes.next()).find(|note| note[2]["added"] != json!([])).unwrap();
    assert_eq!(changed[2], json!({"added": ["add"], "removed": []}));

    host.run_blocking(Call::new("add", json!({"a": 123456, "b": 1})).user("u17"));
    let mut finished = notes.next();
    assert!(finished[2]["ms"].take().is_number());
    let data = json!({"tool": "add", "toolkit": "math", "id": null, "user": "u17", "outcome": "ok", "cached": false, "ms": null});
    assert_eq!(finished, json!(["", "toolbay.call_finished", data]));
}

in_each_mode!(a_tool_that_is_added_later_takes_no_name_from_another_toolkit);
fn a_tool_that_is_added_later_takes_no_name_from_another_toolkit(s: &Scratch) {
    extension(s, ALL, "").c_plugin("z.so", "z", &["-DTOOL=\"grown\""]);
    let host = s.host();
    ok(&host, "grow", json!({"on": true}));
    let is_left_out = |line: &String| line.contains("`grown` is left out");
    eventually("the clash is reported", || status(&host, "extension").diagnostics.iter().any(is_left_out));
    assert_eq!(ok(&host, "grown", json!({})), "z");
}

in_each_mode!(events_wait_while_a_toolkit_is_down);
fn events_wait_while_a_toolkit_is_down(s: &Scratch) {
    let (builder, notes) = noting(extension(s, ALL, ""));
    let host = builder.build().unwrap();
    host.emit("order.paid", "x".repeat(17 << 20));
    extension_table(s, r#"events = ["order.*"]"#, "config.lable = 1");
    host.reload().unwrap();
    assert_eq!(status(&host, "extension").state, State::Failed);
    host.emit("order.paid", "meanwhile");
    extension_table(s, ALL, "");
    host.reload().unwrap();
    assert_eq!(notes.next()[2], "meanwhile");
    host.disable("extension").unwrap();
    assert_eq!(host.lost_events("extension"), 1);
}

in_each_mode!(a_toolkit_adds_and_takes_away_a_tool_and_its_settings_still_hold);
fn a_toolkit_adds_and_takes_away_a_tool_and_its_settings_still_hold(s: &Scratch) {
    let host = extension(s, ALL, "confirm = [\"grown\"]").host();
    assert_has!(status(&host, "extension").diagnostics.join("\n"), "`confirm` names `grown`");
    let mut changes = host.subscribe();
    ok(&host, "grow", json!({"on": true}));
    assert!(changes.next_blocking().unwrap().tool("grown").is_some());
    assert_has!(err(&host, "grown", json!({})), "confirmation");
    assert_eq!(host.run_blocking(Call::new("grown", "{}").confirmed()).to_text(), "new");

    ok(&host, "grow", json!({"on": false}));
    assert!(changes.next_blocking().unwrap().tool("grown").is_none());
}

#[test]
fn a_full_queue_counts_what_it_loses_and_never_holds_up_the_app() {
    let s = Scratch::default();
    let gate = Arc::new(RwLock::new(()));
    let inner = Arc::clone(&gate);
    let (sender, entered) = std::sync::mpsc::channel();
    let (builder, notes) = Notes::on(extension(&s, ALL, "").builder(), move |_| drop((sender.send(()), inner.read())));
    let host = builder.build().unwrap();

    let closed = gate.write();
    host.emit("order.paid", "first");
    entered.recv().unwrap();
    host.emit("order.paid", "x".repeat(17 << 20));
    (0..WAITING_EVENTS + 25).for_each(|number| host.emit("order.paid", number));
    assert_eq!(host.lost_events("extension"), 26);
    drop(closed);
    let heard: Vec<Value> = (0..=WAITING_EVENTS).map(|_| notes.next()[2].take()).collect();
    assert_eq!((&heard[0], &heard[WAITING_EVENTS]), (&json!("first"), &json!(WAITING_EVENTS - 1)));
}

#[test]
fn a_crash_loses_one_event_and_the_tools_that_its_worker_had_added() {
    let s = Scratch::new(Isolation::Process);
    let (builder, notes) = noting(extension(&s, ALL, ""));
    let host = builder.build().unwrap();
    ok(&host, "grow", json!({"on": true}));
    eventually("it has grown", || host.catalog().tool("grown").is_some());

    host.emit("order.paid", "crash");
    host.emit("order.paid", "after");
    assert_eq!(notes.next()[2], "after");
    assert_eq!(host.lost_events("extension"), 1);
    eventually("the new worker's tools are listed", || host.catalog().tool("grown").is_none());
}

#[test]
fn a_command_hands_over_its_last_event_and_logs_a_listener_that_fails() {
    let s = Scratch::default();
    let ran = extension(&s, r#"events = ["toolbay.call_finished"]"#, "").cli(&["call", "runs"]).exits(0);
    assert_has!(ran.err, "its listener for `toolbay.call_finished` failed", "may not use `note`");
}

#[test]
fn a_listener_that_passes_its_timeout_is_still_the_only_one() {
    let s = Scratch::default();
    let gate = Arc::new(RwLock::new(()));
    let inner = Arc::clone(&gate);
    let builder = extension(&s, ALL, "timeout = \"200ms\"").builder();
    let (builder, notes) = Notes::on(builder, move |note| drop((note[2] == 0).then(|| inner.read())));
    let host = builder.build().unwrap();
    let closed = gate.write();
    (0..3).for_each(|number| host.emit("order.paid", number));
    eventually("it has timed out", || host.lost_events("extension") == 1);
    // A message that is sent later reaches the toolkit, so the next event would have, too.
    assert_eq!(host.run_blocking(toolbay::Call::new("runs", "{}").timeout(toolbay_tests::PATIENCE)).to_text(), "0");
    assert_eq!(host.lost_events("extension"), 1);
    drop(closed);
    assert_eq!([0, 1, 2].map(|_| notes.next()[2].take()), [0, 1, 2]);
}

#[test]
fn definitions_that_are_read_again_unchanged_are_no_change_of_the_catalog() {
    let s = Scratch::default();
    let (builder, notes) = noting(extension(&s, r#"services = ["note"], events = ["toolbay.cat*", "order.*"]"#, ""));
    let host = builder.build().unwrap();
    assert_eq!(notes.next()[1], "toolbay.catalog_changed");
    let mut changes = host.subscribe();
    ok(&host, "grow", json!({"on": false}));
    changes.next_blocking().unwrap();
    host.emit("order.paid", 1);
    assert_eq!(notes.next()[1], "order.paid");
}
