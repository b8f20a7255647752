//! `toolbay check`: each check has a plugin that fails it.

use std::path::Path;

use serde_json::{Value, json};
use toolbay_tests::{Ran, Scratch, Started, assert_has, cc, eventually, library, processes_with};

fn check(s: &Scratch, file: &Path, flags: &[&str]) -> Ran {
    s.cli(&[&["check", file.to_str().unwrap(), "--json"], flags].concat())
}

/// Each check with that status, and its messages.
fn with_status(ran: &Ran, status: &str) -> Vec<(String, String)> {
    let checks = ran.json()["checks"].as_array().unwrap().clone();
    let row = |check: &Value| (check["name"].as_str().unwrap().to_owned(), check["messages"].to_string());
    checks.iter().filter(|check| check["status"] == status).map(row).collect()
}

fn flawed(define: &str, flags: &[&str]) -> Ran {
    let s = Scratch::default();
    cc("flawed.c", &s.outside("flawed.so"), &[define, "-pthread"]);
    check(&s, &s.outside("flawed.so"), flags)
}

#[track_caller]
fn assert_fails(ran: Ran, name: &str, words: &str) {
    let failed = with_status(&ran.exits(1), "failed");
    assert_eq!(failed.iter().map(|(name, _)| name).collect::<Vec<_>>(), [name], "{words}: {failed:?}");
    assert_has!(failed[0].1, words);
}

fn tool(fields: Value) -> String {
    let mut tool = json!({"name": "second", "description": "Two.", "inputSchema": {"type": "object"}});
    tool.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let text = tool.to_string();
    format!("-DTOOL={:?}", &text[1..text.len() - 1])
}

#[test]
fn a_sound_plugin_passes_every_check() {
    let ran = flawed("-DFLAW=\"\"", &["--call"]).exits(0);
    assert_eq!(
        (&ran.json()["passed"], with_status(&ran, "failed"), with_status(&ran, "skipped")),
        (&json!(true), vec![], vec![])
    );
    let s = Scratch::default();
    for name in ["math", "shell", "journal", "search", "adders", "files", "documents"] {
        assert_has!(
            s.cli(&["check", library(name).to_str().unwrap(), "--call"]).exits(0).out,
            format!("{name} passed.")
        );
    }
}

#[test]
fn each_breach_of_the_contract_fails_its_own_check() {
    for (flaw, name, words) in [
        ("silent settings", "symbols", "`toolbay_settings_schema` returned without an answer"),
        ("bad settings", "settings", "is not valid JSON Schema"),
        ("crash at start", "create", "SIGABRT"),
        ("needless failure", "create", "`create_tools` answered more often"),
        ("other thread", "create", "on another thread"),
        ("definitions twice", "create", "`definitions` answered more often"),
        ("garbled definitions", "create", "its definitions are invalid"),
        ("no slot", "create", "`execute_async` is NULL"),
        ("any tool", "unknown-tool", "a tool that it lacks succeeded"),
        ("silent execute", "unknown-tool", "`execute` returned without an answer"),
        ("answer to cancel", "unknown-tool", "`execute_async` answered more often"),
        ("any message", "unknown-message", "reply TOOLBAY_UNKNOWN"),
        ("only once", "lifecycle", "at start number 2"),
        ("only alone", "lifecycle", "`exclusive`"),
        ("leaked thread", "lifecycle", "threads behind"),
        ("leaked descriptor", "lifecycle", "descriptors behind"),
    ] {
        assert_fails(flawed(&format!("-DFLAW={flaw:?}"), &[]), name, words);
    }
}

#[test]
fn a_plugin_that_never_answers_is_a_finding() {
    assert_fails(flawed("-DFLAW=\"silent async\"", &["--timeout", "3s"]), "unknown-tool", "no answer in 3s");
    assert_fails(flawed("-DFLAW=\"hang\"", &["--timeout", "3s"]), "unknown-message", "it hung");
}

#[test]
fn each_fault_in_a_definition_fails_its_own_check() {
    for (fields, name, words) in [
        (json!({"name": "a.b"}), "names", "a.b"),
        (json!({"name": "first"}), "names", "two tools are named `first`"),
        (json!({"description": " "}), "descriptions", "has no description"),
        (json!({"inputSchema": {"type": "string"}}), "schemas", "the input schema of `second`"),
        (json!({"outputSchema": {"type": "object", "minProperties": "x"}}), "schemas", "the output schema"),
        (json!({"inputSchema": {"type": "object", "properties": {"a[b]": {}}}}), "dialects", "in anthropic"),
        (json!({"inputSchema": {"type": "object", "required": ["ghost"]}}), "dialects", "in gemini"),
    ] {
        assert_fails(flawed(&tool(fields), &[]), name, words);
    }
}

#[test]
fn a_file_that_cannot_load_fails_before_it_runs() {
    assert_fails(flawed("-DVERSION=\"\"", &[]), "manifest", "`version` is empty");
    assert_fails(flawed("-DUNDEFINED", &[]), "symbols", "undefined symbol: nowhere");
    let s = Scratch::default();
    for (flag, name, words) in
        [("-DNO_MANIFEST", "manifest", "no manifest"), ("-DNO_FACTORY", "symbols", "create_tools")]
    {
        assert_fails(check(&s, &s.c_plugin("a.so", "a", &[flag]).plugin_path("a.so"), &[]), name, words);
    }
    assert_fails(check(&s, &library("foreign_layout"), &[]), "symbols", "laid out differently");
    crate::hosting::loading::folder_with_library(&s, "linking", "libhelper.so", "x");
    let folder = s.plugin_path("linking");
    let library = folder.read_dir().unwrap().flatten().find(|file| file.file_name() != "libhelper.so").unwrap().path();
    check(&s, &library, &[]).exits(0);
    check(&s, &folder, &[]).exits(0);
    std::fs::remove_file(folder.join("libhelper.so")).unwrap();
    assert_fails(check(&s, &library, &[]), "symbols", "libhelper.so");
    assert_has!(check(&s, Path::new("missing.so"), &[]).exits(2).err, "cannot open missing.so");
}

