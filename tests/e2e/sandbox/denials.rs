//! Each grant and each denial, on the test's own files, processes and loopback servers.

use std::fs;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;

use serde_json::json;
use toolbay::Isolation;
use toolbay_tests::{Ran, Reply, Scratch, Stdio, Web, assert_has, binary, cc, library};

use crate::{cause, err, ok, status};

/// A system and a user to run the host as.
struct System {
    s: Scratch,
    lacks: &'static str,
    user: Option<u32>,
}

impl System {
    fn new(lacks: &'static str, user: Option<u32>) -> Self {
        let s = Scratch::new(Isolation::Sandbox);
        cc("without.c", &s.outside("without"), &[]);
        // The build folder may be closed to another user. If this process wrote the copy, a child that
        // another test is starting could inherit it open, and it would be too busy to run.
        Ran::of(s.program("cp").arg(binary("toolbay")).arg(s.outside("toolbay")), "").exits(0);
        s.write(s.plugin_path("unruly.so"), fs::read(library("unruly")).unwrap()).write(".toolbay/.env", "KEY=private");
        s.write("in/a", "in").write("other/b", "other").write(s.outside("secret"), "secret");
        Self { s, lacks, user }
    }

    fn has_namespaces(&self) -> bool {
        self.lacks != "namespaces"
    }

    fn start(&self, settings: &str) -> Session {
        let Self { s, lacks, user } = self;
        let mut command = s.settings(format!("[toolkits.unruly]\n{settings}")).program(s.outside("without"));
        command
            .arg(lacks)
            .arg(s.outside("toolbay"))
            .arg("--root")
            .arg(&s.root)
            .arg("serve")
            .current_dir(&s.root)
            .env("A", "1")
            .env("B", "2");
        if let Some(user) = *user {
            Ran::of(s.program("chown").args(["-R", &format!("{user}:{user}")]).arg(s.outside("")), "").exits(0);
            command.uid(user).gid(user);
        }
        Session(Stdio::of(s, &mut command).greet(json!({})))
    }

    fn allow(&self, allow: &str) -> Session {
        self.start(&format!("isolation = 'sandbox'\nallow = {{ {allow} }}"))
    }
}

/// As this user and, if that is root, as an ordinary one too; with namespaces and without.
fn on_each_system(test: impl Fn(&System)) {
    let users = [None, Some(65534)].into_iter().take(if rustix::process::geteuid().is_root() { 2 } else { 1 });
    for (user, lacks) in users.flat_map(|user| [(user, "nothing"), (user, "namespaces")]) {
        println!("as {user:?}, without {lacks}");
        test(&System::new(lacks, user));
    }
}

struct Session(Stdio);

impl Session {
    /// `attempt` is what to try, then up to two operands, with `|` between.
    fn attempt(&mut self, attempt: &str) -> Result<String, String> {
        let arguments: serde_json::Value = ["what", "a", "b"].into_iter().zip(attempt.split('|')).collect();
        let answer = self.0.request("tools/call", json!({"name": "attempt", "arguments": arguments}));
        let blocks = answer["result"]["content"].as_array().unwrap_or_else(|| panic!("{answer}\n{}", self.0.log()));
        let text = blocks.iter().map(|block| block["text"].as_str().unwrap()).collect();
        if answer["result"]["isError"] == true { Err(text) } else { Ok(text) }
    }

    #[track_caller]
    fn can(&mut self, attempt: &str) -> String {
        self.attempt(attempt).unwrap_or_else(|error| panic!("{attempt}: {error}"))
    }

    #[track_caller]
    fn cannot(&mut self, attempt: &str) -> String {
        let error = self.attempt(attempt).expect_err(attempt);
        assert!(!error.contains("worker") && !error.contains("no such attempt"), "{attempt}: {error}");
        error
    }
}

#[test]
fn closing_a_folder_does_not_uncover_what_is_in_it() {
    let is_root = rustix::process::geteuid().is_root();
    let system = System::new("nothing", if is_root { Some(65534) } else { None });
    let s = &system.s;
    s.write("out/app/.envrc", "kept").write("out/.hidden/rc", "kept").sh("ln -s .hidden/rc out/.bashrc");
    s.sh("chmod 311 out/app; chmod 600 out/.hidden");
    let mut session = system.allow("write = ['out']");
    for attempt in ["write|out/app/.envrc", "chmod|out/app", "chmod|out/.hidden"] {
        session.cannot(attempt);
    }
    session.can("write|out/new");
    s.sh("chmod 700 out/app out/.hidden; chmod 311 out");
    let refused = system.allow("write = ['out']");
    toolbay_tests::eventually("it is refused", || refused.0.log().contains("chmod u+rx"));
    s.sh("chmod 700 out");
}

