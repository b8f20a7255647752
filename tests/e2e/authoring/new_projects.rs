//! `new`, `dev` and the SDK's test kit. Rust and Go projects are built by `cargo xtask interop`.

use std::fs;

use rustix::process::Signal;
use toolbay_plugin::prelude::*;
use toolbay_plugin::testing::{Response, TestHost};
use toolbay_tests::{Ran, Scratch, Started, Stdio, assert_has, eventually};

#[test]
fn a_new_c_project_builds_passes_its_test_and_the_check_and_serves() {
    let s = Scratch::default();
    s.cli(&["new", "my-kit", "--lang", "c"]).exits(0);
    for goal in [&[][..], &["test"]] {
        Ran::of(s.program("make").args(["-C", "my-kit"]).args(goal), "").exits(0);
    }
    assert_has!(s.cli(&["check", "--call", "my-kit/libmy-kit.so"]).exits(0).out, "my-kit passed.");
    assert_eq!(s.cli(&["--plugins", "my-kit", "call", "greet", "name=\"é\"\\"]).exits(0).out, "Hello, \"é\"\\!\n");
}

#[test]
fn new_overwrites_nothing_and_refuses_a_name_that_no_host_takes() {
    let s = Scratch::default();
    fs::create_dir_all(s.outside("kit/src")).and_then(|()| fs::write(s.outside("kit/src/lib.rs"), "mine")).unwrap();
    assert_has!(s.cli(&["new", "kit"]).exits(2).err, "kit/src/lib.rs exists");
    assert!(!s.outside("kit/Cargo.toml").exists());
    assert_has!(s.cli(&["new", "2 kits"]).exits(2).err, "`2 kits` cannot");
    assert!(!s.outside("2 kits").exists());
    s.write("../other/.gitignore", "mine\n").cli(&["new", "other"]).exits(0);
    assert_has!(s.read("../other/.gitignore"), "mine\n", "/target\n");
    assert_has!(s.cli(&["check", "other"]).exits(2).err, "target/release");
    assert_has!(s.cli(&["list"]).exits(0).err, "toolbay install", "toolbay new");
}

#[test]
fn dev_swaps_each_save_into_a_running_host_and_keeps_the_last_good_build() {
    let s = Scratch::default();
    assert_has!(s.cli(&["dev"]).exits(2).err, "toolbay new");
    s.cli(&["new", "kit", "--lang", "c"]).exits(0);
    let mut server = Stdio::open(&s, &[], json!({}));
    let log = fs::File::create(s.outside("log")).unwrap();
    let mut dev = Started(s.command(&["dev"]).current_dir(s.outside("kit")).stderr(log).spawn().unwrap());
    let mut says = |text: &str| eventually(text, || server.call("greet", json!({"name": "you"})) == text);
    let logs = |text: &str| eventually(text, || fs::read_to_string(s.outside("log")).unwrap().contains(text));
    let edit = |from: &str, to: &str| {
        let source = s.outside("kit/toolkit.c");
        s.write(&source, fs::read_to_string(&source).unwrap().replace(from, to));
    };

    says("Hello, you!");
    logs("kit is ready: greet");
    assert_has!(s.cli(&["dev", "kit"]).exits(1).err, "running for this project already");
    edit("Hello", "Howdy");
    says("Howdy, you!");
    edit("free(result);", "free(typo);");
    logs("The last good build stays");
    logs("undeclared");
    says("Howdy, you!");
    edit("free(typo);", "free(result);");
    edit("Howdy", "Hi");
    says("Hi, you!");

    s.settings("toolkits.kit.enabled = false");
    logs("kit is disabled: remove `enabled = false`");
    s.write(".toolbay/toolbay.lock", "format = 1\n[plugins.kit]\nversion = '1'\nsource = 's'\nallow = {}\nbuilds = {}");
    logs("run `toolbay remove kit`");

    dev.signal(Signal::HUP);
    assert_eq!(dev.exit_code(), Some(0));
    assert_eq!(fs::read_dir(s.plugin_path("")).unwrap().count(), 0);
}

#[test]
fn dev_builds_a_save_that_came_during_a_build_and_leaves_another_runs_plugin_alone() {
    let s = Scratch::default();
    let dev = |project: &str| {
        s.cli(&["new", project, "--lang", "c"]).exits(0);
        // The first build ends after a save that it has not read.
        let save =
            "\n\ttest -e .saved || { touch .saved; sed -i s/Hello/Howdy/ toolkit.c; sleep 0.1; touch $@; }\n\n.PHONY";
        s.write(
            format!("../{project}/Makefile"),
            s.read(&format!("../{project}/Makefile")).replace("\n\n.PHONY", save),
        );
        let log = fs::File::create(s.outside(project).join("dev.log")).unwrap();
        Started(s.command(&["dev", project]).stderr(log).spawn().unwrap())
    };
    let _first = dev("a/kit");
    eventually("the save is built", || s.cli(&["call", "greet", "name=you"]).out == "Howdy, you!\n");

    let mut second = dev("b/kit");
    eventually("it is refused", || s.read("../b/kit/dev.log").contains("another `toolbay dev` offers `kit`"));
    second.signal(Signal::TERM);
    assert_eq!(second.exit_code(), Some(0));
    assert_eq!(s.cli(&["call", "greet", "name=you"]).out, "Howdy, you!\n");
    assert!(s.read("../a/kit/dev.log").matches("Built kit").count() <= 2, "its own log is no source");
}

