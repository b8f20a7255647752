//! The `files` plugin beside other programs, and when it is killed.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{XattrFlags, getxattr, setxattr};
use serde_json::json;
use toolbay_tests::{Ran, Scratch, Stdio, assert_has, cc};

use crate::{err, ok};

fn files(s: &Scratch) -> &Scratch {
    s.toolkit("files", "write = ['.']", "")
}

fn names_in_root(s: &Scratch) -> String {
    s.sh("ls -A | grep -v .toolbay | xargs")
}

/// As Linux stores `user::rw-, user:1234:r--, group::---, mask::r--, other::---`.
fn acl() -> Vec<u8> {
    let entries: [(u16, u16, u32); 5] = [(1, 6, !0), (2, 4, 1234), (4, 0, !0), (16, 4, !0), (32, 0, !0)];
    let entry = |(tag, rights, id): (u16, u16, u32)| {
        [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    [2, 0, 0, 0].into_iter().chain(entries.into_iter().flat_map(entry)).collect()
}

fn attribute(s: &Scratch, file: &str, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 256];
    getxattr(s.root.join(file), name, &mut value[..]).ok().map(|length| value[..length].to_vec())
}

in_each_mode!(two_servers_lose_none_of_each_others_edits);
fn two_servers_lose_none_of_each_others_edits(s: &Scratch) {
    files(s).write("a.txt", (0..400).map(|line| format!("<{line}>\n")).collect::<String>());
    let sessions = [(); 2].map(|()| Stdio::open(s, &[], json!({})));
    std::thread::scope(|scope| {
        for (first, mut session) in sessions.into_iter().enumerate() {
            scope.spawn(move || {
                for line in (first..400).step_by(2) {
                    let edit = json!({"path": "a.txt", "old": format!("<{line}>"), "new": format!("[{line}]")});
                    assert_has!(session.call("edit_file", edit), format!("+[{line}]"));
                }
            });
        }
    });
    assert_eq!(s.read("a.txt"), (0..400).map(|line| format!("[{line}]\n")).collect::<String>());
    assert_eq!(names_in_root(s), "a.txt\n");
}

in_each_mode!(an_edit_leaves_who_may_reach_the_file_and_its_other_names);
fn an_edit_leaves_who_may_reach_the_file_and_its_other_names(s: &Scratch) {
    const ACL: &str = "system.posix_acl_access";
    for name in ["shared", "tagged", "linked", "plain"] {
        s.write(name, "one\n");
    }
    setxattr(s.root.join("shared"), ACL, &acl(), XattrFlags::empty()).unwrap();
    setxattr(s.root.join("tagged"), "user.origin", b"mail", XattrFlags::empty()).unwrap();
    // A new file would inherit this.
    setxattr(&s.root, "system.posix_acl_default", &acl(), XattrFlags::empty()).unwrap();
    s.sh("ln linked twin; chmod 664 plain");
    let access = |name: &str| {
        let metadata = s.root.join(name).metadata().unwrap();
        (metadata.mode(), metadata.uid(), metadata.gid(), attribute(s, name, ACL), attribute(s, name, "user.origin"))
    };
    let host = files(s).host();
    for name in ["shared", "tagged", "linked", "plain"] {
        let before = access(name);
        ok(&host, "edit_file", json!({"path": name, "old": "one", "new": "a longer one"}));
        ok(&host, "write_file", json!({"path": name, "content": "2\n"}));
        assert_eq!((access(name), s.read(name)), (before, "2\n".to_owned()), "{name}");
    }
    assert_eq!(s.read("twin"), "2\n");
    assert_eq!(names_in_root(s), "linked plain shared tagged twin\n");
}

#[test]
fn a_persons_save_is_never_lost_to_an_edit() {
    for saves_by_rename in [true, false] {
        let s = &Scratch::default();
        let host = files(s).write("a.txt", "save 0\nx").host();
        let is_over = AtomicBool::new(false);
        let (lost, conflicts) = std::thread::scope(|scope| {
            let model = scope.spawn(|| {
                let mut conflicts = 0;
                while !is_over.load(Ordering::Relaxed) {
                    for (old, new) in [("x", "y"), ("y", "x")] {
                        let result = host.call_blocking("edit_file", json!({"path": "a.txt", "old": old, "new": new}));
                        conflicts += usize::from(result.to_text().contains("another program changed it meanwhile"));
                    }
                }
                conflicts
            });
            let is_lost = |save: &u32| {
                let text = format!("save {save}\nx");
                if saves_by_rename {
                    s.write("a.txt", text);
                } else {
                    fs::write(s.root.join("a.txt"), text).unwrap();
                }
                std::thread::sleep(std::time::Duration::from_millis(u64::from(save % 7)));
                // An edit that has lost the race undoes itself.
                let began = std::time::Instant::now();
                while !s.read("a.txt").starts_with(&format!("save {save}\n")) {
                    if began.elapsed() > toolbay_tests::PATIENCE {
                        return true;
                    }
                }
                false
            };
            let lost = (1..400).find(is_lost);
            is_over.store(true, Ordering::Relaxed);
            (lost, model.join().unwrap())
        });
        assert_eq!(lost, None);
        assert!(conflicts > 0, "no edit met a save");
    }
}

#[test]
fn a_program_that_holds_the_file_open_goes_on_writing_to_it() {
    let s = &Scratch::default();
    let host = files(s).write("a.log", "one\n").host();
    let mut log = fs::File::options().append(true).open(s.root.join("a.log")).unwrap();
    ok(&host, "edit_file", json!({"path": "a.log", "old": "one", "new": "first"}));
    std::io::Write::write_all(&mut log, b"second\n").unwrap();
    assert_eq!(s.read("a.log"), "first\nsecond\n");
}

#[test]
fn the_new_text_is_on_disk_before_it_has_a_name_and_a_kill_leaves_no_draft() {
    let s = &Scratch::default();
    files(s).write("a.txt", "one").cli(&["list"]).exits(0);
    cc("kill_at.c", &s.outside("kill_at.so"), &[]);
    // The command itself renames and syncs nothing once it has loaded the plugin before.
    let mut edit = s.command(&["call", "edit_file", "path=a.txt", "old=one", "new=two"]);
    Ran::of(edit.env("LD_PRELOAD", s.outside("kill_at.so")).env("KILL_AT", "1"), "").exits(-1);
    assert_eq!((s.read("a.txt").as_str(), names_in_root(s).as_str()), ("one", "a.txt\n"));
    Ran::of(edit.env("KILL_AT", "2"), "").exits(0);
    assert_eq!(s.read("a.txt"), "two");
}

#[test]
fn an_edit_in_a_very_long_line_gives_a_short_diff() {
    let s = &Scratch::default();
    let half = "é".repeat(10_000_000);
    let host = files(s).write("min.js", format!("{half}abc{half}")).host();
    let diff = ok(&host, "edit_file", json!({"path": "min.js", "old": "abc", "new": "xyz"}));
    assert_has!(diff, "-…é", "éabcé", "éxyzé");
    assert!(diff.len() < 5000 && s.read("min.js") == format!("{half}xyz{half}"));
}

#[test]
fn a_name_is_found_however_its_accents_are_stored_and_another_charset_is_named() {
    let s = &Scratch::default();
    s.write("re\u{301}sume\u{301}s/cafe\u{301}.txt", "one").write("old.txt", b"fa\xe7ade");
    let host = files(s).plugin("shell").host();
    assert_eq!(ok(&host, "list_files", json!({"directory": "résumés"})), "cafe\u{301}.txt");
    ok(&host, "write_file", json!({"path": "résumés/café.txt", "content": "two"}));
    assert_eq!(s.read("re\u{301}sume\u{301}s/cafe\u{301}.txt"), "two");
    for glob in ["café.*", "résumés/*.txt", "*/cafe\u{301}*"] {
        assert_eq!(ok(&host, "find_files", json!({"glob": glob})), "re\u{301}sume\u{301}s/cafe\u{301}.txt");
    }
    assert_has!(
        err(&host, "move_file", json!({"source": "old.txt", "destination": "résumés/café.txt"})),
        "exists already"
    );
    assert_has!(ok(&host, "grep", json!({"pattern": "façade"})), "not UTF-8", "old.txt");
    assert!(!ok(&host, "grep", json!({"pattern": "two"})).contains("old.txt"));
}
