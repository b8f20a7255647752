//! The `files` plugin.

use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::atomic::{AtomicBool, Ordering};

use proptest::prelude::*;
use serde_json::json;
use toolbay::{Content, Host};
use toolbay_tests::{Scratch, Stdio, assert_has, properties};

use crate::{err, ok};

fn files(s: &Scratch) -> Host {
    s.toolkit("files", "write = ['.']", "").host()
}

in_each_mode!(no_path_or_link_leads_out_of_the_folder);
fn no_path_or_link_leads_out_of_the_folder(s: &Scratch) {
    s.write("work/in.txt", "inside").write("beside.txt", "secret").write(s.outside("far/secret.txt"), "secret");
    for (target, link) in [
        (s.outside("far"), "far"),
        ("../beside.txt".into(), "up"),
        (s.outside("new"), "dangling"),
        (s.root.join("work/in.txt"), "alias"),
    ] {
        symlink(target, s.root.join("work").join(link)).unwrap();
    }
    let host = s.toolkit("files", "write = ['work']", "config.folder = 'work'").host();
    assert_eq!(ok(&host, "read_file", json!({"path": "alias"})), "inside");
    assert_eq!(ok(&host, "read_file", json!({"path": s.root.join("work/in.txt")})), "inside");
    for path in [
        json!("../beside.txt"),
        json!("up"),
        json!("far/secret.txt"),
        json!("a/../../beside.txt"),
        json!(s.root.join("beside.txt")),
        json!("dangling"),
        json!("far/new"),
    ] {
        err(&host, "read_file", json!({"path": path}));
        err(&host, "write_file", json!({"path": path, "content": "x"}));
        err(&host, "edit_file", json!({"path": path, "old": "secret", "new": "x"}));
        err(&host, "move_file", json!({"source": "in.txt", "destination": path}));
    }
    assert_has!(ok(&host, "grep", json!({"pattern": "secret"})), "No lines match");
    assert_has!(ok(&host, "find_files", json!({"glob": "secret.txt"})), "No files match");
    assert_has!(err(&host, "find_files", json!({"glob": "../*"})), "outside");
    assert!(s.read("beside.txt") == "secret" && !s.outside("new").exists() && !s.outside("far/new").exists());
}

