use std::sync::mpsc;
use std::time::Duration;

use proptest::prelude::*;
use serde_json::{Value, json};
use toolbay::{Call, CancellationToken, Content, Event, Failure, Isolation};
use toolbay_tests::{PATIENCE, Scratch, assert_has, eventually, properties};

use crate::{err, ok, wait};

in_each_mode!(each_kind_of_call_prefers_its_twin_and_falls_back);
fn each_kind_of_call_prefers_its_twin_and_falls_back(s: &Scratch) {
    let host = s.toolkit("kit", "", "").host();
    assert_eq!([ok(&host, "twin", json!({})), wait(host.call("twin", "")).to_text()], ["sync", "async"]);
    assert_eq!([ok(&host, "spawn", json!({"ms": 5})), wait(host.call("build", "")).to_text()], ["slept", "one"]);
    // More calls than a task's budget, from a runtime that they block.
    wait(async { (1..=300).for_each(|count| assert_eq!(ok(&host, "count", json!({})), count.to_string())) });
}

in_each_mode!(a_panic_is_an_error_and_the_next_call_works);
fn a_panic_is_an_error_and_the_next_call_works(s: &Scratch) {
    let host = s.toolkit("kit", "", "").host();
    assert_has!(err(&host, "panic", json!({})), "panicked: in a tool");
    assert_has!(wait(host.call("panic", "")).to_text(), "panicked: in a tool");
    assert_has!(err(&host, "spawn", json!({"ms": 0, "panic": true})), "panicked", "in a task");
    assert_eq!(ok(&host, "spawn", json!({"ms": 0})), "slept");
}

in_each_mode!(a_tool_sees_its_context_and_the_model_does_not);
fn a_tool_sees_its_context_and_the_model_does_not(s: &Scratch) {
    let host = s.toolkit("kit", "", "timeout = '9s'\nconfig.note = 'mine'").host();
    let call = Call::new("context", "").id("c1").user("u").conversation("v").value("tenant", 7);
    assert_eq!(host.run_blocking(call).structured_content, Some(json!(["c1", "u", "v", 7, 9, "mine"])));
    assert_ne!(ok(&host, "context", json!({})), ok(&host, "context", json!({})));
    assert_eq!(host.catalog().tool("context").unwrap().definition().input_schema["properties"], json!({}));
}

in_each_mode!(every_kind_of_result_arrives);
fn every_kind_of_result_arrives(s: &Scratch) {
    let host = s.toolkit("kit", "", "").host();
    let media = host.call_blocking("media", "");
    assert_eq!(media.content[1..3], [Content::image(b"png", "image/png"), Content::audio(b"wav", "audio/wav")]);
    assert_eq!((&media.artifacts["rows"], media.to_mcp().get("artifacts")), (&json!(["for the app"]), None));
    assert_eq!(host.call_blocking("repeat", json!({"text": "", "times": 1})).content, [Content::text("")]);
    let schema = host.catalog().tool("tree").unwrap().definition().output_schema.clone().unwrap();
    assert!(jsonschema::is_valid(
        &schema,
        host.call_blocking("tree", json!({"label": "a"})).structured_content.as_ref().unwrap()
    ));
    assert!(!jsonschema::is_valid(&schema, &json!({})));
}

in_each_mode!(a_timeout_a_token_and_a_dropped_future_each_reach_the_plugin);
fn a_timeout_a_token_and_a_dropped_future_each_reach_the_plugin(s: &Scratch) {
    let host = s.toolkit("kit", "", "").host();
    let ended = |count: &str| eventually("the tool ends", || ok(&host, "cancelled", json!({})) == count);
    let brief = || Call::new("hang", "").timeout(Duration::from_millis(500));
    let result = host.run_blocking(brief());
    assert_eq!(result.failure(), Some(Failure::Timeout));
    assert_eq!(result.to_text().contains("may still be running"), s.mode == Isolation::None);
    ended("1");
    assert_eq!(wait(host.run(brief())).failure(), Some(Failure::Timeout));
    ended("2");

    let cancelling = |token: CancellationToken| Call::new("hang", "").on_event(move |_| token.cancel());
    let token = CancellationToken::new();
    assert_eq!(host.run_blocking(cancelling(token.clone()).cancel_on(token)).failure(), Some(Failure::Cancelled));
    ended("3");
    let token = CancellationToken::new();
    assert!(wait(token.run_until_cancelled(host.run(cancelling(token.clone())))).is_none());
    ended("4");
}

