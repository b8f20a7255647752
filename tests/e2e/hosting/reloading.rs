use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use serde_json::json;
use toolbay::{Call, Host, State};
use toolbay_tests::{PATIENCE, Scratch, Stdio, assert_has, cc, eventually, library};

use crate::{cause, ok, status};

/// The kit, answering with other three letters.
pub fn kit_build(name: &str) -> Vec<u8> {
    static KIT: LazyLock<(Vec<u8>, usize)> = LazyLock::new(|| {
        let bytes = fs::read(library("kit")).unwrap();
        let at = bytes.windows(9).position(|window| window == b"BUILD-one").unwrap();
        (bytes, at + 6)
    });
    let mut bytes = KIT.0.clone();
    bytes[KIT.1..][..3].copy_from_slice(name.as_bytes());
    bytes
}

pub fn watching(s: &Scratch) -> Host {
    s.builder().watch(true).build().unwrap()
}

#[track_caller]
pub fn answers(host: &Host, tool: &str, expected: &str) {
    eventually(expected, || host.call_blocking(tool, "").to_text() == expected);
}

/// Runs `change` while `tool` is called again and again. No call may fail.
pub fn during_calls(host: &Host, tool: &str, change: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        let changing = scope.spawn(change);
        while !changing.is_finished() {
            ok(host, tool, json!({}));
            std::thread::sleep(Duration::from_millis(1));
        }
    });
}

in_each_mode!(a_running_call_ends_on_the_old_build_and_others_keep_their_state);
fn a_running_call_ends_on_the_old_build_and_others_keep_their_state(s: &Scratch) {
    s.write(s.plugin_path("kit.so"), kit_build("one")).table("kit", "", "").c_plugin("x.so", "x", &[]);
    let (host, (sender, started)) = (watching(s), mpsc::channel());
    assert_eq!(ok(&host, "count", json!({})), "1");
    s.c_plugin("x.so", "x", &["-DANSWER=\"new\""]).settings(s.read(".toolbay/config.toml") + "exclude = ['twin']");
    answers(&host, "x", "new");
    eventually("the settings apply", || host.catalog().tool("twin").is_none());
    assert_eq!(ok(&host, "count", json!({})), "2");

    std::thread::scope(|scope| {
        let slow = Call::new("build", json!({"ms": 1500})).on_event(move |_| sender.send(()).unwrap());
        let running = scope.spawn(|| host.run_blocking(slow));
        started.recv_timeout(PATIENCE).unwrap();
        s.write(s.plugin_path("kit.so"), kit_build("two"));
        answers(&host, "build", "two");
        assert_eq!(running.join().unwrap().to_text(), "one");
    });
}

in_each_mode!(copying_onto_the_loaded_file_fails_no_call);
fn copying_onto_the_loaded_file_fails_no_call(s: &Scratch) {
    let host = watching(s.write(s.plugin_path("kit.so"), kit_build("one")).table("kit", "", ""));
    during_calls(&host, "build", || {
        for name in ["one", "two", "six"] {
            fs::write(s.plugin_path("kit.so"), kit_build(name)).unwrap();
            answers(&host, "build", name);
        }
    });
}