#[test]
fn a_build_that_aborts_on_a_panic_fails() {
    let s = Scratch::default();
    let source = r#"
        #[used] #[no_mangle] #[link_section = ".toolbay"]
        static toolbay_manifest: [u8; 34] = *b"{\"abi\":1,\"name\":\"a\",\"version\":\"1\"}";
        #[no_mangle] extern "C" fn create_tools() { panic!() }"#;
    for (strategy, verdict) in [("abort", "failed"), ("unwind", "passed")] {
        let mut rustc = s.program(Path::new(env!("CARGO")).with_file_name("rustc"));
        rustc.args(["-", "--crate-type=cdylib", "-Cstrip=symbols", &format!("-Cpanic={strategy}"), "-o", "a.so"]);
        Ran::of(&mut rustc, source).exits(0);
        assert!(with_status(&check(&s, &s.outside("a.so"), &[]), verdict).iter().any(|(name, _)| name == "panic"));
    }
}

#[test]
fn real_tools_run_only_when_asked_and_harmful_ones_only_by_name() {
    let crash = "-DFLAW=\"crash in a call\"";
    assert_eq!(with_status(&flawed(crash, &[]).exits(0), "skipped")[0].0, "calls");
    assert_fails(flawed(crash, &["--call"]), "calls", "`first` with {}: it ended its process");
    assert_fails(flawed("-DFLAW=\"garbled result\"", &["--call"]), "calls", "not a valid result");
    assert_has!(flawed(crash, &["--call", "third"]).exits(2).err, "first, second");

    let harmful = tool(json!({"annotations": {"destructiveHint": true}, "outputSchema": {"type": "object"}}));
    assert_has!(format!("{:?}", with_status(&flawed(&harmful, &["--call"]).exits(0), "warning")), "--call second");
    assert_fails(flawed(&harmful, &["--call", "second"]), "calls", "no structured content");
}

#[test]
fn the_plugins_that_need_settings_pass_with_them() {
    let s = Scratch::default();
    let fixture = |path: &str| toolbay_tests::workspace().join("tests/fixtures").join(path).display().to_string();
    for (name, settings) in [
        ("web", vec!["hosts=[]".to_owned()]),
        ("sqlite", vec!["path=data/shop.db".to_owned()]),
        ("script", vec![r#"tools=["*"]"#.to_owned()]),
        ("openapi", vec![format!("spec={}", fixture("openapi/shop.yaml")), "base_url=http://api.invalid".to_owned()]),
        (
            "mcp",
            vec![
                format!("command={}", json!(["/usr/bin/python3", fixture("python/server.py")])),
                "env.NOTES=notes".to_owned(),
            ],
        ),
    ] {
        let flags: Vec<&str> = settings.iter().flat_map(|setting| ["--set", setting]).collect();
        assert_eq!(check(&s, &library(name), &flags).exits(0).json()["passed"], true);
    }
}

#[test]
fn a_plugin_that_needs_settings_says_how_to_give_them() {
    let s = Scratch::default();
    assert_fails(check(&s, &library("api"), &[]), "settings", "--set KEY=VALUE");
    check(&s, &library("api"), &["--set", "base_url=http://api.invalid", "--call"]).exits(0);
}

#[test]
fn any_settings_schema_that_a_host_takes_passes_and_keys_may_be_dotted() {
    let s = Scratch::default();
    let port = json!({"properties": {"port": {"type": "integer"}}, "required": ["port"]});
    let schema = json!({"properties": {"db": port}, "required": ["db"]}).to_string();
    let file = s.c_plugin("a.so", "a", &[&format!("-DSETTINGS=TOOLBAY_OK,{schema:?}")]).plugin_path("a.so");
    assert_fails(check(&s, &file, &[]), "settings", "--set KEY=VALUE");
    let ran = check(&s, &file, &["--set", "db=x", "--set", "db.port=5"]);
    assert!(with_status(&ran, "passed").iter().any(|(name, _)| name == "settings"), "{ran:#?}");
}

#[test]
fn a_check_that_is_stopped_leaves_no_child_and_no_file() {
    let s = Scratch::default();
    let scratch = s.outside("scratch");
    std::fs::create_dir(&scratch).unwrap();
    let file = s.c_plugin("a.so", "a", &["-DAT_LOAD=pause()"]).plugin_path("a.so");
    let mut command = s.command(&["check", file.to_str().unwrap(), "--timeout", "10m"]);
    let mut check = Started(command.env("TMPDIR", &scratch).spawn().unwrap());
    let children = || processes_with(scratch.to_str().unwrap());
    let has_loaded =
        |pid: &u32| std::fs::read_to_string(format!("/proc/{pid}/maps")).is_ok_and(|it| it.contains("/a.so"));
    eventually("a step hangs in the plugin", || children().iter().any(has_loaded));
    check.signal(rustix::process::Signal::TERM);
    assert_eq!((check.exit_code(), scratch.read_dir().unwrap().count()), (Some(130), 0));
    eventually("the sandbox's processes have followed the step", || children().is_empty());
}