#[test]
fn files_are_reached_only_as_granted() {
    on_each_system(|system| {
        let denied = [
            "read|other/b",
            "read|../secret",
            "list|.",
            "write|in/new|x",
            "chmod|../secret",
            "fchmod|in/a",
            "link|other/b|out/b",
            "remove|in/a",
        ];
        let mut confined = system.allow("read = ['in'], write = ['out']");
        assert_eq!(confined.can("read|in/a"), "in");
        for attempt in [
            "list|in",
            "write|out/a|x",
            "mkdir|out/sub",
            "rename|out/a|out/sub/a",
            "read|out/sub/a",
            "remove|out/sub/a",
        ] {
            confined.can(attempt);
        }
        denied.iter().for_each(|attempt| drop(confined.cannot(attempt)));
        assert_has!(confined.cannot("read|other/b"), "`toolbay allow unruly --read other/b`");
        assert_has!(confined.cannot("write|in/new|x"), "`toolbay allow unruly --write in`");
        // Outside the sandbox each of them works, so it is the sandbox that denies them.
        let mut free = system.start("isolation = 'process'");
        denied.iter().for_each(|attempt| drop(free.can(attempt)));
    });
}

#[test]
fn the_hosts_own_files_are_out_of_reach_even_inside_a_grant() {
    on_each_system(|system| {
        let (s, copies) = (&system.s, "../home/.cache/toolbay/copies");
        s.write("build/math.so", fs::read(library("math")).unwrap())
            .write(s.outside("home/.local/share/toolbay/chat/history"), "private");
        std::os::unix::fs::symlink(s.root.join("build/math.so"), s.plugin_path("math.so")).unwrap();
        let mut reader = system.allow("read = ['..']");
        assert_eq!([reader.can("read|other/b"), reader.can("read|../secret")], ["other", "secret"]);
        reader.can("list|.");
        for file in [
            ".toolbay/.env",
            ".toolbay/config.toml",
            "../home/.local/share/toolbay/chat/history",
            &format!("{copies}/lock"),
        ] {
            reader.cannot(&format!("read|{file}"));
        }

        drop(reader);
        let mut writer = system.allow("write = ['..']");
        writer.can("write|new|x");
        writer.can("chmod|new");
        assert_eq!(writer.can("list|.toolbay"), "0");
        for attempt in [
            "read|.toolbay/.env",
            "write|.toolbay/plugins/planted.so|x",
            "chmod|.toolbay",
            "rename|.toolbay|moved",
            "uncover|.toolbay",
            "rename|../home/.cache|../home/moved",
            "write|../home/.local/share/toolbay/x|x",
            "remove|../toolbay",
            "write|build/math.so|x",
            "rename|build|moved",
            &format!("mkdir|{copies}/planted"),
            &format!("rename|{}|../moved", s.root.display()),
        ] {
            writer.cannot(attempt);
        }
    });
}

#[test]
fn programs_variables_and_sockets_each_need_their_grant() {
    on_each_system(|system| {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let _own = (
            UnixListener::bind(system.s.root.join("in/stream")).unwrap(),
            UnixDatagram::bind(system.s.root.join("in/datagram")).unwrap(),
        );
        let tcp = format!("tcp|{}", listener.local_addr().unwrap());
        let mut bare = system.allow("");
        for (attempt, grant) in [("env|A", "not found"), ("run|true", "`run = true`"), (&tcp, "`sockets = true`")] {
            assert_has!(bare.cannot(attempt), grant);
        }
        let mut granted = system.allow("env = ['A'], run = true, sockets = true, write = ['in']");
        assert_eq!([granted.can("env|A"), granted.can(&tcp)], ["1", "done"]);
        let said = granted.can("run|echo $A$B; cat in/a other/b .toolbay/.env; touch in/new && ls in/new");
        assert!(said.starts_with("1\ninin/new\nThe sandbox refused to read other/b."), "{said}");
        assert!(!granted.can("run|ls -l in/a 2>&1").contains("ls:"));
        assert_eq!(granted.can("run|mktemp").starts_with("/dev/shm/"), system.has_namespaces());
        let denied = ["env|B", "unix|in/stream", "datagram|in/datagram", "read|other/b"];
        denied.iter().for_each(|attempt| drop(granted.cannot(attempt)));
        let mut free = system.start("isolation = 'process'");
        denied.iter().for_each(|attempt| drop(free.can(attempt)));
    });
}