in_each_mode!(an_edit_is_literal_keeps_all_else_and_says_what_is_near);
fn an_edit_is_literal_keeps_all_else_and_says_what_is_near(s: &Scratch) {
    s.write("run.sh", b"caf\xe9\r\nprice = 1\r\nmixed\nsame\r\nsame\r\n");
    fs::set_permissions(s.root.join("run.sh"), fs::Permissions::from_mode(0o751)).unwrap();
    let host = files(s);
    let edit = |old: &str, new: &str| json!({"path": "run.sh", "old": old, "new": new});
    let diff = ok(&host, "edit_file", edit("price = 1\nmixed", "price = $1 $& \\1\nmore\nmixed"));
    assert_has!(diff, "@@ -1,5 +1,6 @@", "-price = 1\r\n", "+price = $1 $& \\1\r\n");
    assert_eq!(
        fs::read(s.root.join("run.sh")).unwrap(),
        b"caf\xe9\r\nprice = $1 $& \\1\r\nmore\r\nmixed\nsame\r\nsame\r\n"
    );
    assert_eq!(s.root.join("run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o751);
    assert_has!(err(&host, "edit_file", edit("same", "x")), "at lines 5, 6");
    assert_has!(err(&host, "edit_file", edit("  more\n\tmixed", "x")), "starts at line 3", "only in its spaces");

    ok(&host, "write_file", json!({"path": "run.sh", "content": "a\nb\n"}));
    assert_eq!(s.read("run.sh"), "a\r\nb\r\n");
    ok(&host, "write_file", json!({"path": "new/deep/a.txt", "content": "a\n"}));
    assert_has!(
        err(&host, "move_file", json!({"source": "run.sh", "destination": "new/deep/a.txt"})),
        "exists already"
    );
    ok(&host, "move_file", json!({"source": "new/deep", "destination": "other/place"}));
    assert_eq!(ok(&host, "read_file", json!({"path": "."})), "new/\nother/\nrun.sh\n");
    for path in [".toolbay/config.toml", ".git/hooks/pre-commit"] {
        err(&host, "write_file", json!({"path": path, "content": "x"}));
    }
}

in_each_mode!(files_are_read_by_their_kind_and_found_by_name_and_text);
fn files_are_read_by_their_kind_and_found_by_name_and_text(s: &Scratch) {
    let png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    s.write("a.png", png)
        .write("a.zip", b"PK\x03\x04\0\0")
        .write("wide.txt", b"\xff\xfeh\0\xe9\0\n\0")
        .write("empty", "");
    s.write("src/a.py", "one\r\ntwo\r\nthree")
        .write("src/deep/b.py", "two\n")
        .write("build/c.py", "two")
        .write(".gitignore", "build\n");
    s.sh("mkfifo pipe");
    let host = files(s);
    let read = |path: &str| ok(&host, "read_file", json!({"path": path}));
    assert_eq!(host.call_blocking("read_file", json!({"path": "a.png"})).content, [Content::image(png, "image/png")]);
    assert_has!(read("a.zip"), "binary file (application/zip, 6 bytes)");
    assert_eq!([read("wide.txt"), read("empty")], ["hé\n", "[It is empty.]"]);
    assert_has!(err(&host, "read_file", json!({"path": "pipe"})), "not a file");
    assert_eq!(
        ok(&host, "read_file", json!({"path": "src/a.py", "offset": 2, "limit": 1})),
        "two\r\n[Lines 2 to 2. To go on, pass offset=3.]"
    );
    assert_has!(err(&host, "read_file", json!({"path": "src/a.py", "offset": 4})), "only 3 lines");

    let find = |glob: &str| ok(&host, "find_files", json!({"glob": glob}));
    assert_eq!(
        [find("*.py"), find("src/*.py"), find("src/deep")],
        ["src/a.py\nsrc/deep/b.py", "src/a.py", "src/deep/b.py"]
    );
    assert_eq!(ok(&host, "find_files", json!({"glob": "c.py", "ignored": true})), "build/c.py");
    assert_eq!(ok(&host, "grep", json!({"pattern": "^two$|hé"})), "src/a.py:2:two\nsrc/deep/b.py:1:two\nwide.txt:1:hé");
    assert_has!(ok(&host, "grep", json!({"pattern": "isolation", "ignored": true})), "No lines match");
    assert_has!(err(&host, "grep", json!({"pattern": "f("})), "no regular expression");
    s.write("many.txt", "hit\n".repeat(500));
    assert_has!(ok(&host, "grep", json!({"pattern": "hit", "glob": "*.txt"})), "the first 200 of 500 lines");
}

#[test]
fn read_only_takes_away_the_tools_and_the_grant() {
    let s = &Scratch::default();
    assert_has!(s.cli(&["install", "files", "--yes", "--set", "read_only=true"]).exits(0).err, "read");
    let status = crate::status(&s.host(), "files");
    assert_eq!(status.tools, ["read_file", "find_files", "grep"]);
    assert_eq!((status.granted().read.clone(), status.granted().write.len()), (vec![".".to_owned()], 0));
}

#[test]
fn a_folder_that_is_swapped_for_a_link_meanwhile_leads_nowhere() {
    let s = &Scratch::default();
    s.write("dir/a.txt", "inside").write(s.outside("far/a.txt"), "secret");
    symlink(s.outside("far"), s.root.join("link")).unwrap();
    let host = files(s);
    let is_over = AtomicBool::new(false);
    let answers: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                let (here, swap) = (rustix::fs::CWD, rustix::fs::RenameFlags::EXCHANGE);
                rustix::fs::renameat_with(here, s.root.join("dir"), here, s.root.join("link"), swap).unwrap();
            }
        });
        let answers = (0..1500).map(|_| {
            host.call_blocking("write_file", json!({"path": "dir/new.txt", "content": "x"}));
            host.call_blocking("read_file", json!({"path": "dir/a.txt"})).to_text()
        });
        let answers = answers.collect();
        is_over.store(true, Ordering::Relaxed);
        answers
    });
    assert!(answers.contains(&"inside".to_owned()) && !answers.contains(&"secret".to_owned()));
    assert_eq!(fs::read_dir(s.outside("far")).unwrap().count(), 1);
}