/// Asks.
#[tool]
fn ask(ctx: &Context) -> Result<u16> {
    Ok(ctx.http("GET", "https://example.com/a#top?").query("q", "1").within("https://example.com").send()?.status())
}

#[test]
fn a_query_goes_before_any_fragment_and_the_test_kit_notes_the_base_url() -> Result<()> {
    let host = TestHost::builder(tools![ask].into_builtin("ask")).http(|_| Response::new(204, "")).start()?;
    assert_eq!(host.call("ask", json!({})).to_text(), "204");
    let sent = &host.requests()[0];
    assert_eq!((&*sent.url, sent.within.as_deref()), ("https://example.com/a?q=1", Some("https://example.com")));
    Ok(())
}

#[test]
fn the_test_kit_fakes_the_http_service_for_both_twins() -> Result<()> {
    let builder =
        || TestHost::builder(toolbay_linked_api::plugin()).config(json!({"base_url": "https://example.com/v1"}));
    let host = builder().http(|request| Response::json(&json!({"url": request.url}))).start()?;
    let arguments = json!({"endpoint": "/orders/7"});
    for result in [host.call("fetch_data", arguments.clone()), host.call_async("fetch_data", arguments.clone())] {
        assert_eq!(result.structured_content, Some(json!({"url": "https://example.com/v1/orders/7"})));
    }
    assert_eq!(host.requests().iter().map(|request| &request.method).collect::<Vec<_>>(), ["GET", "GET"]);

    let fails = |host: TestHost| host.call("fetch_data", arguments.clone()).to_text();
    assert_has!(fails(builder().start()?), "the test has no HTTP service");
    assert_has!(fails(builder().http(|_| Response::new(404, "gone")).start()?), "404");
    assert_has!(fails(builder().http(|_| Response::failure("no route")).start()?), "no route");
    assert_has!(fails(builder().http(|_| panic!("unexpected")).start()?), "HTTP service panicked");
    assert_has!(TestHost::new(toolbay_linked_api::plugin()).unwrap_err(), "base_url");
    Ok(())
}

/// Reads a file.
#[tool]
fn read(ctx: &Context, file: &str) -> Result<String> {
    ctx.log(tracing::Level::INFO, "reading");
    ctx.progress(1.0, Some(2.0), "");
    assert!(!file.is_empty(), "no file");
    Ok(format!("{}: {}", ctx.user().unwrap_or_default(), fs::read_to_string(ctx.path(file)?)?))
}

#[test]
fn the_test_kit_gives_a_scratch_root_and_notes_what_a_tool_reports() -> Result<()> {
    let host = TestHost::builder(tools![read].into_builtin("files")).file("a/b.txt", "text").user("u-1").start()?;
    assert_eq!(host.call("read", json!({"file": "a/b.txt"})).to_text(), "u-1: text");
    assert_eq!((host.logs(), host.progress()), (vec!["reading".to_owned()], vec![(1.0, Some(2.0))]));
    assert_has!(host.call("read", json!({"file": "../x"})).to_text(), "outside the root");
    assert_has!(host.call("read", json!({"file": ""})).to_text(), "The tool panicked: no file");
    assert!(host.call("write", json!({})).is_error);
    let root = host.root().to_owned();
    drop(host);
    assert!(!root.exists());
    Ok(())
}

/// Repeats a text.
#[tool]
fn repeat(text: &str, #[arg(min = 1, max = 3)] times: usize) -> String {
    text.repeat(times)
}

#[test]
fn the_test_kit_repairs_and_refuses_arguments_as_a_host_does() -> Result<()> {
    let plugin = || tools![repeat].into_builtin("text");
    let kit = TestHost::new(plugin())?;
    let host = toolbay::Host::builder().toolkit(plugin()).build()?;
    for (arguments, expected) in [
        (json!({"text": "a", "times": "2"}), "aa"),
        (json!(r#"{"text": 7, "times": 3.0}"#), "777"),
        (json!({"text": "a", "times": 4}), "Invalid arguments for `repeat`: `times`"),
        (json!({"txt": "a"}), "did you mean `text`?"),
    ] {
        let result = kit.call("repeat", arguments.clone());
        assert_has!(result.to_text(), expected);
        assert_eq!(result, host.call_blocking("repeat", arguments).into_result());
    }
    let wrong_settings = TestHost::builder(toolbay_linked_api::plugin()).config(json!({"base_url": []})).start();
    assert_has!(wrong_settings.unwrap_err(), "in `config`, `base_url` takes a string");
    Ok(())
}

#[test]
fn the_macros_can_ask_for_every_kind_of_grant() {
    #[derive(Default)]
    struct Greedy;

    #[toolkit(permissions(read = ["r"], write = ["w"], env = ["E"], net = ["n"], run, sockets, services = ["s"], tools = ["t"], events = ["e"], state))]
    impl Greedy {
        /// Does nothing.
        #[tool]
        fn rest(&self) {}
    }

    let mut asked = toolbay::Builtin::from(Greedy).manifest().permissions.clone();
    let granted: Vec<&str> = asked.grants().iter().map(|grant| grant.key()).collect();
    assert_eq!(granted, asked.slots().into_iter().map(|(key, _)| key).collect::<Vec<_>>());
}
