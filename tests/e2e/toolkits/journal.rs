use serde_json::json;
use toolbay_tests::{Ran, Scratch, Stdio, assert_has};

use crate::{err, ok};

const ALLOW: &str = "write = ['journal'], env = ['TZ']";

in_each_mode!(entries_have_the_documented_form_in_local_time);
fn entries_have_the_documented_form_in_local_time(s: &Scratch) {
    s.toolkit("journal", ALLOW, "");
    let far = |mut command: std::process::Command| Ran::of(command.env("TZ", "XYZ-13:45"), "").exits(0).out;
    let now = || {
        far({
            let mut date = s.program("date");
            date.arg("+%F %H:%M");
            date
        })
    };
    // Again if a minute ended meanwhile.
    let (now, answer) = std::iter::repeat_with(|| {
        let _ = std::fs::remove_dir_all(s.root.join("journal"));
        let (before, answer) = (now(), far(s.command(&["call", "add_journal_entry", "content=One.\nTwo."])));
        far(s.command(&["call", "add_journal_entry", "content=Three.", "mood=very\nglad"]));
        (before == now()).then_some((before, answer))
    })
    .flatten()
    .next()
    .unwrap();
    let (date, time) = now.trim().split_once(' ').unwrap();
    assert_eq!(answer, format!("Added journal entry to {date}.md\n"));
    let expected =
        format!("# Journal - {date}\n\n### {time}\n\nOne.\nTwo.\n\n---\n\n### {time} (very glad)\n\nThree.\n\n---\n\n");
    assert_eq!(s.read(&format!("journal/{date}.md")), expected);
    assert_eq!(far(s.command(&["call", "read_journal", &format!("date={date}")])), expected);
    assert_has!(s.cli(&["call", "read_journal", "date=../x"]).exits(1).err, "YYYY-MM-DD");
}

in_each_mode!(reminders_live_in_a_file_that_people_can_edit);
fn reminders_live_in_a_file_that_people_can_edit(s: &Scratch) {
    let edited = "\u{feff}# Mine\r\n\r\nA note.\r* [ ] #7 2001-02-03 04:05 Old thing\r\n- [ ] no number";
    let host = s.write("journal/reminders.md", edited).toolkit("journal", ALLOW, "").host();
    let add = |due: &str| json!({"text": "Buy\ntea", "due": due});
    assert_eq!(ok(&host, "add_reminder", add("2999-01-02T03:04")), "Added reminder #8, due 2999-01-02 03:04");
    assert_eq!(
        ok(&host, "list_reminders", json!({})),
        "#7 2001-02-03 04:05 Old thing (overdue)\n#8 2999-01-02 03:04 Buy tea\nno number"
    );
    ok(&host, "complete_reminder", json!({"id": 7}));
    assert_eq!(
        s.read("journal/reminders.md"),
        edited.replace("[ ] #7", "[x] #7") + "\n- [ ] #8 2999-01-02 03:04 Buy tea\n"
    );
    assert!(!ok(&host, "list_reminders", json!({})).contains("Old"));
    assert_has!(ok(&host, "list_reminders", json!({"include_completed": true})), "Old thing (done)");
    assert_has!(err(&host, "complete_reminder", json!({"id": 99})), "no reminder #99");
    for (due, time) in [
        ("Tomorrow 18:30", " 18:30"),
        ("tomorrow", " 09:00"),
        ("tomorrow at 3pm", " 15:00"),
        ("7:05", " 07:05"),
        ("2999-01-02", "02 09:00"),
        ("in 2 hours", ":"),
        ("2999-06-15T12:00Z", "2999-06"),
    ] {
        assert_has!(ok(&host, "add_reminder", add(due)), time);
    }
    for due in ["soon", "", "01/02/2031", "2031-02-30 10:00"] {
        assert_has!(err(&host, "add_reminder", add(due)), "is no time");
    }
}

