use super::*;

const ROOT: &str = "/nowhere/target/.claude/my [project]";

fn names(write: &[&str], protect: &[&str]) -> Names {
    let root = Path::new(ROOT);
    let write = write.iter().map(|grant| root.join(grant).components().collect()).collect();
    let protect = protect.iter().map(|entry| glob_from(root, entry)).collect();
    Names::new(root, &PathRules { write, protect, ..PathRules::default() })
}

fn changeable(names: &Names, paths: &str) -> Vec<String> {
    let may_change = |path: &&str| names.refusal_to_change(&Path::new(ROOT).join(path)).is_none();
    paths.split(' ').filter(may_change).map(str::to_owned).collect()
}

#[test]
fn a_guarded_name_counts_at_any_depth_and_in_any_case_but_not_among_dependencies() {
    let refused = ".envrc a/b/c/d/e/.ENVRC .VsCode/tasks.json sub/.git/config .config/git/config .bashrc. .baſhrc \
                   bare/HEAD node_modules/x/.toolbay/a .claude/node_modules/a .aws/config";
    assert_eq!(changeable(&names(&["."], &[]), refused), [""; 0]);
    let allowed = "a.envrc git/config config/git .gitignore node_modules/x/.vscode/a a/target/.envrc .env HEAD/a";
    assert_eq!(changeable(&names(&["."], &[]), allowed).join(" "), allowed);
}

#[test]
fn a_grant_lifts_what_it_names_and_nothing_beside_it() {
    let paths = ".vscode/tasks.json .vscode/launch.json .idea/a .idea/.envrc a/.idea/a .toolbay/a";
    let lifted = changeable(&names(&[".", ".vscode/tasks.json", ".idea", ".toolbay"], &[]), paths);
    assert_eq!(lifted, [".vscode/tasks.json", ".idea/a"]);
}

#[test]
fn a_granted_repository_keeps_its_hooks_its_config_and_its_redirections() {
    let paths = ".git .git/HEAD .git/refs/heads/config .git/hooks/a.sample .git/hooks/pre-commit .git/CONFIG \
                 .git/commondir .git/modules/a/config .git/worktrees/a/index .git/worktrees/a/commondir";
    let open = [".git/HEAD", ".git/refs/heads/config", ".git/hooks/a.sample", ".git/worktrees/a/index"];
    assert_eq!(changeable(&names(&[".", ".git"], &[]), paths), open);
    assert_eq!(
        changeable(&names(&[".git", ".git/config"], &[]), ".git/config.lock .git/hooks/a"),
        [".git/config.lock"]
    );
}

#[test]
fn secrets_are_hidden_and_examples_are_not() {
    let names = names(&["."], &[]);
    let is_hidden = |path: &str| names.refusal_to_read(&Path::new(ROOT).join(path)).is_some();
    for path in [".env", "a/b/.ENV.local", "prod.env", "deploy/id_ed25519", ".ssh/a", "example.com.key", "a/.aws/b/c"] {
        assert!(is_hidden(path), "{path}");
    }
    for path in [".env.example", "example.env", "id_rsa.pub", ".venv/a/cacert.pem", ".env/bin/python", ".envrc", "env"]
    {
        assert!(!is_hidden(path), "{path}");
    }
}

#[test]
fn protect_takes_names_paths_and_globs() {
    let names = names(&[".", "ci/job"], &["Makefile", "./ci/", "docs/**/*.md", "*.lock", "[id].js"]);
    let paths = "a/makefile ci/job a/ci/job docs/a.md docs/a/b.md a.md a/b.lock app/[id].js";
    assert_eq!(changeable(&names, paths), ["a/ci/job", "a.md"]);
}
