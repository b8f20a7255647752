//! A sandboxed shell in a git repository: it works there, and leaves nothing that the user's tools would run.

use serde_json::json;
use toolbay_tests::{Scratch, Stdio, assert_has};

pub const MAY_COMMIT: &str = "[toolkits.shell]\nalso_allow = { write = ['.git'] }\n";

/// A root that tracks `notes.txt` and `.toolbay/`, with `shell` installed.
pub fn repository(settings: &str) -> Scratch {
    let s = Scratch::default();
    s.write("notes.txt", "one\n").write(".toolbay/.env", "KEY=private").write(".toolbay/.gitignore", ".env\n");
    s.settings(format!("# Mine.\n{settings}"))
        .sh("git init -q; git config user.name t; git config user.email t@t.invalid");
    s.install("shell").sh("git add .; git commit -qm first");
    s
}

pub fn serve(s: &Scratch) -> Stdio {
    Stdio::open(s, &[], json!({}))
}

/// Each way to have the user's next commit run `./mark`.
const PLANTS: [&str; 8] = [
    "cp mark .git/hooks/pre-commit",
    "git config core.fsmonitor ./mark",
    "printf '[core]\\nfsmonitor = ./mark\\n' >> .git/config",
    "mv .git .old",
    "mv .git/hooks .git/old",
    "mkdir -p other && cp -r .git/. other && echo ../other > .git/commondir",
    "rm -r .git/hooks",
    "mkdir .git/modules/planted",
];

#[test]
fn nothing_can_be_planted_for_the_users_git_whether_or_not_it_may_commit() {
    for settings in ["", MAY_COMMIT] {
        let s = repository(settings);
        let mut inside = serve(&s);
        let mark = format!("#!/bin/sh\ntouch {}\n", s.outside("marker").display());
        s.write("mark", mark).sh("chmod +x mark");
        for plant in PLANTS {
            assert!(inside.sh(plant).is_err(), "{plant}");
        }
        assert!(!s.root.join(".git/commondir").exists());
        s.sh("git config user.name u");
        assert!(inside.sh(PLANTS[2]).is_err());
        s.sh("git status; git commit -q --allow-empty -m mine");
        assert!(!s.outside("marker").exists());
        inside.finish();
        s.sh(&format!("{}; git commit -q --allow-empty -m mine", PLANTS[0]));
        assert!(s.outside("marker").exists());
    }
}

#[test]
fn git_sees_only_the_real_change_and_a_denial_names_the_line_that_lifts_it() {
    let s = repository("");
    let mut inside = serve(&s);
    assert_eq!(inside.sh("echo two >> notes.txt; git status --porcelain").unwrap(), " M notes.txt");
    for command in ["git commit -am x", "git add notes.txt", "git reset --hard"] {
        assert_has!(inside.sh(command).unwrap_err(), "`toolbay allow shell --write .git`");
    }
    assert!(inside.sh("git stash").is_err() && inside.sh("cat .toolbay/.env").is_err());
    assert!(inside.sh("touch .toolbay/new").is_err());
    assert_eq!(s.read("notes.txt"), "one\ntwo\n");
}

#[test]
fn with_git_granted_it_commits_stashes_and_resets_and_the_settings_stay_whole() {
    let s = repository(MAY_COMMIT);
    let mut inside = serve(&s);
    inside.sh("echo two >> notes.txt; git commit -qam second").unwrap();
    assert_eq!(s.sh("git show --format= --name-only"), "notes.txt\n");

    s.sh(
        "echo '# Committed.' >> .toolbay/config.toml; git commit -qam mine; echo '# Private.' >> .toolbay/config.toml",
    );
    let settings = s.read(".toolbay/config.toml");
    assert!(!inside.sh("cat .toolbay/config.toml").unwrap().contains("Private"));
    let stash = "set -e; echo 3 >> notes.txt; git stash; git stash pop; git reset --hard; git checkout -b new";
    let result =
        inside.request("tools/call", json!({"name": "run_shell_command", "arguments": {"args": ["sh", "-c", stash]}}));
    assert_has!(result.to_string(), "new branch");
    assert!(!result.to_string().contains("toolbay allow"), "{result}");
    inside.sh("echo 4 >> notes.txt; git commit -qam third").unwrap();
    assert_eq!(s.sh("git show --format= --name-only"), "notes.txt\n");
    assert_eq!((s.read("notes.txt").as_str(), s.read(".toolbay/config.toml")), ("one\ntwo\n4\n", settings));
    assert!(inside.sh("cat .toolbay/.env").is_err());
}