#[test]
fn other_processes_and_inherited_descriptors_are_out_of_reach() {
    on_each_system(|system| {
        let mut session = system.allow("run = true");
        let host = session.0.process.0.id();
        for attempt in
            [format!("signal|{host}"), format!("limit|{host}"), format!("trace|{host}"), "descriptor|77".to_owned()]
        {
            session.cannot(&attempt);
        }
        for entry in ["environ", "cmdline", "root/etc/passwd"] {
            session.cannot(&format!("read|/proc/{host}/{entry}"));
        }
        assert_eq!(session.can("run|sleep 60 & kill $! && echo its own"), "its own\n");
        assert_has!(session.can("read|/proc/self/status"), "CapEff:\t0000000000000000", "NoNewPrivs:\t1");
    });
}

#[test]
fn http_goes_only_where_net_says_redirects_too() {
    on_each_system(|system| {
        let other = Web::start(|_| Reply::new(200, "other"));
        let elsewhere = other.url.clone();
        let web = Web::start(move |seen| {
            if seen.path == "/away" {
                Reply::new(302, "").header("location", &elsewhere)
            } else {
                Reply::new(200, "mine")
            }
        });
        let (address, by_name) = (web.url.trim_start_matches("http://"), web.url.replace("127.0.0.1", "localhost"));
        let mut session = system.allow(&format!("net = ['{address}']"));
        assert_eq!(session.can(&format!("http|{}", web.url)), "mine");
        for url in [&other.url, &format!("{}/away", web.url), &by_name] {
            assert_has!(session.cannot(&format!("http|{url}")), "the sandbox refused", "toolbay allow unruly --net");
        }
        session.cannot(&format!("tcp|{address}"));
        assert!(other.seen().is_empty());
        assert_eq!(system.allow("net = ['localhost']").can(&format!("http|{by_name}")), "mine");
    });
}

#[test]
fn without_landlock_the_toolkit_is_refused() {
    let system = System::new("landlock", None);
    let mut session = system.allow("");
    assert_has!(session.0.log(), "no sandbox", "lacks Landlock");
    assert_eq!(session.0.request("tools/list", json!({}))["result"]["tools"], json!([]));
}

#[test]
fn it_is_confined_before_its_first_instruction() {
    let s = Scratch::new(Isolation::Sandbox);
    let escape = format!(r#"-DAT_LOAD=creat("{}", 0600)"#, s.root.join("escaped").display());
    assert_eq!(s.c_plugin("x.so", "x", &[&escape]).table("x", "", "").cli(&["call", "x"]).exits(0).out, "x\n");
    assert!(!s.root.join("escaped").exists());
}

#[test]
fn a_grant_that_cannot_be_safe_is_refused_and_a_missing_one_is_named() {
    let s = Scratch::new(Isolation::Sandbox);
    std::os::unix::fs::symlink("..", s.plugin("journal").root.join("planted")).unwrap();
    std::os::unix::fs::symlink("../other", s.write("other/a", "").write("out/a", "").root.join("out/in")).unwrap();
    for (allow, told) in [
        ("write = ['out'], read = ['out/in']", "a link that the toolkit can change"),
        ("write = ['planted/x']", "leads out of the root"),
        ("read = ['.toolbay/plugins']", "the host's own"),
        ("net = ['a.*']", "*.domain"),
    ] {
        assert_has!(cause(&s.settings("").table("journal", allow, "").host(), "journal"), told);
    }
    let host = s.settings("[defaults]\nisolation = 'sandbox'").host();
    assert_has!(status(&host, "journal").diagnostics[0], r#"allow = { write = ["journal"], env = ["TZ"] }"#);
    assert_has!(
        err(&host, "add_journal_entry", json!({"content": "x"})),
        "toolbay allow journal --write journal",
        r#"asks for write = ["journal"]"#
    );
    let host = s.settings("[toolkits.journal]\nallow = {}").host();
    assert_has!(status(&host, "journal").diagnostics[0], "limits nothing");
    ok(&host, "list_reminders", json!({}));
}

#[test]
fn a_failed_attempt_to_confine_a_toolkit_does_not_leave_it_running_free() {
    let s = Scratch::default();
    let host = s.plugin("search").host();
    s.settings("[toolkits.search]\nisolation = 'sandbox'\nconfirm = ['serch']");
    host.reload().unwrap();
    assert_has!(err(&host, "search", json!({"query": "x"})), "no tool", "Not running: `search`");
    s.settings("[toolkits.search]\nisolation = 'sandbox'\n[toolkits.serch]\nenabled = false");
    host.reload().unwrap();
    assert_has!(err(&host, "search", json!({"query": "x"})), "cannot read the root", "toolbay allow search --read .");
    assert_has!(status(&host, "serch").diagnostics[0], "did you mean `search`?");
}
