//! How a reload starts toolkits: side by side, once for the same inputs, and across a rename.

use std::fs;

use serde_json::json;
use toolbay::{Isolation, State};
use toolbay_tests::{Scratch, assert_has, eventually, processes_with};

use crate::hosting::reloading::{answers, during_calls, watching};
use crate::{cause, ok, status};

const EXCLUSIVE: &str = r#"-DFLAGS=",\"exclusive\":true""#;

/// C that appends a character to a file in the root.
fn note(s: &Scratch, file: &str) -> String {
    format!(r#"{{ FILE *f = fopen("{}", "a"); fputc(120, f); fclose(f); }}"#, s.root.join(file).display())
}

fn lock(s: &Scratch, file: &str) -> String {
    format!("-DLOCK=\"{}\"", s.root.join(file).display())
}

#[test]
fn a_plugin_that_hangs_at_load_holds_up_no_other() {
    for mode in [Isolation::None, Isolation::Process] {
        let s = Scratch::new(mode);
        // It is given up only long after this test's patience has ended.
        s.table("hangs", "", "timeout = '600s'").table("other", "", "");
        let host = s.builder().probe(true).watch(true).build().unwrap();
        s.c_plugin("hangs.so", "hangs", &[&format!("-DAT_LOAD={} pause()", note(&s, "loads"))]);
        eventually("it hangs", || s.read("loads") == "x");

        for answer in ["one", "two"] {
            s.c_plugin("other.so", "other", &[&format!("-DANSWER=\"{answer}\"")]);
            answers(&host, "other", answer);
        }
        assert_eq!(s.read("loads"), "x");
        s.c_plugin("hangs.so", "hangs", &[]);
        answers(&host, "hangs", "hangs");
        drop(host);
        eventually("no worker is left", || processes_with(s.outside("home").to_str().unwrap()).is_empty());
    }
}

#[test]
fn toolkits_start_side_by_side() {
    for mode in [Isolation::None, Isolation::Process] {
        let s = Scratch::new(mode);
        let names = ["a", "b", "c", "d", "e"];
        // Each fails unless all the others begin to start while it waits.
        let meet = format!(
            r#"-DAT_CREATE={} int f = open("{}", O_RDONLY); for (int waits = 0; lseek(f, 0, SEEK_END) < 5; waits++) {{
                if (waits > 3000) return (toolbay_toolkit){{NULL, NULL}}; usleep(10000); }} close(f)"#,
            note(&s, "begun"),
            s.root.join("begun").display()
        );
        for name in names {
            s.c_plugin(&format!("{name}.so"), name, &[&meet.replace('\n', " ")]).table(name, "", "");
        }
        let host = s.host();
        assert_eq!(names.map(|tool| ok(&host, tool, json!({}))), names);
    }
}

#[test]
fn one_plugins_constructor_never_runs_twice_at_once() {
    let s = Scratch::default();
    let alone = "-DAT_CREATE=static _Atomic int inside; if (inside++) return (toolbay_toolkit){NULL, NULL}; usleep(60000); inside--";
    s.c_plugin("x.so", "x", &[alone]).c_plugin("y.so", "y", &[]);
    for name in ["a", "b", "c"] {
        s.table(name, "", &format!("plugin = 'x'\nprefix = '{name}_'"));
    }
    let host = s.host();
    assert_eq!(["a_x", "b_x", "c_x", "x"].map(|tool| ok(&host, tool, json!({}))), ["x"; 4]);
}

#[test]
fn a_built_in_starts_on_the_thread_that_builds_the_host() {
    use toolbay_plugin::prelude::*;

    struct Here(std::thread::ThreadId);

    #[toolkit]
    impl Here {
        fn new() -> Self {
            Self(std::thread::current().id())
        }

        /// Tells whether this is the thread that made it.
        #[tool(inline)]
        fn is_same_thread(&self) -> bool {
            self.0 == std::thread::current().id()
        }
    }
    // What `export!` gives as `plugin()`. One binary can hold only one of those.
    let plugin = toolbay_plugin::__private::builtin::<Here>;

    let s = Scratch::default();
    let host = s.c_plugin("x.so", "x", &[]).c_plugin("y.so", "y", &[]).builder().toolkit(plugin()).build().unwrap();
    assert_eq!(ok(&host, "is_same_thread", json!({})), "true");
}

#[test]
fn a_failure_is_remembered_until_its_inputs_change() {
    let s = Scratch::default();
    let fails = [format!("-DAT_CREATE={}", note(&s, "tries")), lock(&s, "missing/lock")];
    let host = s.c_plugin("x.so", "x", &[&fails[0], &fails[1]]).host();
    let tries_after_a_reload = || {
        host.reload().unwrap();
        s.read("tries").len()
    };
    assert_eq!(tries_after_a_reload(), 1);
    s.c_plugin("y.so", "y", &[]).settings("[toolkits.y]\nprefix = 'p_'");
    assert_eq!(tries_after_a_reload(), 1);
    assert_has!(cause(&host, "x"), "did not start", "the lock is taken");

    s.settings("[toolkits.x]\nconfig.port = 1");
    assert_eq!(tries_after_a_reload(), 2);
    s.settings("\n\n[toolkits.x]\nconfig.port = 1").write("missing/lock", "");
    assert_eq!(tries_after_a_reload(), 2);
    s.write(s.plugin_path("x.so"), fs::read(s.plugin_path("x.so")).unwrap());
    assert_eq!(tries_after_a_reload(), 3);
    assert_eq!(ok(&host, "x", json!({})), "x");
}

