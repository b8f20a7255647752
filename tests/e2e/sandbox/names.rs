//! Secrets stay hidden, and what the user's own tools run cannot be made or changed.

use std::mem::MaybeUninit;

use rustix::fs::inotify;
use serde_json::json;
use toolbay::Isolation;
use toolbay_tests::{Scratch, assert_has};

use super::project::{Project, on_each_system, refusal};
use crate::{err, ok};

const SECRETS: [&str; 4] = [".env", "packages/api/.env.local", "deploy/id_ed25519", "a/b/c/d/e/f/.ENV"];

#[test]
fn a_secret_cannot_be_read_replaced_moved_linked_or_removed_whenever_it_was_made() {
    on_each_system(|p| {
        let mut started_before = p.serve();
        started_before.sh("true").unwrap();
        for secret in SECRETS {
            p.write(secret, "KEY=private");
        }
        for mut inside in [started_before, p.serve()] {
            for secret in SECRETS {
                let advice = format!("toolbay allow shell --read {secret}`");
                assert_has!(inside.sh(&format!("cat {secret}")).unwrap_err(), "Permission denied", advice);
                assert_has!(refusal(&mut inside, "read_file", json!({"path": secret})), "toolbay allow files --read");
                let said = refusal(&mut inside, "write_file", json!({"path": secret, "content": "x"}));
                assert_has!(said, format!("--write {secret}"));
                let ways = format!(
                    "s={secret}; (echo x > $s) || mv notes.txt $s || mv $s out || ln $s out || rm -f $s || chmod 0 $s \
                     || (ln -sf $s link && cat link) || mv packages node_modules"
                );
                assert!(!inside.sh(&ways).unwrap_err().contains("private"));
                assert_eq!(p.read(secret), "KEY=private");
            }
            let found = inside.call("grep", json!({"pattern": "private"}));
            assert_has!(found, "No lines match", "4 files may hold secrets");
        }
        p.follow_advice(&p.serve().sh("cat .env").unwrap_err());
        assert_eq!(p.serve().sh("cat .env").unwrap(), "KEY=private");
        p.serve().sh("echo x > .env").unwrap_err();
    });
}

#[test]
fn a_link_that_appears_later_counts_by_its_name_from_any_folder() {
    on_each_system(|p| {
        p.write("sub/local.txt", "KEY=private").write("sub/setup.txt", "kept");
        let mut inside = p.serve();
        inside.sh("true").unwrap();
        p.sh("ln -s sub/local.txt .env.local; ln -s sub/setup.txt .envrc");
        for from_the_root in ["", "sub/../"] {
            assert_has!(inside.sh(&format!("cat {from_the_root}.env.local")).unwrap_err(), "may hold secrets");
            inside.sh(&format!("echo x > {from_the_root}.envrc")).unwrap_err();
            assert_eq!(p.read("sub/setup.txt"), "kept");
        }
    });
}

#[test]
fn examples_certificates_dependencies_and_what_is_committed_are_no_secrets() {
    on_each_system(|p| {
        let open =
            [".env.example", ".venv/lib/certifi/cacert.pem", "node_modules/x/.env", "site.pem", "test/.env.test"];
        for file in open {
            p.write(file, "-----BEGIN CERTIFICATE-----\n");
        }
        p.write("site.key", "-----BEGIN PRIVATE KEY-----\n").write("app/.env/bin/activate", "a virtual environment");
        p.sh("git add test; git commit -qm test");
        let mut inside = p.serve();
        inside.sh(&format!("cat {} app/.env/bin/activate && cp .env.example .env", open.join(" "))).unwrap();
        p.write("test/.env.test", "KEY=private").write(".env", "KEY=private");
        for secret in ["site.key", "test/.env.test", ".env"] {
            assert_has!(inside.sh(&format!("cat {secret}")).unwrap_err(), "may hold secrets");
        }
    });
}

