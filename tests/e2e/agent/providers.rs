//! `toolbay run` and `toolbay chat`, against each provider's wire format.

use serde_json::json;
use toolbay_tests::provider::Step::{Break, Call, Cut, Fail, Say};
use toolbay_tests::provider::{self, KEY, PROVIDERS};
use toolbay_tests::{Ran, Scratch, Web, assert_has, eventually};

fn command(s: &Scratch, name: &str, web: &Web, args: &[&str]) -> std::process::Command {
    let mut command = s.command(args);
    command.args(["--model", &format!("{name}:m"), "--base-url", &web.url]).env(key_variable(name), KEY);
    command.args(["--api-key-env", &key_variable(name)]);
    command
}

fn key_variable(name: &str) -> String {
    format!("{}_API_KEY", name.trim_end_matches("-responses").to_uppercase())
}

fn run(s: &Scratch, name: &str, web: &Web, flags: &[&str]) -> Ran {
    Ran::of(command(s, name, web, &["run", "Do it."]).args(flags), "")
}

fn entry() -> provider::Step {
    Call(vec![("add_journal_entry", json!({"content": "Great meeting."}))])
}

fn entries(s: &Scratch) -> usize {
    s.cli(&["call", "read_journal"]).out.matches("Great meeting.").count()
}

#[test]
fn parallel_calls_are_answered_in_order_with_errors_flagged() {
    for (name, flag) in PROVIDERS.into_iter().zip([
        "\"Error: Invalid",
        "\"is_error\":true",
        "{\"error\":\"Invalid",
        "\"output\":\"Error: Invalid",
    ]) {
        let s = Scratch::default();
        let calls = vec![
            ("stubborn", json!({"ms": 600})),
            ("stubborn", json!({"ms": 300})),
            ("tree", json!({})),
            ("repeat", json!({"text": "", "times": 0})),
        ];
        let web = provider::start([Call(calls), Say("All **done**, café.")]);
        let ran = run(
            s.plugin("kit"),
            name,
            &web,
            &["--json", "--system", "Be brief.", "--temperature", "0.5", "--max-tokens", "77"],
        )
        .exits(0)
        .json();
        assert_eq!(
            (&ran["answer"], &ran["usage"]),
            (&json!("All **done**, café."), &json!({"input": 20, "output": 6}))
        );
        let text =
            |index: usize| ran["messages"][2]["results"][index]["result"]["content"][0]["text"].as_str().unwrap();
        assert_eq!(text(0).max(text(1)), "2");
        assert_has!(
            web.seen()[1].body,
            flag,
            "(no output)",
            "Be brief.\\n\\nkit: Use the kit with care.",
            "\"temperature\":0.5",
            ":77"
        );
    }
}

#[test]
fn a_retry_never_runs_a_tool_twice_and_only_the_answer_is_piped() {
    for name in PROVIDERS {
        let s = Scratch::default();
        let (soon, past) = (
            vec![("retry-after-ms", "1"), ("retry-after", "999")],
            vec![("retry-after", "Thu, 01 Jan 2015 00:00:00 GMT")],
        );
        let web = provider::start([entry(), Fail(429, soon), Fail(529, past), Say("Added.")]);
        let ran = run(s.plugin("journal"), name, &web, &[]).exits(0);
        assert_eq!((ran.out.as_str(), ran.err.as_str(), entries(&s)), ("Added.\n", "", 1));
    }
}

#[test]
fn a_call_that_is_cut_off_or_broken_off_never_runs() {
    for name in PROVIDERS {
        let s = Scratch::default();
        let web = provider::start([Cut(entry().into()), Cut(Say("So far").into()), Break(entry().into())]);
        let ran = run(s.plugin("journal"), name, &web, &[]).exits(1);
        assert_has!(
            format!("{}{}{}", ran.out, ran.err, web.seen()[1].body),
            "So far\n",
            "--max-tokens",
            "cut off at the token limit. Make fewer"
        );
        assert_has!(run(&s, name, &web, &[]).exits(1).err, "broke off", "try again");
        assert_eq!(entries(&s), 0);
    }
}

#[test]
fn each_failure_says_what_to_do() {
    let s = Scratch::default();
    s.plugin("math");
    for name in PROVIDERS {
        let variable = key_variable(name);
        let web = provider::start([
            Say("unused"),
            Fail(429, vec![("retry-after", "3600")]),
            Fail(500, vec![("x-should-retry", "false")]),
        ]);
        let wrong_key = Ran::of(command(&s, name, &web, &["run", "Hi"]).env(&variable, "sk-wrong"), "").exits(1).err;
        assert!(wrong_key.contains(&variable) && !wrong_key.contains("sk-wrong"), "{wrong_key}");
        assert_has!(run(&s, name, &web, &[]).exits(1).err, "rate limited", "3600 s");
        assert_has!(run(&s, name, &web, &[]).exits(1).err, "try again later");
        assert_eq!(web.seen().len(), 3);
        assert_has!(
            s.cli(&["run", "Hi", "--model", &format!("{name}:other"), "--base-url", &web.url]).exits(1).err,
            "model's name, `other`"
        );
        assert_has!(
            s.cli(&["run", "Hi", "--model", &format!("{name}:m")]).exits(2).err,
            format!("{variable} is not set")
        );
    }
    let closed = format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    assert_has!(
        s.cli(&["run", "Hi", "--model", "ollama:m", "--base-url", &closed]).exits(1).err,
        "cannot reach",
        "server runs"
    );
    assert_has!(s.cli(&["run", "Hi"]).exits(2).err, "--model");
    assert_has!(s.cli(&["run", "Hi", "--model", "gpt"]).exits(2).err, "PROVIDER:NAME");
}