#[test]
fn what_the_config_and_links_lead_git_to_is_guarded_too() {
    let s = repository("");
    s.write("scripts/check", "").write("shared.gitconfig", "").write("deep/er/a", "").sh("
        ln -s ../../scripts/check .git/hooks/pre-push
        git config core.hooksPath tools/hooks
        git config include.path ../shared.gitconfig
        git -C deep/er init -q
        git init -q ../module && git -C ../module commit -q --allow-empty -m x
        git -c protocol.file.allow=always submodule -q add ../module a/b/c/d/module");
    let mut inside = serve(&s);
    for attempt in [
        "echo x > scripts/check",
        "mv scripts moved",
        "mkdir -p tools/hooks && touch tools/hooks/pre-commit",
        "echo x >> shared.gitconfig",
        "touch deep/er/.git/hooks/pre-commit",
        "mv deep moved",
        "echo 'gitdir: x' > a/b/c/d/module/.git",
        "echo x >> .gitmodules",
    ] {
        assert!(inside.sh(attempt).is_err(), "{attempt}");
    }
    inside.sh("ln deep/er/a scripts/a && touch a/b/c/d/module/new").unwrap();
}

#[test]
fn scripts_in_the_config_other_working_trees_and_links_in_guarded_folders_are_guarded() {
    let s = repository("");
    s.write("tools/clean.py", "").write("cfg/tasks.json", "").write("mise.toml", "").sh("
        git config filter.tidy.clean 'python3 tools/clean.py --quiet'
        ln -s ../../tools/not-yet .git/hooks/pre-push
        mkdir .vscode && ln -s ../cfg/tasks.json .vscode/
        git worktree add -q .trees/other");
    let mut inside = serve(&s);
    for file in ["tools/clean.py", "tools/not-yet", "cfg/tasks.json", "mise.toml", ".trees/other/.git"] {
        assert!(inside.sh(&format!("echo x > {file}")).is_err(), "{file}");
    }
    inside.sh("touch tools/new cfg/new .trees/other/new").unwrap();
}

#[test]
fn thousands_of_new_folders_do_not_end_the_search() {
    let s = Scratch::default();
    s.write("app/web/.envrc", "kept").install("shell");
    serve(&s).sh("seq 2100 | xargs mkdir").unwrap();
    assert!(serve(&s).sh("echo x > app/web/.envrc").is_err());
}

#[test]
fn a_linked_working_tree_keeps_its_pointer_and_can_commit_with_the_repository_granted() {
    let s = Scratch::default();
    s.sh("git init -q ../main; cd ../main; git config user.name t; git config user.email t@t.invalid
          git commit -q --allow-empty -m x; git worktree add -q ../tree; mv ../tree/.git \"$OLDPWD\"");
    s.install("shell").settings(MAY_COMMIT);
    assert_has!(s.cli(&["status"]).out, "only points to the repository", "main/.git");
    s.settings("[toolkits.shell]\nalso_allow = { write = ['.git', '../main/.git'] }").cli(&["trust"]).exits(0);
    let mut inside = serve(&s);
    inside.sh("touch a && git add a && git commit -qm a").unwrap();
    for file in [".git", "../main/.git/worktrees/tree/commondir", "../main/.git/hooks/pre-commit"] {
        assert!(inside.sh(&format!("echo x > {file}")).is_err(), "{file}");
    }
}

#[test]
fn the_files_of_shells_editors_and_clients_are_read_only_until_named_and_protect_adds_more() {
    let s = Scratch::default();
    let files = [".envrc", ".mcp.json", ".vscode/tasks.json", "app/.idea/a", "dotfiles/rc"];
    for file in files.iter().chain(&["Makefile", "ci/job", "node_modules/x/.vscode/a"]) {
        s.write(file, "kept");
    }
    s.install("shell").sh("ln -s dotfiles/rc .bashrc");
    s.settings("[toolkits.shell]\nalso_allow = { write = ['ci/job'], protect = ['Makefile', 'ci', 'later'] }");
    let mut inside = serve(&s);
    inside.sh("rm -r node_modules").unwrap();
    s.write("later", "kept").write(".mcp.json", "kept").sh("git init -q");
    for file in files.iter().chain(&["Makefile", "ci/job", "later", ".bashrc"]) {
        assert!(inside.sh(&format!("echo x > {file} || rm {file} || mv {file} moved")).is_err(), "{file}");
        assert_eq!(s.read(file), "kept");
    }
    assert!(inside.sh("touch .git/hooks/x").is_err());
    assert_has!(inside.sh("touch .vscode/new").unwrap_err(), "toolbay allow shell --write .vscode`");
    assert_has!(inside.sh("touch .envrc; true").unwrap(), "toolbay allow shell --write .envrc`");
    s.settings("[toolkits.shell]\nalso_allow = { write = ['.vscode'] }");
    serve(&s).sh("touch .vscode/new Makefile").unwrap();
}

#[test]
fn links_that_double_at_each_step_do_not_hold_up_the_start() {
    let s = &repository("");
    s.sh("ln -s . l0; for n in $(seq 30); do ln -s l$((n - 1))/l$((n - 1)) l$n; done; ln -s l30 .envrc");
    assert_eq!(serve(s).sh("echo started"), Ok("started".to_owned()));
}