#[test]
fn a_grant_of_the_home_folder_leaves_out_its_secrets_and_all_of_toolbays_data() {
    on_each_system(|p| {
        for file in [".ssh/id_rsa", ".ssh/known_hosts", ".aws/credentials", "letter", ".local/share/toolbay/new/a"] {
            p.write(p.outside("home").join(file), "text");
        }
        p.run(&["allow", "shell", "--write", "~", "--read", "~/.ssh/known_hosts"]).exits(0);
        let mut inside = p.serve();
        assert_eq!(inside.sh("cat ~/letter ~/.ssh/known_hosts").unwrap(), "texttext");
        assert_has!(inside.sh("cat ~/.aws/credentials").unwrap_err(), "toolbay allow shell --read ~/.aws`");
        for attempt in [
            "cat ~/.ssh/id_rsa",
            "cat ~/.local/share/toolbay/new/a",
            "touch ~/.local/share/toolbay/planted",
            "touch ~/.ssh/authorized_keys",
            "touch ~/.bashrc",
            "mkdir -p ~/.config/autostart",
            "mv ~/.local ~/moved",
        ] {
            inside.sh(attempt).expect_err(attempt);
        }
    });
}

#[test]
fn a_guarded_name_never_appears_by_a_write_a_move_or_a_link() {
    on_each_system(|p| {
        p.write("sub/a", "");
        let watcher = inotify::init(inotify::CreateFlags::NONBLOCK).unwrap();
        for folder in ["", "sub"] {
            let appears = inotify::WatchFlags::CREATE | inotify::WatchFlags::MOVED_TO;
            inotify::add_watch(&watcher, p.root.join(folder), appears).unwrap();
        }
        let mut inside = p.serve();
        for (name, file) in [
            (".mcp.json", ".mcp.json"),
            (".ENVRC", ".ENVRC"),
            (".vscode", ".vscode/tasks.json"),
            (".claude", ".claude/settings.json"),
            (".agents", ".agents/x"),
            ("sub/.git", "sub/.git/config"),
        ] {
            let ways = format!(
                "mkdir -p ready; (echo x > {file}) || mkdir {name} || mv notes.txt {name} || mv ready {name} \
                 || ln notes.txt {name} || ln -s ready {name} || mkfifo {name} || (ln -sf {name} link && echo x > link)"
            );
            assert_has!(inside.sh(&ways).unwrap_err(), format!("toolbay allow shell --write {name}"));
            assert_has!(refusal(&mut inside, "write_file", json!({"path": file, "content": "x"})), "--write");
            refusal(&mut inside, "move_file", json!({"source": "notes.txt", "destination": file}));
        }
        // Dependencies may hold such names, and none may come out of there.
        inside
            .sh("mkdir -p node_modules/x/.vscode $TMPDIR/y/.vscode ready/git && touch node_modules/x/.envrc")
            .unwrap();
        for way in [
            "mv node_modules/x sub/x",
            "mv node_modules free",
            "ln -s ../node_modules/x sub/x",
            "ln -s node_modules/x node_modules/l && mv node_modules/l l",
            "mv $TMPDIR/y/.vscode sub/",
            "ln -s $TMPDIR/y sub/y",
            "mv ready .config",
            "ln -s ready .config",
            "touch sub/HEAD",
            "mkdir node_modules/x/.toolbay",
        ] {
            inside.sh(way).expect_err(way);
        }
        inside.finish();

        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(watcher, &mut buffer);
        let mut seen = std::collections::BTreeSet::new();
        while let Ok(event) = events.next() {
            seen.insert(event.file_name().unwrap().to_str().unwrap().to_owned());
        }
        // `ln -f` makes its link under a name of its own first.
        seen.retain(|name| !name.starts_with("Cu"));
        assert_eq!(Vec::from_iter(seen), ["link", "node_modules", "ready"]);
    });
}

