//! What a command prints, and what is left of it afterwards.

use rustix::process::Signal;
use serde_json::json;
use toolbay::Failure;
use toolbay_tests::{Scratch, Started, assert_has, eventually, processes_with};

use crate::ok;
use crate::toolkits::small_ones::SHELL;

fn sh(script: &str) -> serde_json::Value {
    json!({"args": ["sh", "-c", script]})
}

in_each_mode!(output_is_never_cut_in_silence);
fn output_is_never_cut_in_silence(s: &Scratch) {
    let host = s.toolkit("shell", SHELL, "").host();
    let text = ok(&host, "run_shell_command", sh("yes line | head -n 250"));
    assert_eq!(text, format!("[150 earlier lines were left out; raise `tail` to see them]{}", "\nline".repeat(100)));
    assert_has!(ok(&host, "run_shell_command", sh("seq 1000000 >&2")), "[999900 earlier lines", "\n999901\n");
    assert_eq!(ok(&host, "run_shell_command", json!({"args": ["seq", "5"], "tail": 2})), "4\n5");
}

in_each_mode!(a_timeout_holds_the_output_so_far);
fn a_timeout_holds_the_output_so_far(s: &Scratch) {
    let host = s.toolkit("shell", SHELL, "timeout = '2s'").host();
    let result = host.call_blocking("run_shell_command", sh("echo out; echo err >&2; sleep 80"));
    assert_eq!(result.failure(), Some(Failure::Timeout));
    assert_has!(result.to_text(), "timed out after 2s", "stdout:\nout\nstderr:\nerr");
}

in_each_mode!(a_command_never_outlives_its_host);
fn a_command_never_outlives_its_host(s: &Scratch) {
    s.toolkit("shell", SHELL, "");
    for signal in [Signal::HUP, Signal::KILL] {
        let marker = format!("50.{}{}{}", std::process::id(), s.mode as u8, signal.as_raw());
        // Under `nohup`, the host would inherit an ignored SIGHUP.
        let mut command = s.program("env");
        command.arg("--default-signal=HUP").arg(toolbay_tests::binary("toolbay")).arg("--root").arg(&s.root);
        command.args(["call", "run_shell_command", &sh(&format!("sleep {marker} & wait")).to_string()]);
        let mut host = Started(command.spawn().unwrap());
        eventually("sleep runs", || !processes_with(&format!("sleep\0{marker}")).is_empty());
        host.signal(signal);
        host.exit_code();
        eventually("sleep ends", || processes_with(&marker).is_empty());
    }
}

in_each_mode!(a_command_has_no_terminal);
fn a_command_has_no_terminal(s: &Scratch) {
    let arguments = sh("printf Pass%s word: > /dev/tty; read word < /dev/tty").to_string();
    let screen =
        s.toolkit("shell", SHELL, "").on_terminal(&["call", "run_shell_command", &arguments], &[]).exits(1).out;
    assert!(screen.contains("/dev/tty") && !screen.contains("Password:"), "{screen}");
}

#[test]
fn output_for_a_terminal_is_the_text_that_a_person_would_see() {
    let s = Scratch::default();
    let host = s.plugin("shell").host();
    let bar: String = (1..=2000).map(|done| format!("\rgot {done} of 2000")).collect();
    for (printed, seen) in [
        (bar + "\nfirst\r\nsecond\r\n", "got 2000 of 2000\nfirst\nsecond"),
        ("\x1b[1;31merror\x1b[0m:\tcafé \x1b]8;;http://x\x07link\x1b]8;;\x1b\\".to_owned(), "error:\tcafé link"),
        ("a long status\r\x1b[Kdone\nN\x08NAME".to_owned(), "done\nNAME"),
        ("one 0%\ntwo 0%\n\x1b[2A\x1b[2Kone 100%\n\x1b[2Ktwo 100%\n".to_owned(), "one 100%\ntwo 100%"),
        ("a\rb".to_owned(), "b\n[carriage returns wrote over earlier text; `tr '\\r' '\\n'` shows all of it]"),
        ("\x1b]never ends\nshown".to_owned(), "\nshown"),
    ] {
        s.write("printed", printed);
        assert_eq!(ok(&host, "run_shell_command", json!({"args": ["cat", "printed"]})), seen);
    }
}