#[test]
fn limits_end_a_run_and_keep_its_transcript() {
    let s = Scratch::default();
    let web = provider::start(vec![entry(); 29]);
    let ran = run(s.plugin("journal"), "openai", &web, &["--json"]).exits(1);
    assert_has!(ran.err, "25 loops", "--max-loops");
    assert_eq!((ran.json()["messages"].as_array().unwrap().len(), web.seen().len(), entries(&s)), (51, 25, 25));
    assert_has!(run(&s, "openai", &web, &["--max-tool-calls", "2"]).exits(1).err, "limit of 2 tool calls");
    assert_eq!(entries(&s), 27);
}

/// Names the scripted model under `[agent]`.
fn configure(s: &Scratch, name: &str, web: &Web) {
    s.write(".toolbay/.env", format!("K={KEY}"))
        .settings(format!("[agent]\nmodel = '{name}:m'\nbase_url = '{}'\napi_key = '${{K}}'\n", web.url));
}

#[test]
fn a_direct_result_ends_the_run_but_an_error_goes_back() {
    let s = Scratch::default();
    let web = provider::start([Call(vec![("add", json!({"a": 1}))]), Call(vec![("add", json!({"a": 1, "b": 2}))])]);
    configure(&s, "gemini", &web);
    assert_eq!(s.toolkit("math", "", "return_direct = ['add']").cli(&["run", "Add."]).exits(0).out, "3\n");
    assert_eq!(web.seen().len(), 2);
}

