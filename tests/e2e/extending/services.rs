//! An app's services.

use std::convert::Infallible;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use toolbay::{Call, Caller, Failure, Host, State};
use toolbay_plugin::prelude::{Context, Result, Setup, toolkit};
use toolbay_tests::{PATIENCE, Scratch, assert_has};

use crate::extending::app::{ALL, extension, noting};
use crate::{err, ok, status, wait};

fn describe(caller: &Caller, id: Option<u64>) -> Result<Value, String> {
    if id == Some(0) {
        return Err("there is no order 0".to_owned());
    }
    assert_ne!(id, Some(13), "on purpose");
    let tool = caller.tool().map(|tool| tool.name());
    Ok(json!([id, caller.toolkit(), tool, caller.user(), caller.value("plan")]))
}

in_each_mode!(each_kind_of_service_learns_who_calls_and_its_faults_cost_one_call);
fn each_kind_of_service_learns_who_calls_and_its_faults_cost_one_call(s: &Scratch) {
    let host = extension(s, ALL, "")
        .builder()
        .service_blocking("orders.blocking", |caller, id| describe(&caller, id))
        .service("orders.quick", |caller, id| async move { describe(&caller, id) })
        .service("orders.slow", |caller, id| async move {
            tokio::time::sleep(Duration::from_millis(5)).await;
            describe(&caller, id)
        })
        .build()
        .unwrap();
    for name in ["orders.blocking", "orders.quick", "orders.slow"] {
        let with = |input: Value| json!({"name": name, "input": input});
        assert_eq!(err(&host, "app", with(json!(0))), "there is no order 0");
        assert_eq!(err(&host, "app", with(json!(13))), "the app's service panicked");
        assert_has!(err(&host, "app", with(json!("seven"))), name, "takes other input", "expected u64");

        let call = Call::new("app", with(json!(u64::MAX))).user("u17").value("plan", "gold");
        let expected = json!([u64::MAX, "extension", "app", "u17", "gold"]);
        assert_eq!(host.run_blocking(call.clone()).structured_content.as_ref(), Some(&expected));
        assert_eq!(wait(host.run(call)).structured_content, Some(expected));
        let outside = host.run_blocking(Call::new("app_detached", json!({"name": name})).user("u17"));
        assert_eq!(outside.structured_content, Some(json!([null, "extension", null, null, null])));
    }
}

in_each_mode!(a_service_must_be_granted_and_offered_and_the_status_says_so);
fn a_service_must_be_granted_and_offered_and_the_status_says_so(s: &Scratch) {
    extension(s, r#"services = ["orders.*"], tools = ["*"]"#, "");
    let host = noting(s).0.build().unwrap();
    assert_has!(
        err(&host, "app", json!({"name": "note"})),
        r#"services = ["note"]"#,
        "`allow` under [toolkits.extension]"
    );
    assert_has!(err(&host, "app", json!({"name": "orders.get"})), "offers no service `orders.get`");

    let status = status(&host, "extension");
    assert_eq!(status.state, State::Ready);
    assert_has!(
        status.diagnostics.join("\n"),
        "needs the service `orders.*`, which this app does not offer",
        r#"asks for services = ["note"], events = ["order.*", "toolbay.*"], state = true"#,
        "listens to `unasked`, and will not hear that",
    );
}

in_each_mode!(an_inline_tool_may_not_wait_for_the_host);
fn an_inline_tool_may_not_wait_for_the_host(s: &Scratch) {
    let host = noting(extension(s, ALL, "")).0.build().unwrap();
    for call in [Call::new("hasty", "{}"), Call::new("hasty", "{}").on_event(|_| {})] {
        assert_eq!(host.run_blocking(call).to_text().matches("marked `inline`").count(), 3);
    }
}

in_each_mode!(a_service_that_waits_holds_up_no_other_call);
fn a_service_that_waits_holds_up_no_other_call(s: &Scratch) {
    let gate = Arc::new(Barrier::new(2));
    let inside = Arc::clone(&gate);
    let service = move |_, waits: bool| {
        if waits {
            inside.wait();
            inside.wait();
        }
        Ok::<_, Infallible>(waits)
    };
    let host = extension(s, ALL, "").builder().service_blocking("orders.a", service).build().unwrap();
    let ask = |waits: bool| ok(&host, "app", json!({"name": "orders.a", "input": waits}));
    thread::scope(|scope| {
        let waiting = scope.spawn(|| ask(true));
        gate.wait();
        assert_eq!((ok(&host, "runs", json!({})).as_str(), ask(false).as_str()), ("0", "false"));
        gate.wait();
        assert_eq!(waiting.join().unwrap(), "true");
    });
}

in_each_mode!(calls_that_ask_the_host_at_once_each_get_their_own_answers);
fn calls_that_ask_the_host_at_once_each_get_their_own_answers(s: &Scratch) {
    let echo = |_, number: u64| Ok::<_, Infallible>(number);
    let host = &noting(extension(s, ALL, "")).0.service_blocking("orders.echo", echo).build().unwrap();
    thread::scope(|scope| {
        for caller in 0..4 {
            scope.spawn(move || {
                for number in (caller * 1000..).take(100) {
                    assert_eq!(ok(host, "app", json!({"name": "orders.echo", "input": number})), number.to_string());
                    // It is inline, so a worker runs it on its reader, between the frames of the others.
                    assert_eq!(ok(host, "hasty", json!({})).matches("may not").count(), 3);
                }
            });
        }
    });
}

in_each_mode!(a_service_that_hangs_is_dropped_with_its_call);
fn a_service_that_hangs_is_dropped_with_its_call(s: &Scratch) {
    let (sender, dropped) = mpsc::channel::<()>();
    let sender = std::sync::Mutex::new(Some(sender));
    let hang = move |_, (): ()| {
        let held = sender.lock().unwrap().take();
        async move {
            let _held = held;
            std::future::pending::<Result<(), Infallible>>().await
        }
    };
    let host = extension(s, ALL, "timeout = \"500ms\"").builder().service("orders.hang", hang).build().unwrap();
    assert_eq!(host.call_blocking("app", json!({"name": "orders.hang"})).failure(), Some(Failure::Timeout));
    assert_eq!(dropped.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
    assert_eq!(ok(&host, "runs", json!({})), "0");
}

#[test]
fn without_a_sandbox_or_an_allow_a_toolkit_gets_what_it_asks_for_and_no_more() {
    struct Early(String);

    #[toolkit(permissions(services = ["greeting"]))]
    impl Early {
        fn new(setup: &Setup) -> Result<Self> {
            let greeting: String = Context::current().unwrap().app_blocking("greeting", ())?;
            Ok(Self(format!("{greeting} {:?}", setup.services())))
        }

        /// Says what its constructor learned.
        #[tool]
        fn learned(&self) -> &str {
            &self.0
        }

        /// Goes too far.
        #[tool]
        fn overreach(&self, ctx: &Context) -> Result<String> {
            ctx.app_blocking("secret", ())
        }
    }

    let say = |_, (): ()| Ok::<_, Infallible>("hello");
    let builder = Host::builder().toolkit(toolbay_plugin::__private::builtin::<Early>());
    let host = builder.service_blocking("greeting", say).service_blocking("secret", say).build().unwrap();
    assert_eq!(ok(&host, "learned", json!({})), r#"hello ["greeting", "secret"]"#);
    assert_has!(err(&host, "overreach", json!({})), "may not use `secret`");
    assert_eq!(status(&host, "early").diagnostics, [""; 0]);
}
