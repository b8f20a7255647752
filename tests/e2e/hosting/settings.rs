use proptest::prelude::*;
use serde_json::{Value, json};
use toolbay::State;
use toolbay_tests::{Ran, Scratch, assert_has, properties};

use crate::{cause, ok, status};

#[test]
fn one_plugin_makes_several_toolkits_each_with_its_own_tools() {
    let s = Scratch::default();
    s.plugin("kit").plugin("math").plugin("api").settings(
        "[toolkits.math]\nenabled = false\nconfig.x = '${UNSET}'\n[toolkits.kit]\ninclude = ['count', 'twin']\nexclude = ['twin']\n\
         [toolkits.b]\nplugin = 'kit'\nprefix = 'b_'\ninclude = ['count']\nreturn_direct = ['count']",
    );
    let host = s.host();
    assert_eq!(host.catalog().tools().iter().map(|tool| tool.name()).collect::<Vec<_>>(), ["b_count", "count"]);
    assert_eq!(["count", "count", "b_count"].map(|tool| ok(&host, tool, json!({}))), ["1", "2", "1"]);
    assert!(host.call_blocking("b_count", "").return_direct());
    assert_eq!([status(&host, "math").state, status(&host, "api").state], [State::Disabled, State::Unconfigured]);
    assert_has!(s.cli(&["status"]).exits(0).out, "`base_url` is missing", "[toolkits.api]");
}

#[test]
fn a_mistake_in_a_table_names_its_line_and_fails_only_that_toolkit() {
    let s = Scratch::default();
    s.plugin("math").plugin("shell");
    for (table, told) in [
        ("exlude = []", "line 3: `exlude` is not a setting here; did you mean `exclude`?"),
        (
            "confirm = [\n'list_files',\n'run_shell_comand']",
            "line 5: `confirm` names `run_shell_comand`, which is no tool of this toolkit; did you mean `run_shell_command`?",
        ),
        ("cache = { list = '1m' }", "did you mean `list_files`?"),
        ("exclude = 'list_files'", "line 3: `exclude` takes a list"),
        ("timeout = 'soon'", "line 3: `timeout` takes a time"),
        ("max_output = 0", "`max_output` takes a size"),
        ("enabled = 'false'", "true or false"),
        ("isolation = 'sandbx'", "did you mean `sandbox`?"),
        ("allow = { raed = [] }", "did you mean `read`?"),
        ("user_input = { list_files = ['dir'] }", "did you mean `directory`?"),
        ("plugin = 'shel'", "line 3: there is no plugin `shel`; did you mean `shell`?"),
        (
            "[toolkits.shell.config]\nworking_dir = '.'",
            "line 4: in `config`, `working_dir` is not known; did you mean `working_directory`?",
        ),
        ("config.working_directory = '${NOT_SET}'", "line 3: `working_directory` needs ${NOT_SET}"),
        ("config.working_directory = '..'", "outside the root"),
    ] {
        let host = s.settings(format!("\n[toolkits.shell]\n{table}")).host();
        assert_has!(cause(&host, "shell"), told);
        assert_eq!((status(&host, "shell").state, host.catalog().tools().len()), (State::Failed, 1));
    }
}

#[test]
fn a_mistake_outside_the_tables_stops_everything() {
    let s = Scratch::default();
    for (text, told) in [
        (&b"\n[toolkit.shell]"[..], "line 2: `toolkit` is not a setting here; did you mean `toolkits`?"),
        (b"[defaults]\ntimout = 1", "line 2: `timout`"),
        (b"timeout = 1", "belongs under [defaults]"),
        (b"[defaults]\n\ntoken = \"hunter2", "line 3: invalid TOML"),
        ("[defaults]\ntimeout = “5s”".as_bytes(), "curly quotes"),
        (b"\n# caf\xe9", "line 2: the text is not UTF-8"),
    ] {
        let ran = s.settings(text).cli(&["list"]).exits(2);
        assert_has!(ran.err, "config.toml", told);
        assert!(!ran.err.contains("hunter2"));
    }
}

fn note(s: &Scratch) -> Value {
    s.host().call_blocking("context", "").structured_content.clone().map_or(Value::Null, |seen| seen[5].clone())
}

#[test]
fn files_read_the_same_however_an_editor_saved_them() {
    let s = Scratch::default();
    s.plugin("kit");
    let forms: [fn(&str) -> Vec<u8>; 6] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for save in forms {
        s.settings(save("[toolkits.kit]\nconfig.note = '''é\n${A}|${B}|$${C}'''\n"));
        s.write(".toolbay/.env", save("A=one # a comment\n\n# B=no\nexport B = \"t#o\"\n"));
        assert_eq!(note(&s), "é\none|t#o|${C}");
    }
}

#[test]
fn any_text_survives_a_variable_and_an_escape() {
    let s = Scratch::default();
    s.plugin("kit");
    let check = |(literal, value): (String, String)| {
        s.write(".toolbay/.env", format!("V={}", json!(value)));
        s.settings(format!(
            "[toolkits.kit]\nconfig.note = {}",
            json!(format!("{} ${{V}}", literal.replace("${", "$${")))
        ));
        prop_assert_eq!(note(&s), json!(format!("{literal} {value}")));
        Ok(())
    };
    properties(24).run(&(r#"([$ {}V]|\$\{){0,8}"#, "[$ {}V#\"'\\\\=é\n]{0,10}"), check).unwrap();
}

#[test]
fn the_environment_comes_before_the_file_and_shows_nowhere() {
    let s = Scratch::default();
    s.write(".toolbay/.env", "KEY=from-file").toolkit("kit", "", "config.note = '${KEY}'");
    assert_has!(Ran::of(s.command(&["call", "context"]).env("KEY", "env"), "").out, r#""env""#);
    s.settings("[toolkits.kit]\nconfig = { note = '${KEY}', panic_in = 'create' }");
    assert_has!(s.cli(&["status"]).exits(1).out, "no start with ${KEY}");
}