#[test]
fn a_part_of_a_gigabyte_takes_little_memory() {
    let s = &Scratch::default();
    let mut file = fs::File::create(s.root.join("huge.log")).unwrap();
    file.write_all("first line\n".repeat(1000).as_bytes()).unwrap();
    file.seek(SeekFrom::Start(1 << 30)).and_then(|_| file.write_all(b"\nlast line\n")).unwrap();
    let mut session = Stdio::open(s.toolkit("files", "", ""), &[], json!({}));
    let before = session.process.memory("VmHWM");
    assert_eq!(session.call("read_file", json!({"path": "huge.log", "offset": 1002})), "last line\n");
    assert!(session.process.memory("VmHWM") < before * 2, "{before} became {}", session.process.memory("VmHWM"));
}

#[test]
fn the_parts_of_any_file_add_up_to_it_and_an_edit_changes_only_its_passage() {
    let s = &Scratch::default();
    let host = files(s);
    let line = ("[a-cé🙂 ]{0,6}", prop_oneof![9 => Just(1), 1 => 9000..30_000usize], "\r?\n");
    let run = properties(40).run(&(prop::collection::vec(line, 1..12), 1..6u64), |(lines, limit)| {
        let text: String = lines.iter().map(|(words, times, end)| words.repeat(*times) + end).collect();
        s.write("a.txt", &text);
        let mut whole = String::new();
        let mut place = json!({"path": "a.txt", "limit": limit});
        loop {
            let part = ok(&host, "read_file", place.clone());
            let Some((shown, note)) = part.split_once("[Line") else {
                prop_assert_eq!(whole + &part, text.clone());
                break;
            };
            let number = |name: &str| {
                note.split_once(name)
                    .map_or(0, |(_, rest)| rest.split([' ', '.']).next().unwrap().parse::<u64>().unwrap())
            };
            whole += if note.contains("column=") { &shown[..shown.len() - 1] } else { shown };
            (place["offset"], place["column"]) = (number("offset=").into(), number("column=").into());
        }
        s.write("a.txt", format!("{text}<X>\r\n<Y>{text}"));
        ok(&host, "edit_file", json!({"path": "a.txt", "old": "X>\n<Y", "new": "1\n2"}));
        prop_assert_eq!(s.read("a.txt"), format!("{text}<1\r\n2>{text}"));
        Ok(())
    });
    run.unwrap();
}

#[test]
fn odd_names_charsets_and_bytes_are_not_misread() {
    let s = &Scratch::default();
    s.write("app/[id]/page.tsx", "needle")
        .write("crashed.log", "a\0\0\nneedle")
        .write("min.js", "x".repeat(900) + "needle");
    s.write("old.txt", b"caf\xe9 1\n".repeat(20_000)).write("wide.txt", b"\xff\xfea\0\r\0\n\0");
    let host = files(s);
    for glob in ["app/[id]/page.tsx", "app/[id]", "app/[id]/*.tsx"] {
        assert_eq!(ok(&host, "find_files", json!({"glob": glob})), "app/[id]/page.tsx");
    }
    assert_has!(ok(&host, "grep", json!({"pattern": "needle"})), "crashed.log: [it matches", "xxneedle");
    assert_has!(ok(&host, "read_file", json!({"path": "old.txt", "limit": 20_000})), "To go on, pass offset=");
    assert_has!(err(&host, "edit_file", json!({"path": "old.txt", "old": "1", "new": "é"})), "not UTF-8");
    assert_has!(ok(&host, "write_file", json!({"path": "wide.txt", "content": "b\n"})), "UTF-8 now");
    assert_eq!(s.read("wide.txt"), "b\r\n");
    assert_has!(err(&host, "write_file", json!({"path": "new/", "content": ""})), "names a folder");
    assert_has!(err(&host, "move_file", json!({"source": "min.js", "destination": "new/"})), "names a folder");
    assert_has!(err(&host, "write_file", json!({"path": "~/notes", "content": ""})), "not expanded");
}