in_each_mode!(progress_logs_and_errors_reach_the_caller_without_secrets);
fn progress_logs_and_errors_reach_the_caller_without_secrets(s: &Scratch) {
    s.write(".toolbay/.env", "KEY=hunter2-\"x\"").toolkit("kit", "", "config.note = '${KEY}'");
    let (sender, events) = mpsc::channel();
    let result = s.host().run_blocking(Call::new("leak", "").on_event(move |event| sender.send(event).unwrap()));
    assert_eq!(result.to_text(), "failed with ${KEY}");
    assert!(matches!(events.recv().unwrap(), Event::Log { message, .. } if message == "the note is ${KEY} answer=42"));
    assert!(
        matches!(events.recv().unwrap(), Event::Progress { done: 1.0, message: Some(text), .. } if text == "${KEY}")
    );

    let ran = s.cli(&["-v", "--log-format", "json", "call", "leak", "--json"]).exits(1);
    assert!(!format!("{ran:?}").contains("hunter2"));
    let logs: Vec<Value> = ran.err.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let logged = |text: &str| logs.iter().find(|log| log["message"].as_str().unwrap().starts_with(text)).unwrap();
    assert_eq!([&logged("the note")["toolkit"], &logged("the note")["span"]["tool"]], ["kit", "leak"]);
    assert_eq!(logged("call ended")["outcome"], "tool_error");
}

in_each_mode!(a_toolkit_runs_no_more_calls_than_its_limit);
fn a_toolkit_runs_no_more_calls_than_its_limit(s: &Scratch) {
    let host = s.toolkit("kit", "", "max_concurrent = 2").host();
    let most = std::thread::scope(|scope| {
        let calls: Vec<_> = (0..6).map(|_| scope.spawn(|| ok(&host, "stubborn", json!({"ms": 200})))).collect();
        calls.into_iter().map(|call| call.join().unwrap()).max()
    });
    assert_eq!(most.unwrap(), "2");
}

in_each_mode!(a_flood_keeps_its_head_and_tail);
fn a_flood_keeps_its_head_and_tail(s: &Scratch) {
    let host = s.toolkit("kit", "", "").host();
    let text = ok(&host, "repeat", json!({"text": format!("head{}tail", "x".repeat(7_999_992)), "times": 1}));
    assert!(text.starts_with("head") && text.ends_with("tail") && text.len() < 65_700);
    assert_has!(text, "7934464 of 8000000 bytes were cut");
}

#[test]
fn a_stuck_sync_tool_keeps_its_slot_and_starves_no_other_toolkit() {
    let s = Scratch::default();
    let host =
        s.toolkit("kit", "", "max_concurrent = 1").table("other", "", "plugin = 'kit'\nprefix = 'other_'").host();
    let (sender, started) = mpsc::channel();
    let stuck = Call::new("stubborn", json!({"ms": 600_000})).timeout(Duration::from_millis(300));
    assert_has!(host.run_blocking(stuck.on_event(move |_| sender.send(()).unwrap())).to_text(), "may still be running");
    started.recv_timeout(PATIENCE).unwrap();
    assert_has!(
        host.run_blocking(Call::new("count", "").timeout(Duration::from_millis(50))).to_text(),
        "did not run",
        "busy"
    );
    assert_eq!(ok(&host, "other_count", json!({})), "1");
}

#[test]
fn a_tool_is_told_only_the_time_that_its_wait_has_left() {
    let s = Scratch::default();
    let host = s.toolkit("kit", "", "max_concurrent = 1\ntimeout = '60s'").host();
    let (sender, started) = mpsc::channel();
    let stop = toolbay::CancellationToken::new();
    let hang = Call::new("hang", "").cancel_on(stop.clone()).on_event(move |_| _ = sender.send(()));
    let told = std::thread::scope(|scope| {
        scope.spawn(|| host.run_blocking(hang));
        started.recv_timeout(PATIENCE).unwrap();
        let mut queued = Box::pin(host.call("context", ""));
        assert!(queued.as_mut().poll(&mut std::task::Context::from_waker(std::task::Waker::noop())).is_pending());
        std::thread::sleep(Duration::from_millis(5));
        stop.cancel();
        crate::wait(queued)
    });
    assert!(told.structured_content.as_ref().unwrap()[4].as_u64().unwrap() < 60, "{told:?}");
}