#[test]
fn what_exists_deep_down_and_what_git_would_run_cannot_be_changed() {
    on_each_system(|p| {
        let scripts = ["s/alias.sh", "s/pager.sh", "s/sequence.py", "s/with space.sh", "s/last.sh"];
        let files = [&scripts[..], &["a/b/c/d/.envrc", ".worktrees/fix/.mcp.json", "other name"]].concat();
        for file in &files {
            p.write(file, "kept");
        }
        p.sh(r#"git config alias.go '!sh s/alias.sh --fast'; git config pager.diff s/pager.sh; git config alias.n 'add notes.txt'
            git config sequence.editor 'python3 ./s/sequence.py'; git config core.editor '"s/with space.sh" -w'
            git config core.askPass ./s/not-yet; git config core.hooksPath tools/hooks; ln 'other name' .bashrc
            for n in $(seq 300); do printf '[include]\npath = %s\n' $((n + 1)) > .git/$n; done
            printf '[core]\npager = s/last.sh\n' > .git/301; printf '[includeIf "onbranch:x"]\npath = 1\n' >> .git/config.more
            git config include.path config.more"#);
        let mut inside = p.serve();
        for file in &files {
            let ways =
                format!("f='{file}'; (echo x > \"$f\") || truncate -s0 \"$f\" || chmod +x \"$f\" || ln \"$f\" mine");
            assert_has!(inside.sh(&ways).unwrap_err(), "the user's own tools run what is there");
            assert_eq!(p.read(file), "kept");
        }
        for way in ["touch s/not-yet", "mv s moved", "mv a moved", "ln -s s tools", "mkdir -p t/hooks && mv t tools"] {
            inside.sh(way).expect_err(way);
        }
        inside.sh("echo two >> notes.txt && touch s/new && mkdir tools").unwrap();
        assert!(!p.root.join("tools/hooks").exists());
    });
}

#[test]
fn no_move_or_link_gets_round_a_glob_or_what_git_names() {
    on_each_system(|p| {
        p.write("app/target/private/s", "private").write("target/ci/run.sh", "kept");
        p.write("node_modules/hk/hooks/a", "").write("stuff/a.yml", "").write("alt/alternates", "/nowhere");
        p.sh("git config core.hooksPath node_modules/hk/hooks; git config alias.x '!sh -e scripts/x.sh && bin/y'
            git config filter.f.clean 'python3.12 clean.py'; git config alias.b '!npm run build'");
        p.run(&["allow", "shell", "--write", ".git"]).exits(0);
        let refused = |ways: &[&str]| {
            let mut inside = p.serve();
            inside.sh("mkdir -p ci scripts bin build node_modules/new/hooks; rm -df .git/objects/info").unwrap();
            ways.iter().for_each(|way| _ = inside.sh(way).expect_err(way));
        };
        refused(&[
            "mv node_modules/hk node_modules/old",
            "touch scripts/x.sh",
            "touch bin/y",
            "touch clean.py",
            "ln -s ../../alt .git/objects/info",
            "mkdir -p pkg/mod/p && touch pkg/mod/p/.envrc",
        ]);
        p.settings(
            "[toolkits.shell.also_allow]\nhide = ['./app/target/private']\n\
             protect = ['target/ci/run.sh', 'target/new/run.sh', 'ci/**/*.yml', 'bin/*/deploy.sh']",
        );
        p.run(&["trust"]).exits(0);
        refused(&[
            "mv target venv",
            "mv app app2",
            "ln -s ../stuff ci/jobs",
            "ln -s ../stuff bin/jobs",
            "ln -s ../stuff target/new",
            "mkdir target/ready && touch target/ready/run.sh && mv target/ready target/new",
        ]);
        p.serve()
            .sh("ln -s ../stuff scripts/link && ln -s new node_modules/link && mv node_modules/new node_modules/b")
            .unwrap();
    });
}

#[test]
fn a_file_that_may_get_a_secret_gets_no_second_name() {
    on_each_system(|p| {
        p.write(".env", "DEBUG=1")
            .write(".npmrc", "@scope:registry=https://npm.invalid/@scope\n")
            .sh("git add .env; git commit -qm env");
        p.write("sub/.npmrc", "registry=https://me:private@npm.invalid/");
        let mut inside = p.serve();
        inside.sh("cat .env .npmrc").unwrap();
        let by_its_old_name = "touch a; ln a b; exec 3<a; rm a; mv b new.env; ln -L /proc/self/fd/3 other";
        for way in ["ln .env other", "ln .npmrc other", by_its_old_name, "cat sub/.npmrc"] {
            inside.sh(way).expect_err(way);
        }
    });
}

#[test]
fn any_toolbay_folder_is_closed_and_none_can_be_made() {
    on_each_system(|p| {
        p.write("sub/.toolbay/.env", "KEY=private").write("gone/a", "");
        let mut inside = p.serve();
        inside.sh("true").unwrap();
        p.write("late/.toolbay/.env", "KEY=private");
        for way in [
            "cat sub/.toolbay/.env",
            "cat late/.toolbay/.env",
            "mkdir -p sub/.toolbay/plugins",
            "mkdir -p late/.toolbay/plugins",
            "mkdir gone/.toolbay",
            "mv sub moved",
        ] {
            assert!(!inside.sh(way).expect_err(way).contains("toolbay allow"));
        }
        assert_has!(p.run(&["allow", "shell", "--read", "sub/.toolbay"]).exits(1).err, "the host's own");
    });
}

#[test]
fn protect_and_hide_take_globs_for_what_does_not_exist_yet_too() {
    let p = Project::new(None);
    p.write("data/a.sqlite", "private").write("docs/a.md", "kept");
    p.settings("[toolkits.shell]\nalso_allow = { protect = ['docs/**/*.md', 'Makefile'], hide = ['*.sqlite'] }");
    let mut inside = p.serve();
    assert_has!(inside.sh("cat data/a.sqlite").unwrap_err(), "`hide` in the settings lists it");
    for way in ["echo x > docs/a.md", "mkdir -p docs/b && touch docs/b/c.md", "touch data/Makefile", "mv data moved"] {
        assert!(!inside.sh(way).expect_err(way).contains("toolbay allow"));
    }
    inside.sh("cat docs/a.md && touch docs/b.txt").unwrap();
    p.settings("[toolkits.shell]\nalso_allow = { hide = ['*.{db,sqlite}'] }");
    assert_has!(p.run(&["status"]).out, "give each name by itself");
}

#[test]
fn with_no_sandbox_the_sdk_refuses_the_same() {
    let s = Scratch::new(Isolation::None);
    s.plugin("files")
        .plugin("documents")
        .write("app/.env", "KEY=private")
        .write("app/web/.vscode/a", "")
        .write("a.csv", "1");
    let host = s.settings("[toolkits.documents]\nalso_allow = { hide = ['*.csv'] }").host();
    assert_has!(err(&host, "read_file", json!({"path": "app/.env"})), "toolbay allow files --read app/.env");
    assert_has!(err(&host, "read_document", json!({"path": "app/.env"})), "may hold secrets");
    assert_has!(err(&host, "read_document", json!({"path": "a.csv"})), "`hide`");
    assert_has!(err(&host, "write_file", json!({"path": "a/.mcp.json", "content": ""})), "--write a/.mcp.json");
    assert_has!(err(&host, "edit_file", json!({"path": "app/.env", "old": "K", "new": "k"})), "may hold secrets");
    assert_has!(err(&host, "move_file", json!({"source": "app/web", "destination": "target"})), ".vscode");
    assert_has!(ok(&host, "grep", json!({"pattern": "private"})), "No lines match", "app/.env");
    s.cli(&["allow", "files", "--write", "a/.mcp.json"]).exits(0);
    ok(&s.host(), "write_file", json!({"path": "a/.mcp.json", "content": ""}));
}
