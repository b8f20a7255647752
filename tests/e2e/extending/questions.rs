//! A tool's questions, to an app's callback and on a terminal.

use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;
use toolbay::{Answer, Call, CancellationToken, Failure, Question};
use toolbay_tests::provider::{self, KEY, Step};
use toolbay_tests::{PATIENCE, Scratch, assert_has};

use crate::extending::app::{ALL, extension};
use crate::{err, ok};

in_each_mode!(a_question_reaches_the_app_and_each_kind_of_answer_the_tool);
fn a_question_reaches_the_app_and_each_kind_of_answer_the_tool(s: &Scratch) {
    let host = extension(s, ALL, "").host();
    assert_has!(err(&host, "why", json!({})), "nobody to ask");
    let answered = |answer: Answer| {
        let ask = move |question: Question| {
            assert_eq!(
                (question.tool.name(), &*question.message, question.user.as_deref()),
                ("why", "Why?", Some("u17"))
            );
            assert_eq!(question.schema["required"], json!(["why"]));
            std::future::ready(answer.clone())
        };
        host.run_blocking(Call::new("why", "{}").user("u17").on_ask(ask)).to_text()
    };
    assert_eq!(answered(Answer::Accept(json!({"why": "broken", "days": "3"}))), "run 2, broken Some(3)");
    assert_eq!(answered(Answer::Decline), "The user declined to answer.");
    assert_eq!(answered(Answer::Cancel), "The user dismissed the question.");
    assert_has!(answered(Answer::Accept(json!({"days": 300}))), "does not fit", "`why`", "`days`");
    assert_has!(answered(Answer::Unavailable("the user is away".into())), "but the user is away.");
}

in_each_mode!(the_deadline_of_a_call_and_of_those_around_it_stands_still_for_an_answer);
fn the_deadline_of_a_call_and_of_those_around_it_stands_still_for_an_answer(s: &Scratch) {
    let slowly = |_| async {
        tokio::time::sleep(Duration::from_millis(3500)).await;
        Answer::Accept(json!({"why": "late"}))
    };
    let host = extension(s, ALL, "timeout = 3").builder().on_ask(slowly).build().unwrap();
    assert_eq!(ok(&host, "relay", json!({"name": "why"})), "run 1, late None");
}

in_each_mode!(cancelling_a_call_withdraws_its_question);
fn cancelling_a_call_withdraws_its_question(s: &Scratch) {
    let host = extension(s, ALL, "").host();
    let cancel = CancellationToken::new();
    let (sender, withdrawn) = mpsc::channel::<()>();
    let sender = std::sync::Mutex::new(Some(sender));
    let call = Call::new("why", "{}").cancel_on(cancel.clone()).on_ask(move |_| {
        let held = sender.lock().unwrap().take();
        cancel.cancel();
        async move {
            let _held = held;
            std::future::pending().await
        }
    });
    let kept = call.clone();
    assert_eq!(host.run_blocking(call).failure(), Some(Failure::Cancelled));
    assert_eq!(withdrawn.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
    drop(kept);
}

#[test]
fn a_question_past_a_limit_or_with_a_bad_schema_is_refused() {
    let s = Scratch::default();
    let host =
        extension(&s, ALL, "").builder().on_ask(|_| async { Answer::Accept(json!({"why": "so"})) }).build().unwrap();
    assert_has!(err(&host, "ask", json!({"message": "?".repeat(20_000)})), "limit of 16 KiB");
    assert_has!(err(&host, "ask", json!({"message": "?", "schema": {"type": "string"}})), "the question's schema");
    assert_has!(err(&host, "why", json!({"times": 101})), "100 questions at most");
}

#[test]
fn a_person_at_a_terminal_is_asked_until_the_answer_fits() {
    let s = Scratch::default();
    extension(&s, ALL, "");
    let dialogue = [
        ("why (The reason): ", "dull\n"),
        ("days: ", "many\n"),
        ("Try again.", ""),
        ("why (", "broken\n"),
        ("days: ", "2\n"),
    ];
    assert_has!(s.on_terminal(&["call", "why"], &dialogue).exits(0).out, "why asks: Why?", "run 1, broken Some(2)");
    assert_has!(s.on_terminal(&["call", "why"], &[("why (", "\n")]).exits(1).out, "declined");
    assert_has!(s.cli(&["call", "why", "--yes"]).exits(1).err, "nobody to ask");

    let relay = ["call", "relay", "name=wipe"];
    assert_has!(s.on_terminal(&relay, &[("Run it? [y/N] ", "y\n")]).exits(0).out, "relay asks: Run `wipe`", "wiped");
    assert_has!(s.on_terminal(&relay, &[("Run it? [y/N] ", "\n")]).exits(1).out, "was not confirmed");
    assert_has!(s.cli(&[&relay[..], &["--yes"]].concat()).exits(1).err, "`wipe` did not run", "no_confirm");
}

#[test]
fn the_agents_user_is_asked_on_the_terminal() {
    let s = Scratch::default();
    let model = provider::start([Step::Call(vec![("why", json!({}))]), Step::Say("Noted.")]);
    extension(&s, ALL, &format!("[agent]\nmodel = \"openai:m\"\nbase_url = \"{}/v1\"\napi_key = \"{KEY}\"", model.url));
    let ran = s.on_terminal(&["run", "Go"], &[("why (", "broken\n"), ("days: ", "\n")]).exits(0);
    assert_has!(ran.out, "why asks: Why?", "Noted.");
    assert_has!(model.seen()[1].body, "run 1, broken None");
}