#[test]
fn sync_tools_run_again_after_the_system_has_refused_a_thread() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let s = Scratch::default();
    s.toolkit("kit", "", "").table("brief", "", "plugin = 'kit'\nprefix = 'brief_'\ntimeout = '100ms'");
    let mut session = toolbay_tests::Stdio::open(&s, &[], json!({}));
    // This starts every other thread, and lets them settle.
    assert_eq!(session.call("spawn", json!({"ms": 300})), "slept");
    let (server, usual) = (Some(Pid::from_child(&session.process.0)), getrlimit(Resource::As));
    // Room for small things, but not for a thread's stack.
    let tight = (session.process.memory("VmSize") + (4 << 20)) as u64;
    prlimit(server, Resource::As, Rlimit { current: Some(tight), ..usual }).unwrap();
    assert_has!(session.call("brief_build", json!({})), "timed out");
    prlimit(server, Resource::As, usual).unwrap();
    assert_eq!(session.call("build", json!({})), "one");
}

#[test]
fn an_inline_tool_runs_on_the_callers_thread_unless_overruled() {
    for inline in [true, false] {
        let caller = std::thread::current().id();
        let tool = toolbay_plugin::Tool::builder::<Value>("here", "Tells.")
            .define(|tool| (tool.inline, tool.input_schema) = (true, json!({"type": "object"})));
        let tools = toolbay_plugin::tools![tool.run(move |_, _| std::thread::current().id() == caller).build()];
        let host = toolbay::Host::builder()
            .toolkit(tools.into_builtin("t"))
            .defaults(move |all| all.inline = Some(inline))
            .build()
            .unwrap();
        assert_eq!(ok(&host, "here", json!({})), inline.to_string());
    }
}

#[test]
fn the_cap_keeps_a_true_head_and_tail_of_any_blocks() {
    let check = |(blocks, limit): (Vec<String>, usize)| {
        let (whole, content) = (blocks.concat(), blocks.iter().map(Content::text).collect::<Vec<_>>());
        let tool = toolbay_plugin::Tool::builder::<Value>("t", "Floods.")
            .define(|tool| tool.input_schema = json!({"type": "object"}));
        let tools = toolbay_plugin::tools![tool.run(move |_, _| content.clone()).build()].into_builtin("t");
        let result = toolbay::Host::builder()
            .toolkit(tools)
            .defaults(move |all| all.max_output = Some(limit))
            .build()
            .unwrap()
            .call_blocking("t", "");
        let text: String = result.content.iter().map(Content::to_text).collect();
        prop_assert_eq!(result.is_cut(), whole.len() > limit);
        match text.split_once("\n[… ").zip(text.split_once(" …]\n")) {
            Some(((head, note), (_, tail))) => {
                let kept = head.len() + tail.len();
                prop_assert!(whole.starts_with(head) && whole.ends_with(tail) && kept <= limit && kept + 6 >= limit);
                let said = format!("{} of {} ", whole.len() - kept, whole.len());
                prop_assert!(note.starts_with(&said));
            }
            None => prop_assert_eq!(text, whole),
        }
        Ok(())
    };
    properties(200).run(&(prop::collection::vec("[abé🦀]{0,12}", 0..4), 1..40usize), check).unwrap();
}

#[test]
fn a_cut_structured_result_stays_whole_for_the_app_alone() {
    let s = Scratch::default();
    let result = s.toolkit("kit", "", "max_output = 50").host().call_blocking("tree", json!({"label": "x".repeat(99)}));
    assert!(!result.is_error && result.structured_content.is_some());
    assert_eq!((&result.to_mcp()["isError"], result.to_mcp().get("structuredContent")), (&json!(true), None));
}