#[test]
fn writers_that_race_or_are_killed_lose_nothing_that_was_acknowledged() {
    let s = Scratch::default();
    s.plugin("journal");
    let write = |writer: usize| {
        let mut session = Stdio::open(&s, &[], json!({}));
        let text = |n: u64| format!("<{writer}-{n}>");
        for n in 2..42 {
            let (name, arguments) = match n % 2 {
                0 => ("add_journal_entry", json!({"content": text(n)})),
                _ => ("add_reminder", json!({"text": text(n), "due": "tomorrow"})),
            };
            assert_eq!(session.begin("tools/call", json!({"name": name, "arguments": arguments})), n);
        }
        // Dropping the session kills the server, with the other half under way.
        let acknowledged = (0..20).map(|_| session.wait(|message| message["result"]["isError"] == false));
        acknowledged.map(|message| text(message["id"].as_u64().unwrap())).collect::<Vec<_>>()
    };
    let acknowledged = std::thread::scope(|scope| {
        [0, 1, 2].map(|n| scope.spawn(move || write(n))).map(|writer| writer.join().unwrap()).concat()
    });
    let files = std::fs::read_dir(s.root.join("journal"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some());
    let all: String = files.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    acknowledged.iter().for_each(|text| assert_eq!(all.matches(text).count(), 1, "{text}"));
    assert_eq!(all.matches("### ").count(), all.matches(">\n\n---\n\n").count());
    let ids: Vec<_> =
        all.lines().filter_map(|line| line.strip_prefix("- [ ] #")?.split(' ').next()?.parse::<usize>().ok()).collect();
    assert_eq!(ids, (1..=ids.len()).collect::<Vec<_>>());
}

#[test]
fn reminders_are_read_as_people_type_them() {
    let s = Scratch::default();
    let lines = [
        "- [ ] #2 2020-03-14 3:00 PM Call",
        "- [ ] #3 2020-03-14 15:00:00 Call",
        "1. [ ] #4 2020-03-14T15:00 Call",
        "-\u{a0}[\u{a0}]\u{a0}#5\u{a0}2020-03-14\u{a0}3:00\u{202f}p.m. Call",
        "- [ ] #1 2020-03-14 Pay rent",
        "- [ ] #6 14/03/2020 Ambiguous",
        "- [ ] #7 2999-03-14 25:00 Late",
        "- [-] #8 Odd",
        "- [a link](notes.md)",
    ];
    let host = s.write("journal/reminders.md", lines.join("\n")).plugin("journal").host();
    let unread = "(its time could not be read; write it as YYYY-MM-DD HH:MM)";
    let mut expected = vec!["#1 2020-03-14 Pay rent (overdue)".to_owned()];
    expected.extend((2..=5).map(|id| format!("#{id} 2020-03-14 15:00 Call (overdue)")));
    expected.extend([format!("#7 2999-03-14 25:00 Late {unread}"), format!("#6 14/03/2020 Ambiguous {unread}")]);
    expected.push("[could not read line 8 of reminders.md, which should start with `- [ ]`: - [-] #8 Odd]".to_owned());
    assert_eq!(ok(&host, "list_reminders", json!({})), expected.join("\n"));
    ok(&host, "complete_reminder", json!({"id": 5}));
    assert_eq!(s.read("journal/reminders.md"), lines.join("\n").replace("[\u{a0}]", "[x]"));
    s.write("journal/reminders.md", "\x1b[32m- [ ] #1 Pasted from a terminal\x1b[0m");
    assert!(ok(&host, "list_reminders", json!({})).contains("could not read line 1"));
}

in_each_mode!(a_file_keeps_its_mode_and_its_owner);
fn a_file_keeps_its_mode_and_its_owner(s: &Scratch) {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    let file = s.write("journal/reminders.md", "# Mine\n").root.join("journal/reminders.md");
    std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o664)).unwrap();
    // Only root can give a file to another user. It stays in this user's group.
    let _ = std::os::unix::fs::chown(&file, Some(65534), None);
    let access = || file.metadata().map(|file| (file.mode(), file.uid(), file.gid())).unwrap();
    let before = access();
    ok(
        &s.toolkit("journal", "write = ['journal']", "").host(),
        "add_reminder",
        json!({"text": "Tea", "due": "tomorrow"}),
    );
    assert_eq!(access(), before);
    assert_has!(s.read("journal/reminders.md"), "# Mine", "Tea");
}
