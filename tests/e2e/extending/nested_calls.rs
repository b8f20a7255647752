//! Tools that call tools.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use toolbay::{Answer, Call, CallResult, CancellationToken, Decision, Failure, Hook, Invocation, Next};
use toolbay_tests::{Scratch, assert_has};

use crate::extending::app::{ALL, extension, extension_table, noting};
use crate::{err, ok, wait};

fn relay(name: &str, arguments: Value) -> Call {
    Call::new("relay", json!({"name": name, "arguments": arguments}))
}

#[derive(Clone, Default)]
struct Names(Arc<Mutex<Vec<String>>>);

impl Hook for Names {
    async fn call(&self, call: Invocation, next: Next<'_>) -> CallResult {
        self.0.lock().unwrap().push(call.tool().name().to_owned());
        next.run(call).await
    }
}

in_each_mode!(a_nested_call_takes_the_whole_path_as_the_same_user_within_the_time_left);
fn a_nested_call_takes_the_whole_path_as_the_same_user_within_the_time_left(s: &Scratch) {
    let hooked = Names::default();
    let host =
        extension(s, ALL, "").toolkit("math", "", "").builder().hook(hooked.clone()).audit("audit").build().unwrap();
    assert_eq!(wait(host.run(relay("add", json!({"a": "2", "b": 40})).user("u17"))).to_text(), "42");
    assert_eq!(*hooked.0.lock().unwrap(), ["relay", "add"]);
    assert_eq!(s.read("audit").matches(r#""user":"u17""#).count(), 2);
    assert_has!(host.run_blocking(relay("add", json!({"a": 1}))).to_text(), "`b`");

    let call = relay("whoami", json!({})).user("u17").value("plan", "gold").timeout(Duration::from_secs(20));
    let seen = host.run_blocking(call).into_result().structured_content.unwrap();
    assert_eq!((&seen["user"], &seen["plan"]), (&json!("u17"), &json!("gold")));
    assert!(seen["seconds"].as_f64().unwrap() < 20.0, "{seen}");
}

in_each_mode!(a_toolkit_calls_itself_past_its_own_limit_until_a_cycle_is_cut);
fn a_toolkit_calls_itself_past_its_own_limit_until_a_cycle_is_cut(s: &Scratch) {
    let host = extension(s, ALL, "max_concurrent = 1").host();
    assert_eq!(ok(&host, "descend", json!({"depth": 8})), "bottom");
    assert_has!(err(&host, "descend", json!({"depth": 9})), "at most 8 deep", "descend > descend");
}

in_each_mode!(cancelling_the_outer_call_cancels_the_inner);
fn cancelling_the_outer_call_cancels_the_inner(s: &Scratch) {
    let (builder, notes) = noting(extension(s, ALL, ""));
    let host = builder.build().unwrap();
    let cancel = CancellationToken::new();
    let call = relay("relay", json!({"name": "linger"})).cancel_on(cancel.clone());
    std::thread::scope(|scope| {
        let running = scope.spawn(|| host.run_blocking(call));
        assert_eq!(notes.next(), "started");
        cancel.cancel();
        assert_eq!(running.join().unwrap().failure(), Some(Failure::Cancelled));
    });
    assert_eq!(notes.next(), "stopped");
}

in_each_mode!(confirmation_cannot_be_skipped_through_another_tool);
fn confirmation_cannot_be_skipped_through_another_tool(s: &Scratch) {
    let host = extension(s, ALL, "").host();
    let wipe = || relay("wipe", json!({}));
    assert_has!(host.run_blocking(wipe().confirmed()).to_text(), "`wipe` did not run", "no_confirm");
    let blindly = wipe().on_ask(|_| async { Answer::Accept(json!({})) });
    assert!(host.run_blocking(blindly).is_error);
    let denied =
        wipe().on_confirm(|asked| async move { Decision::Deny(format!("Not for {}.", asked.caller.unwrap().name())) });
    assert_has!(host.run_blocking(denied).to_text(), "Not for relay.");
    assert_eq!(ok(&host, "runs", json!({})), "0");

    let agreed = wipe().on_ask(|_| async { Answer::Accept(json!({"confirm": true})) });
    assert_eq!(host.run_blocking(agreed).to_text(), "wiped");
    extension_table(s, ALL, "no_confirm = [\"wipe\"]");
    host.reload().unwrap();
    assert_eq!(host.run_blocking(wipe()).to_text(), "wiped");
}

#[test]
fn a_tool_reaches_only_what_is_granted_and_nothing_external() {
    let s = Scratch::default();
    let host = extension(&s, r#"tools = ["who*", "runs", "sign"]"#, "external = [\"runs\"]").host();
    let text = |call| host.run_blocking(call).to_text();
    assert_has!(text(relay("wipe", json!({}))), r#"tools = ["wipe"]"#);
    assert_eq!(text(relay("whoam", json!({}))), "There is no tool `whoam`.");
    assert_has!(text(relay("runs", json!({}))), "no tool can call it");

    let forged = || relay("sign", json!({}));
    assert_has!(text(forged()), "needs values from the user", "nobody to ask");
    assert_eq!(text(forged().on_ask(|_| async { Answer::Accept(json!({"initials": "AB"})) })), "AB");
}

#[test]
fn what_a_calls_own_approver_leaves_open_goes_to_the_hosts() {
    let s = Scratch::default();
    let host =
        extension(&s, ALL, "").builder().on_confirm(|_| async { Decision::Deny("Policy.".into()) }).build().unwrap();
    let call = relay("wipe", json!({})).on_confirm(|_| async { Decision::Later });
    assert_has!(
        host.run_blocking(call.on_ask(|_| async { Answer::Accept(json!({"confirm": true})) })).to_text(),
        "Policy."
    );
}

#[test]
fn an_exclusive_toolkit_that_calls_itself_does_not_hold_up_its_own_restart() {
    let s = Scratch::default();
    let began = s.outside("began");
    let exclusive = r#"-DFLAGS=",\"exclusive\":true,\"permissions\":{\"tools\":[\"x_ask\"]}""#;
    let host = s.c_plugin("x.so", "x", &[exclusive, &format!("-DCALLS_ITSELF={began:?}")]).host();
    std::thread::scope(|scope| {
        let running = scope.spawn(|| host.run_blocking(Call::new("x", "{}").timeout(Duration::from_secs(20))));
        toolbay_tests::eventually("the call runs", || began.exists());
        s.settings("[toolkits.x]\nconfig.changed = true");
        host.reload().unwrap();
        assert_eq!(running.join().unwrap().to_text(), "x");
    });
}
