//! Confirmation, user input, external tools, the cache, hooks and the audit file.

use serde_json::{Value, json};
use toolbay::{Call, CallResult, Decision, Dialect, Failure, Hook, Invocation, Next, Pending, ToolResult};
use toolbay_tests::{Scratch, assert_has, eventually};

use crate::{err, ok};

#[test]
fn a_tool_is_never_entered_without_its_confirmation() {
    let s = Scratch::default();
    let host = s.toolkit("kit", "", "confirm = ['twin']").host();
    for tool in ["guarded", "twin"] {
        let result = host.call_blocking(tool, "");
        assert!(matches!(result.pending(), Some(Pending::Confirmation { .. })));
        assert_has!(result.to_text(), "no_confirm", "[toolkits.kit]");
    }
    let refuse = |asked: toolbay::Confirmation| async move { Decision::Deny(asked.arguments.to_string()) };
    let result = host.run_blocking(Call::new("guarded", json!({"what": 5})).on_confirm(refuse));
    assert_eq!(result.failure(), Some(Failure::Refused));
    assert_has!(result.to_text(), r#"{"what":"5"}"#);
    assert_eq!(host.run_blocking(Call::new("guarded", "").confirmed()).to_text(), "1");

    assert_eq!(ok(&s.builder().on_confirm(|_| async { Decision::Allow }).build().unwrap(), "guarded", json!({})), "1");
    let waived = s.builder().configure("kit", |kit| kit.no_confirm.push("guarded".into())).build().unwrap();
    assert_eq!(ok(&waived, "guarded", json!({})), "1");
}

#[test]
fn the_model_neither_sees_nor_sets_the_users_fields() {
    let s = Scratch::default();
    let host = s.toolkit("kit", "", "user_input = { repeat = ['times'] }").host();
    assert!(!Value::from(host.definitions(Dialect::Mcp)).to_string().contains("\"pin\""));
    assert_has!(err(&host, "login", json!({"name": "a", "pin": "guess"})), "`pin` is not known");
    let result = host.call_blocking("login", json!({"name": "a"}));
    assert!(matches!(result.pending(), Some(Pending::Input { schema, .. }) if schema["required"] == json!(["pin"])));
    let with = |tool, model: Value, user: Value| {
        host.run_blocking(Call::new(tool, model).user_input(user.as_object().unwrap().clone())).to_text()
    };
    assert_eq!(with("login", json!({"name": "a"}), json!({"pin": "1", "name": "b"})), "a:1");
    assert_eq!(with("repeat", json!({"text": "a"}), json!({"times": "2"})), "aa");
    assert_has!(with("repeat", json!({"text": "a"}), json!({})), "from the user", "`times` is missing");
}

#[test]
fn an_external_tool_is_validated_and_handed_to_the_app() {
    let s = Scratch::default();
    let result =
        s.toolkit("kit", "", "external = ['count']").host().run_blocking(Call::new("count", json!({"a": "1"})).id("c"));
    assert!(matches!(result.pending(), Some(Pending::External { arguments, .. }) if *arguments == json!({"a": 1})));
    let messages = Dialect::OpenAi.messages(&[result.completed(ToolResult::text("mine"))]);
    assert_eq!(messages, [json!({"role": "tool", "tool_call_id": "c", "content": "mine"})]);
}

#[test]
fn the_cache_is_shared_only_by_calls_that_a_tool_cannot_tell_apart() {
    let s = Scratch::default();
    let cached = "cache = { count = '1h', guarded = '1h', leak = '1h' }";
    let host =
        s.toolkit("kit", "", cached).table("two", "", &format!("plugin = 'kit'\nprefix = 'two_'\n{cached}")).host();
    let (call, is_hit) = (|| Call::new("count", r#"{"a":1,"b":2}"#), |call| host.run_blocking(call).is_cached());
    assert!(!is_hit(call()));
    assert!(is_hit(Call::new("count", r#"{"b":"2","a":1}"#).id("another")));
    for other in
        [call().user("u"), call().conversation("c"), call().value("k", 1), Call::new("two_count", r#"{"a":1,"b":2}"#)]
    {
        assert_eq!([is_hit(other.clone()), is_hit(other)], [false, true]);
    }
    assert_eq!(ok(&host, "count", json!({})), "5");
    assert_eq!([is_hit(Call::new("leak", "")), is_hit(Call::new("leak", ""))], [false, false]);
    assert!(!is_hit(Call::new("guarded", "").confirmed()) && host.call_blocking("guarded", "").pending().is_some());

    s.settings(format!("[toolkits.kit]\n{cached}\nconfig.note = 'new'"));
    host.reload().unwrap();
    assert_eq!([is_hit(call()), is_hit(call())], [false, true]);
    s.write(s.plugin_path("libkit.so"), crate::hosting::reloading::kit_build("two"));
    host.reload().unwrap();
    assert!(!is_hit(call()));
}

#[test]
fn the_cache_is_bounded_in_size_and_time() {
    let s = Scratch::default();
    let host = s
        .toolkit("kit", "", "cache = { count = '1h', guarded = '50ms' }\nno_confirm = ['guarded']\ncache_size = 1000")
        .host();
    let is_hit = |a: i64| host.call_blocking("count", json!({"a": a})).is_cached();
    assert!(!(0..10).any(is_hit));
    assert_eq!([is_hit(9), is_hit(0)], [true, false]);
    let first = ok(&host, "guarded", json!({}));
    eventually("the entry expires", || ok(&host, "guarded", json!({})) != first);
}

struct Append(&'static str);

impl Hook for Append {
    async fn call(&self, mut call: Invocation, next: Next<'_>) -> CallResult {
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        call.arguments["text"] = match call.arguments["text"].as_str().unwrap() {
            "refuse" => return CallResult::refused("Not that."),
            "spoil" => json!([]),
            text => format!("{text}{}", self.0).into(),
        };
        let result = next.run(call).await;
        let text = format!("{}{}", result.to_text(), self.0);
        if result.is_error { result } else { result.completed(ToolResult::text(text)) }
    }
}

#[test]
fn hooks_nest_and_can_change_or_refuse_a_call() {
    let s = Scratch::default();
    let host = s.plugin("kit").builder().hook(Append("1")).hook(Append("2")).build().unwrap();
    assert_eq!(ok(&host, "repeat", json!({"text": "a", "times": "2"})), "a12a1221");
    assert_eq!(host.call_blocking("repeat", json!({"text": "refuse", "times": 1})).failure(), Some(Failure::Refused));
    let host = s.builder().hook(Append("")).build().unwrap();
    assert_has!(err(&host, "repeat", json!({"text": "spoil", "times": 1})), "a hook changed", "`text` takes a string");
}

#[test]
fn the_audit_file_has_every_call_and_no_secret() {
    let s = Scratch::default();
    s.write(".toolbay/.env", "KEY=hunter2").settings("[audit]\nfile = 'logs/audit.jsonl'\n");
    let host = s.toolkit("kit", "", "config.note = '${KEY}'").host();
    host.run_blocking(
        Call::new("loose", json!({"any": {"api_key": "k3y", "x": "is hunter2"}, "pair": [1, "a"], "map": {}}))
            .user("u"),
    );
    host.run_blocking(
        Call::new("login", json!({"name": "a"})).user_input(json!({"pin": "p1n"}).as_object().unwrap().clone()),
    );
    for tool in ["nothing", "repeat", "guarded", "leak"] {
        host.call_blocking(tool, "");
    }
    let token = toolbay::CancellationToken::new();
    crate::wait(token.clone().run_until_cancelled(host.run(Call::new("hang", "").on_event(move |_| token.cancel()))));

    let text = s.read("logs/audit.jsonl");
    assert!(!["hunter2", "k3y", "p1n"].iter().any(|secret| text.contains(secret)), "{text}");
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let outcomes: Vec<_> = lines.iter().map(|line| &line["outcome"]).collect();
    assert_eq!(outcomes, ["ok", "ok", "unknown_tool", "invalid_arguments", "pending", "tool_error", "cancelled"]);
    assert_eq!([&lines[0]["user"], &lines[0]["arguments"]["any"]["x"]], ["u", "is ${KEY}"]);
}

#[test]
fn two_hosts_that_share_an_audit_file_write_only_whole_lines() {
    let s = &Scratch::default();
    s.plugin("kit").settings("[audit]\nfile = 'audit.jsonl'\n");
    std::thread::scope(|scope| {
        for host in [s.host(), s.host()] {
            scope.spawn(move || {
                (0..2000).for_each(|_| drop(ok(&host, "repeat", json!({"text": "a".repeat(1000), "times": 0}))))
            });
        }
    });
    let text = s.read("audit.jsonl");
    assert!(text.lines().count() == 4000 && text.lines().all(|line| line.starts_with('{') && line.ends_with('}')));
}