#[test]
fn a_remembered_mistake_is_shown_at_the_line_where_it_stands_now() {
    let s = Scratch::default();
    let host = s.c_plugin("x.so", "x", &[]).settings("[toolkits.x]\nconfirm = ['y']").host();
    assert_has!(cause(&host, "x"), "line 2");
    s.settings("\n\n[toolkits.x]\nconfirm = ['y']");
    host.reload().unwrap();
    assert_has!(cause(&host, "x"), "line 4");
}

#[test]
fn a_reload_returns_only_when_the_start_that_the_watcher_began_has_ended() {
    let s = Scratch::default();
    let host = watching(&s);
    s.c_plugin("x.so", "x", &[&format!("-DAT_CREATE={} usleep(500000)", note(&s, "starts"))]);
    eventually("the watcher starts it", || s.read("starts") == "x");
    host.reload().unwrap();
    assert_eq!((ok(&host, "x", json!({})), s.read("starts")), ("x".to_owned(), "x".to_owned()));
}

in_each_mode!(a_renamed_toolkit_drops_no_call);
fn a_renamed_toolkit_drops_no_call(s: &Scratch) {
    let table =
        |name: &str| s.settings("[toolkits.x]\nenabled = false\n").table(name, "write = ['held']", "plugin = 'x'");
    let lock = lock(s.write("held/lock", ""), "held/lock");
    for flags in [&["-DAT_CREATE=usleep(100000)"][..], &[EXCLUSIVE, &lock]] {
        s.c_plugin("x.so", "x", flags);
        let host = table("m").host();
        during_calls(&host, "x", || {
            // Both ways through the alphabet, as that is the order of a plan.
            for name in ["a", "z"] {
                table(name);
                host.reload().unwrap();
                assert_eq!(status(&host, name).state, State::Ready, "{:#?}", host.catalog());
                assert_eq!(host.catalog().tool("x").unwrap().toolkit(), name);
                assert_eq!(host.catalog().statuses().len(), 2);
            }
        });
    }
}

in_each_mode!(an_exclusive_toolkit_moves_from_its_plugins_name_to_another);
fn an_exclusive_toolkit_moves_from_its_plugins_name_to_another(s: &Scratch) {
    let needs_a_port = r#"-DSETTINGS=TOOLBAY_OK,"{\"type\":\"object\",\"required\":[\"port\"]}""#;
    s.write("held/lock", "").c_plugin("x.so", "x", &[EXCLUSIVE, &lock(s, "held/lock"), needs_a_port]);
    let host = s.table("x", "write = ['held']", "config.port = 1").host();
    during_calls(&host, "x", || {
        s.settings("").table("a", "write = ['held']", "plugin = 'x'\nconfig.port = 1");
        host.reload().unwrap();
    });
    let states = [status(&host, "a").state, status(&host, "x").state];
    assert_eq!(states, [State::Ready, State::Unconfigured], "{:#?}", host.catalog());
}

in_each_mode!(an_exclusive_toolkit_that_lost_its_lock_to_another_starts_when_that_is_gone);
fn an_exclusive_toolkit_that_lost_its_lock_to_another_starts_when_that_is_gone(s: &Scratch) {
    s.write("held/lock", "").c_plugin("x.so", "x", &[EXCLUSIVE, &lock(s, "held/lock")]);
    let host = s.table("a", "write = ['held']", "plugin = 'x'").table("x", "write = ['held']", "").host();
    assert_has!(cause(&host, "x"), "the lock is taken");
    s.settings("").table("x", "write = ['held']", "");
    host.reload().unwrap();
    assert_eq!(status(&host, "x").state, State::Ready, "{:#?}", host.catalog());
}

#[test]
fn a_reload_tries_again_what_the_sandbox_refused() {
    let s = Scratch::new(Isolation::Sandbox);
    let host = s.c_plugin("x.so", "x", &[]).table("x", "write = ['out']", "").write("out/.git/config", "[").host();
    assert_has!(cause(&host, "x"), "out/.git/config", "mend that file");
    s.write("out/.git/config", "");
    host.reload().unwrap();
    assert_eq!(ok(&host, "x", json!({})), "x");
}

#[test]
fn switching_a_toolkit_off_does_not_wait_for_an_earlier_start() {
    let s = Scratch::new(Isolation::Process);
    let go = s.root.join("hang");
    let hang = format!(r#"-DAT_CREATE=if (!access("{}", F_OK)) {{ {} pause(); }}"#, go.display(), note(&s, "hangs"));
    let host = watching(s.c_plugin("x.so", "x", &[&hang]).table("x", "", ""));
    s.write("hang", "").table("a", "", "plugin = 'x'\ntimeout = '600s'");
    eventually("the other hangs", || s.read("hangs") == "x");
    s.settings(s.read(".toolbay/config.toml").replace("[toolkits.x]", "[toolkits.x]\nenabled = false"));
    eventually("it is off", || host.catalog().tools().is_empty());
}

#[test]
fn a_broken_edit_that_also_tightens_isolation_stops_the_toolkit() {
    let s = Scratch::default();
    let host = s.c_plugin("x.so", "x", &[]).host();
    for (table, state) in [("plugin = 'y'", State::Stale), ("plugin = 'y'\nisolation = 'sandbox'", State::Failed)] {
        s.settings(format!("[toolkits.x]\n{table}"));
        host.reload().unwrap();
        assert_eq!(status(&host, "x").state, state);
    }
}
