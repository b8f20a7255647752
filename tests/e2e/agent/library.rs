//! The agent as a library, with a model of the app's own.

use serde_json::{Value, json};
use toolbay::ToolResult;
use toolbay_agent::{
    Agent, AgentEvent, Conversation, Error, Message, Model, ModelEvent, Need, Outcome, Reply, Request, ToolCall,
};
use toolbay_tests::{Scratch, assert_has};

use crate::{ok, wait};

/// Makes the calls that the prompt lists, and then answers with their results.
struct Obedient;

impl Model for Obedient {
    async fn reply(&self, request: Request<'_>, _: &(dyn Fn(ModelEvent<'_>) + Sync)) -> Result<Reply, Error> {
        let mut reply = Reply::default();
        match request.messages.last().unwrap() {
            Message::User { text, .. } => {
                let calls: Vec<(String, Value)> = serde_json::from_str(text).unwrap();
                reply.calls =
                    calls.into_iter().map(|(name, arguments)| ToolCall::new(&name, &name, arguments)).collect();
            }
            Message::Tool { results, .. } => {
                reply.text = results.iter().map(|answer| answer.result.to_text()).collect::<Vec<_>>().join("|")
            }
            _ => unreachable!(),
        }
        Ok(reply)
    }
}

#[test]
fn a_blocking_run_uses_the_sync_twins_and_an_async_one_the_others() {
    let s = Scratch::default();
    let agent = Agent::new(Obedient, s.plugin("kit").host()).prepare_calls(|call| call.user("u"));
    let (mut conversation, prompt) = (Conversation::new(), r#"[["twin", {}]]"#);
    assert_eq!(wait(async { agent.run(&mut conversation, prompt) }).unwrap().text(), "sync");
    assert_eq!(wait(agent.run_async(&mut conversation, prompt)).unwrap().text(), "async");
    assert_has!(agent.run(&mut conversation, r#"[["context", {}]]"#).unwrap().text(), r#"["context","u""#);
    assert!(matches!(agent.resume(&mut conversation), Err(Error::NothingToResume)));
}

#[test]
fn a_paused_run_is_stored_and_resumed_without_repeating_a_call() {
    let s = Scratch::default();
    let agent = Agent::new(Obedient, s.toolkit("kit", "", "external = ['twin']").host());
    let mut conversation = Conversation::new();
    let prompt =
        json!([["count", {}], ["guarded", {"what": 1}], ["login", {"name": "a"}], ["twin", {}], ["guarded", {}]]);
    assert_eq!(agent.run(&mut conversation, &prompt.to_string()).unwrap(), Outcome::Paused);
    assert_eq!(agent.resume(&mut conversation).unwrap(), Outcome::Paused);

    let mut restored: Conversation = serde_json::from_str(&serde_json::to_string(&conversation).unwrap()).unwrap();
    for call in restored.waiting() {
        match call.need().unwrap() {
            Need::Confirmation { arguments, .. } if *arguments == json!({"what": "1"}) => call.confirm(),
            Need::Input { .. } => call.fill_in(json!({"pin": "7"}).as_object().unwrap().clone()),
            Need::External { .. } => call.complete(ToolResult::text("mine")),
            _ => call.refuse("No."),
        }
    }
    assert_eq!(agent.resume(&mut restored).unwrap().text(), "1|2|a:7|mine|`guarded` did not run. No.");
}

#[test]
fn a_call_in_a_dropped_run_is_not_run_again() {
    let s = Scratch::default();
    let (host, token, mut conversation) =
        (s.plugin("kit").host(), toolbay::CancellationToken::new(), Conversation::new());
    let stop = token.clone();
    let agent = Agent::new(Obedient, host.clone()).on_event(move |event| {
        if let AgentEvent::CallReported(..) = event {
            stop.cancel();
        }
    });
    assert!(wait(token.run_until_cancelled(agent.run_async(&mut conversation, r#"[["hang", {}]]"#))).is_none());
    assert_has!(agent.resume(&mut conversation).unwrap().text(), "interrupted");
    toolbay_tests::eventually("it ends, once", || ok(&host, "cancelled", json!({})) == "1");
}

#[test]
fn the_tools_are_fixed_during_a_run() {
    let s = Scratch::default();
    let (host, file) = (s.host(), s.plugin_path("math.so"));
    let agent = Agent::new(Obedient, host.clone()).on_event(move |event| {
        if matches!(event, AgentEvent::Asking(1))
            && std::os::unix::fs::symlink(toolbay_tests::library("math"), &file).is_ok()
        {
            host.reload().unwrap();
        }
    });
    let (mut conversation, prompt) = (Conversation::new(), r#"[["add", {"a": 1, "b": 2}]]"#);
    assert_has!(agent.run(&mut conversation, prompt).unwrap().text(), "not among the tools of this turn");
    assert_eq!(agent.run(&mut conversation, prompt).unwrap().text(), "3");
}

#[test]
fn an_agent_keeps_to_its_view_and_puts_a_tools_questions_to_its_user() {
    let s = Scratch::default();
    let view = crate::extending::app::extension(&s, crate::extending::app::ALL, "")
        .host()
        .view()
        .user("u17")
        .include(["why", "relay", "wipe"]);
    let agent = Agent::new(Obedient, view).on_ask(|question| async move {
        match question.tool.name() {
            "why" => toolbay::Answer::Accept(json!({"why": question.user})),
            _ => toolbay::Answer::Decline,
        }
    });
    let prompt = json!([["why", {}], ["relay", {"name": "wipe"}], ["runs", {}]]).to_string();
    let answer = agent.run(&mut Conversation::new(), &prompt).unwrap().text();
    assert_has!(answer, "run 1, u17 None|`wipe` was not confirmed", "There is no tool `runs`");
}