in_each_mode!(an_exclusive_toolkit_stops_before_its_successor_starts);
fn an_exclusive_toolkit_stops_before_its_successor_starts(s: &Scratch) {
    let build = |answer: &str, lock: &str| {
        let (lock, answer) = (format!("-DLOCK=\"{}\"", s.root.join(lock).display()), format!("-DANSWER=\"{answer}\""));
        s.c_plugin("x.so", "x", &[r#"-DFLAGS=",\"exclusive\":true""#, &lock, &answer, "-DIN_CALL=usleep(20000)"])
    };
    let host = watching(build("one", "held/lock").write("held/lock", "").table("x", "write = ['held']", ""));
    during_calls(&host, "x", || {
        build("two", "held/lock");
        answers(&host, "x", "two");
        build("bad", "no/such/folder");
        eventually("the update fails", || status(&host, "x").state == State::Stale);
    });
    assert_eq!(ok(&host, "x", json!({})), "two");
}

in_each_mode!(an_old_build_leaves_no_thread_descriptor_or_process);
fn an_old_build_leaves_no_thread_descriptor_or_process(s: &Scratch) {
    let mut session = Stdio::open(
        s.write(s.plugin_path("kit.so"), kit_build("one")).table("kit", "", "include = ['spawn']"),
        &[],
        json!({}),
    );
    // What answers this starts late, and has threads of its own.
    eventually("it reports", || s.cli(&["status", "--running"]).out.contains("kit"));
    let mut swap = |name: &str| {
        let loads = session.log().matches("ready").count();
        s.write(s.plugin_path("kit.so"), kit_build(name));
        eventually("it loads", || session.log().matches("ready").count() > loads);
        assert_eq!(session.call("spawn", json!({"ms": 0})), "slept");
        std::thread::sleep(Duration::from_millis(100));
        [session.process.count("task"), session.process.count("fd")]
    };
    let before = swap("two");
    for name in ["abc", "def", "ghi"] {
        swap(name);
    }
    eventually("all is released", || {
        session.process.count("task") <= before[0] && session.process.count("fd") <= before[1]
    });
    eventually("one worker is left", || toolbay_tests::processes_with(s.outside("home").to_str().unwrap()).len() <= 3);
}

#[test]
fn half_a_file_leaves_the_old_build_serving_and_the_whole_loads_once() {
    let s = Scratch::default();
    let mut session = Stdio::open(s.write(s.plugin_path("kit.so"), kit_build("one")), &[], json!({}));
    let (new, mut file) = (kit_build("two"), fs::File::create(s.plugin_path("kit.so")).unwrap());
    file.write_all(&new[..new.len() / 2]).unwrap();
    eventually("the cause is logged", || session.log().contains("incomplete"));
    assert_eq!(session.call("build", json!({})), "one");
    file.write_all(&new[new.len() / 2..]).unwrap();
    eventually("the new build serves", || session.call("build", json!({})) == "two");
    assert_eq!(session.log().matches("printed at load").count(), 2);
}

#[test]
fn a_broken_update_leaves_the_last_good_one() {
    let s = Scratch::default();
    let host = watching(s.c_plugin("x.so", "x", &[]).settings("[toolkits.x]\nprefix = 'p_'"));
    let is_stale =
        |why: &str| eventually(why, || status(&host, "x").state == State::Stale && cause(&host, "x").contains(why));
    during_calls(&host, "p_x", || {
        s.c_plugin("x.so", "x", &["-DLINKED"]);
        is_stale("undefined symbol");
        s.c_plugin("x.so", "x", &[]).c_plugin("y.so", "x", &["-DANSWER=\"rival\""]);
        is_stale("both hold");
        assert_eq!(ok(&host, "p_x", json!({})), "x");
        fs::remove_file(s.plugin_path("y.so")).unwrap();
        s.settings("[toolkits.x]\nprefx = 'q_'");
        is_stale("`prefx`");
        s.settings("[toolkits.x");
        eventually("the fault shows", || host.catalog().settings_fault().is_some());
    });
    assert_has!(host.catalog().settings_fault().unwrap(), "line 1");
    s.settings("");
    answers(&host, "x", "x");
}

#[test]
fn a_plugins_folder_is_followed_wherever_it_goes() {
    let s = Scratch::default();
    fs::remove_dir_all(s.root.join(".toolbay")).unwrap();
    let (host, folder) = (watching(&s), s.root.join(".toolbay/plugins"));
    let gone = || eventually("it goes", || host.catalog().tools().is_empty());
    for _ in 0..2 {
        s.c_plugin("x.so", "x", &[]);
        answers(&host, "x", "x");
        fs::remove_dir_all(&folder).unwrap();
        gone();
    }
    for (release, answer) in [("r1", "one"), ("r2", "two")] {
        cc("answer.c", &s.outside(release).join("x.so"), &["-DNAME=\"x\"", &format!("-DANSWER=\"{answer}\"")]);
        std::os::unix::fs::symlink(s.outside(release), s.outside("link")).unwrap();
        fs::rename(s.outside("link"), &folder).unwrap();
        answers(&host, "x", answer);
    }
    cc("answer.c", &s.outside("target/y.so"), &["-DNAME=\"y\""]);
    std::os::unix::fs::symlink(s.outside("target/y.so"), folder.join("y.so")).unwrap();
    answers(&host, "y", "y");
    cc("answer.c", &s.outside("target/y.so"), &["-DNAME=\"y\"", "-DANSWER=\"rebuilt\""]);
    answers(&host, "y", "rebuilt");
    fs::remove_dir_all(s.root.join(".toolbay")).unwrap();
    gone();
}

#[test]
fn an_app_hears_of_changes_by_events_or_by_polling() {
    for polls in [false, true] {
        let s = Scratch::default();
        let host = if polls { s.builder().poll(Duration::from_millis(20)).build().unwrap() } else { watching(&s) };
        let mut changes = host.subscribe();
        s.c_plugin("x.so", "x", &[]);
        assert!(changes.next_blocking().unwrap().tool("x").is_some());
        host.reload().unwrap();
        drop(host);
        assert!(changes.next_blocking().is_none());
    }
}

#[test]
fn an_idle_server_never_wakes() {
    let s = Scratch::default();
    let mut session = Stdio::open(s.plugin("math"), &[], json!({}));
    assert_eq!(session.call("add", json!({"a": 1, "b": 2})), "3");
    let switches = || -> Vec<String> {
        let tasks = fs::read_dir(format!("/proc/{}/task", session.process.0.id())).unwrap().flatten();
        tasks
            .filter_map(|task| {
                Some(fs::read_to_string(task.path().join("status")).ok()?.split_once("\nvoluntary_ctxt")?.1.to_owned())
            })
            .collect()
    };
    eventually("a quiet spell, longer than any polling interval", || {
        let before = switches();
        std::thread::sleep(Duration::from_millis(1500));
        before == switches()
    });
}

#[test]
fn a_hundred_swaps_fail_no_call_and_answer_none_twice() {
    let s = Scratch::default();
    let mut session = Stdio::open(s.write(s.plugin_path("kit.so"), kit_build("000")), &[], json!({}));
    let (mut sent, mut answered, mut builds) = (0, HashSet::new(), HashSet::new());
    while builds.len() <= 100 {
        while sent - answered.len() < 8 {
            let (name, ms) = (["build", "spawn"][sent % 2], sent % 7 * 10);
            session.begin("tools/call", json!({"name": name, "arguments": {"ms": ms}}));
            sent += 1;
        }
        let answer = session.wait(|message| message.get("id").is_some());
        assert_eq!(answer["result"]["isError"], false, "{answer}");
        assert!(answered.insert(answer["id"].as_u64().unwrap()) && sent < 200_000);
        let text = answer["result"]["content"][0]["text"].as_str().unwrap();
        if text != "slept" && builds.insert(text.to_owned()) {
            s.write(s.plugin_path("kit.so"), kit_build(&format!("{:03}", builds.len())));
        }
    }
    for answer in session.finish() {
        assert!(answer["result"]["isError"] == false && answered.insert(answer["id"].as_u64().unwrap()), "{answer}");
    }
    assert_eq!(answered.len(), sent);
}