#[test]
fn a_destructive_tool_asks_first() {
    let s = Scratch::default();
    let touch = |file: &str| [Call(vec![("run_shell_command", json!({"args": ["touch", file]}))]), Say("Over.")];
    let web = provider::start(["piped", "yes", "no", "agreed"].map(touch).concat());
    configure(s.plugin("shell"), "anthropic", &web);
    assert_has!(s.cli(&["run", "Go."]).exits(0).err, "--yes");
    s.cli(&["run", "Go.", "--yes"]).exits(0);
    s.on_terminal(&["run", "Go."], &[(r#"{"args":["touch","no"]}? [y/N]"#, "n\n")]).exits(0);
    s.on_terminal(&["run", "Go."], &[(r#"{"args":["touch","agreed"]}? [y/N]"#, "y\n")]).exits(0);
    assert_eq!(["piped", "yes", "no", "agreed"].map(|file| s.root.join(file).exists()), [false, true, false, true]);
    assert_has!(web.seen()[5].body, "The user declined");
}

#[test]
fn a_chat_on_a_terminal_has_a_dashboard_history_and_ctrl_c() {
    let s = Scratch::default();
    let noisy = Call(vec![("\x1b]0;title\x07", json!({})), ("twin", json!({}))]);
    let web = provider::start([Call(vec![("hang", json!({}))]), noisy, Say("**Bold** \x1b[2J"), Say("Again.")]);
    configure(s.plugin("kit"), "anthropic", &web);
    let typed = [
        ("> ", "wait\r"),
        ("50% hanging", "\x03"),
        ("> ", "second\r"),
        ("loop 2/25 · 20 tokens in, 6 out", ""),
        ("> ", "\x04"),
    ];
    let screen = s.on_terminal(&["chat"], &typed).exits(0).out;
    assert_has!(screen, "cancelled", "✓", "✗", "\x1b[1mBold", "\\u{1b}[2J");
    assert!(!screen.contains("\x1b[2J") && !screen.contains('\x07'));
    assert_has!(web.seen()[1].body, "interrupted");
    s.on_terminal(&["chat"], &[("> ", "\x1b[A!\r"), ("Again.", ""), ("> ", "\x04")]).exits(0);
    assert_has!(web.seen()[3].body, "second!");
}

#[test]
fn a_chat_picks_up_a_new_toolkit_between_turns() {
    use std::io::Write;
    for name in PROVIDERS {
        let s = Scratch::default();
        let web = provider::start([entry(), Say("One."), Call(vec![("add", json!({"a": 1, "b": 2}))]), Say("Two.")]);
        let (log, out) = (s.outside("log"), s.outside("out"));
        let mut chat = command(s.plugin("journal"), name, &web, &["-v", "chat"]);
        let mut chat = toolbay_tests::Started(
            chat.stderr(std::fs::File::create(&log).unwrap())
                .stdout(std::fs::File::create(&out).unwrap())
                .spawn()
                .unwrap(),
        );
        let (mut input, read) = (chat.0.stdin.take().unwrap(), |file| std::fs::read_to_string(file).unwrap());
        writeln!(input, "first").unwrap();
        eventually("the first answer", || read(&out) == "One.\n");
        s.plugin("math");
        eventually("the toolkit loads", || read(&log).contains("math"));
        writeln!(input, "second").unwrap();
        drop(input);
        assert_eq!((chat.exit_code(), read(&out).as_str()), (Some(0), "One.\nTwo.\n"), "{}", read(&log));
        assert_eq!(
            web.seen().iter().map(|seen| seen.body.contains("Add two integers")).collect::<Vec<_>>(),
            [false, false, true, true]
        );
    }
}

#[test]
fn always_allows_one_tool_for_the_rest_of_a_chat() {
    let s = Scratch::default();
    let touch = |file: &str| Call(vec![("run_shell_command", json!({"args": ["touch", file]}))]);
    let guarded = Call(vec![("guarded", json!({}))]);
    let web = provider::start([touch("a"), Say("One."), touch("b"), guarded, Say("Two.")]);
    configure(s.plugin("shell").plugin("kit"), "openai", &web);
    let typed = [("> ", "go\r"), ("always, in this chat", "a\n"), ("One.", ""), ("> ", "on\r"), ("Run guarded", "n\n")];
    s.on_terminal(&["chat"], &[&typed[..], &[("Two.", ""), ("> ", "\x04")]].concat()).exits(0);
    assert!(s.root.join("a").exists() && s.root.join("b").exists());
    assert_has!(web.seen()[4].body, "The user declined");
}

#[test]
fn a_call_that_nobody_confirms_is_on_record_as_refused() {
    let s = Scratch::default();
    let web = provider::start([Call(vec![("add", json!({"a": 1, "b": 2}))]), Say("Over.")]);
    s.settings("[audit]\nfile = 'audit.jsonl'\n").toolkit("math", "", "confirm = ['add']");
    run(&s, "openai", &web, &[]).exits(0);
    assert_has!(s.read("audit.jsonl").lines().last().unwrap(), r#""outcome":"refused""#, r#""a":1"#, "call_0_0");
}

#[test]
fn piped_input_joins_the_task_and_a_silent_pipe_is_not_waited_for() {
    let s = Scratch::default();
    let web = provider::start([Say("Short."), Say("Done.")]);
    s.plugin("math");
    let run = || command(&s, "openai", &web, &["run", "Summarise this"]);
    Ran::of(&mut run(), "\u{feff}the report\n").exits(0);
    assert_eq!(web.seen()[0].json()["messages"][0]["content"], "Summarise this\n\nthe report\n");
    assert_has!(Ran::of(&mut run(), "a\0b").exits(2).err, "not UTF-8 text");

    let mut silent = run().spawn().unwrap();
    let _open = silent.stdin.take();
    let output = silent.wait_with_output().unwrap();
    assert_eq!(output.stdout, b"Done.\n");
    assert_has!(String::from_utf8_lossy(&output.stderr), "left unread");
}

#[test]
fn anthropic_is_asked_to_cache_the_tools_and_the_system_prompt() {
    let s = Scratch::default();
    let web = provider::start([Say("Hi.")]);
    run(s.plugin("journal"), "anthropic", &web, &[]).exits(0);
    let body = web.seen()[0].json();
    assert_eq!(body["system"][0]["cache_control"]["type"], "ephemeral");
    assert_eq!(body["tools"][4]["cache_control"]["type"], "ephemeral");
    assert_eq!(body.to_string().matches("cache_control").count(), 2);
}

#[test]
fn a_picture_goes_to_the_provider_under_its_real_type() {
    for (name, expected) in [("anthropic", r#""media_type":"image/png""#), ("openai-responses", "data:image/png;")] {
        let s = Scratch::default();
        let web = provider::start([Call(vec![("mislabelled", json!({}))]), Say("Seen.")]);
        run(s.echo_plugin(), name, &web, &[]).exits(0);
        assert_has!(web.seen()[1].body, expected);
    }
}

#[test]
fn each_providers_own_variable_names_its_server() {
    let s = Scratch::default();
    for (name, variable) in PROVIDERS.into_iter().zip(["OPENAI", "ANTHROPIC", "GOOGLE_GEMINI", "OPENAI"]) {
        let web = provider::start([Say("Here.")]);
        let mut command = s.command(&["run", "Hi", "--model", &format!("{name}:m")]);
        command.env(format!("{variable}_BASE_URL"), &web.url).env(key_variable(name), KEY);
        assert_eq!(Ran::of(&mut command, "").exits(0).out, "Here.\n");
        assert_has!(Ran::of(command.env(format!("{variable}_BASE_URL"), "nowhere"), "").exits(2).err, variable);
    }
}
