//! A host stays within bounds, and keeps serving, whatever its clients and its machine do.
//! `cargo xtask soak` does the same at full size.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use toolbay_tests::{HttpServer, Ran, Scratch, Started, Stdio, assert_has, binary, eventually, library, stateless};

fn call(id: usize, tool: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": stateless(json!({"name": tool}), json!({}))})
}

/// `toolbay ARGS`, after a line of shell.
fn after(s: &Scratch, line: &str, args: &[&str]) -> std::process::Command {
    let mut command = s.program("sh");
    command.args(["-c", &format!(r#"{line} && exec "$0" "$@""#)]).arg(binary("toolbay")).arg("--root").arg(&s.root);
    command.args(args);
    command
}

#[test]
fn a_huge_list_is_answered_without_being_parsed() {
    let s = Scratch::default();
    let mut session = Stdio::of(&s, &mut after(s.plugin("math"), "ulimit -v 1000000", &["serve"])).greet(json!({}));
    let zeros = format!(r#"{{"a":[{}0]}}"#, "0,".repeat(7_000_000));
    assert_has!(session.call_with_text("add", &zeros), "more than the limit of 2000000 values");
    assert_has!(session.call_with_text("nothing", &zeros), "nothing");
    session.send(format!(r#"{{"jsonrpc":"2.0","id":5,"method":"ping","params":{zeros}}}"#));
    assert_has!(session.answer_to(5), "send less");
    assert!(session.process.memory("VmHWM") < 350 << 20);
}

#[test]
fn answers_that_are_not_read_hold_further_calls_back() {
    const CALLS: usize = 150;
    let s = Scratch::default();
    let mut server = Started(s.echo_plugin().settings("[audit]\nfile = 'audit'").command(&["serve"]).spawn().unwrap());
    let requests: String = (0..CALLS).map(|id| format!("{}\n", call(id, "picture"))).collect();
    server.0.stdin.take().unwrap().write_all(requests.as_bytes()).unwrap();
    let ended = || s.read("audit").lines().count();
    eventually("a call ends", || ended() > 0);
    let mut before = 0;
    while ended() > before {
        before = ended();
        std::thread::sleep(std::time::Duration::from_secs(3));
    }
    let peak = server.memory("VmHWM") >> 20;
    assert!(ended() < CALLS && peak < 350, "{} calls ran, in {peak} MiB", ended());
    let mut first = String::new();
    BufReader::new(server.0.stdout.take().unwrap()).read_line(&mut first).unwrap();
    assert!(first.len() > 2 << 20);
}

fn head(server: &HttpServer, tool: &str, length: usize) -> TcpStream {
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let headers = "host: localhost\r\ncontent-type: application/json\r\naccept: application/json, text/event-stream\r\n\
                   mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call";
    write!(socket, "POST /mcp HTTP/1.1\r\n{headers}\r\nmcp-name: {tool}\r\ncontent-length: {length}\r\n\r\n").unwrap();
    socket
}

#[test]
fn clients_that_never_read_are_dropped_and_others_are_served() {
    let s = Scratch::default();
    let server =
        HttpServer::start(s.plugin("kit").settings("[serve]\nmax_connections = 4\n[defaults]\nmax_output = '16MiB'"));
    let mut body = call(1, "repeat");
    body["params"]["arguments"] = json!({"text": "x".repeat(1024), "times": 8192});
    let body = body.to_string();
    let _stalled = [(); 4].map(|()| {
        let mut socket = head(&server, "repeat", body.len());
        socket.write_all(body.as_bytes()).unwrap();
        socket
    });
    let status = || server.call("twin", json!({})).send().unwrap().status();
    assert_eq!(status(), 503);
    eventually("another client is served", || status() == 200);
}

#[test]
fn slow_uploads_take_bounded_memory_and_hold_no_small_request_up() {
    const SIZE: usize = 4_000_000;
    let s = Scratch::default();
    let server = HttpServer::start(s.plugin("math"));
    let almost_all = vec![b' '; SIZE - 1];
    let mut sockets: Vec<_> = (0..100).map(|_| head(&server, "add", SIZE)).collect();
    std::thread::scope(|scope| {
        for socket in &mut sockets {
            scope.spawn(|| socket.write_all(&almost_all).unwrap());
        }
        assert_has!(server.call("add", json!({"a": 2, "b": 40})).send().unwrap().text().unwrap(), "42");
    });
    assert!(server.process.memory("VmHWM") < 250 << 20);
    let last = sockets.last_mut().unwrap();
    last.write_all(b" ").unwrap();
    let mut status = [0; 12];
    last.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 503");
}

#[test]
fn a_log_that_nobody_reads_is_dropped_and_counted() {
    let s = Scratch::new(toolbay::Isolation::Process);
    let mut server = Started(s.echo_plugin().table("echo", "", "").command(&["-v", "serve"]).spawn().unwrap());
    let mut answers = BufReader::new(server.0.stdout.take().unwrap()).lines();
    let mut input = server.0.stdin.take().unwrap();
    let mut chatter = |id| {
        writeln!(input, "{}", call(id, "chatter")).unwrap();
        assert_has!(answers.next().unwrap().unwrap(), r#""isError":false"#);
    };
    (0..3).for_each(&mut chatter);
    let log = BufReader::new(server.0.stderr.take().unwrap());
    let notice = std::thread::spawn(|| log.lines().map_while(Result::ok).any(|line| line.contains("were dropped")));
    eventually("the count is logged", || {
        chatter(3);
        notice.is_finished()
    });
    assert!(notice.join().unwrap());
}

#[test]
fn workers_are_not_bounded_by_the_soft_limit_on_open_files() {
    let s = Scratch::new(toolbay::Isolation::Process);
    s.c_plugin("answer.so", "answer", &[]);
    for number in 0..30 {
        s.table(&format!("t{number}"), "", &format!("plugin = 'answer'\nprefix = 't{number}_'"));
    }
    let status = Ran::of(&mut after(&s, "ulimit -Sn 64", &["status"]), "").exits(0);
    assert_eq!(status.out.matches("ready").count(), 31);
}

#[test]
fn a_record_after_half_a_line_is_a_line_of_its_own() {
    let s = Scratch::default();
    s.plugin("math").settings("[audit]\nfile = 'audit'").write("audit", r#"{"time":"20"#);
    s.cli(&["call", "add", "a=2", "b=40"]).exits(0);
    let record: Value = serde_json::from_str(s.read("audit").lines().nth(1).unwrap()).unwrap();
    assert_eq!(record["outcome"], "ok");
}

#[test]
fn a_plugin_that_hangs_at_load_is_waited_for_once() {
    let s = Scratch::default();
    let tries = s.outside("tries");
    let hang =
        format!(r#"-DAT_LOAD=FILE *f = fopen("{}", "a"); fputs("x", f); fclose(f); sleep(600)"#, tries.display());
    s.plugin("math").settings("[defaults]\ntimeout = '1s'").c_plugin("stuck.so", "stuck", &[&hang]);
    for _ in 0..2 {
        assert_eq!(s.cli(&["call", "add", "a=2", "b=40"]).exits(0).out, "42\n");
    }
    assert_has!(s.cli(&["status"]).exits(1).out, "did not load within 5s", "touch its file");
    assert_eq!(std::fs::read(&tries).unwrap(), b"x");
    Ran::of(s.program("touch").arg(s.plugin_path("stuck.so")), "").exits(0);
    s.cli(&["status"]).exits(1);
    assert_eq!(std::fs::read(&tries).unwrap(), b"xx");
}

#[test]
fn a_large_file_of_junk_is_refused_without_being_copied() {
    let s = Scratch::default();
    std::fs::File::create(s.plugin_path("x.so")).unwrap().set_len(600 << 20).unwrap();
    // Writing a copy would end the process.
    assert_has!(Ran::of(&mut after(&s, "ulimit -f 1000", &["status"]), "").exits(1).out, "not a shared library");
}

#[test]
fn a_second_install_says_that_it_waits() {
    let s = Scratch::default();
    let lock =
        std::fs::File::open(s.write(".toolbay/installed/.lock", "").root.join(".toolbay/installed/.lock")).unwrap();
    lock.lock().unwrap();
    let mut install = Started(s.command(&["install", "--yes"]).arg(library("math")).spawn().unwrap());
    let mut said = BufReader::new(install.0.stderr.take().unwrap()).lines();
    assert_has!(said.next().unwrap().unwrap(), "waiting");
    lock.unlock().unwrap();
    assert_eq!(install.exit_code(), Some(0));
}

#[test]
fn a_plugin_can_be_removed_from_a_full_disk() {
    let s = Scratch::default();
    let script = r#"set -e; mkdir disk; mount -t tmpfs -o size=1m tmpfs disk
        "$0" --root disk install --yes --isolation none --set prefix=my_ "$1"
        ! cat /dev/zero > disk/filler
        "$0" --root disk remove answer; cat disk/.toolbay/toolbay.lock"#;
    s.c_plugin("answer.so", "answer", &[]);
    let mut command = s.program("unshare");
    command.args(["-Urm", "sh", "-c", script]).arg(binary("toolbay")).arg(s.plugin_path("answer.so"));
    let ran = Ran::of(&mut command, "").exits(0);
    assert_has!(ran.err, "No space left", "Removed answer");
    assert!(!ran.out.contains("answer"));
}
