//! What git runs in a repository: its hooks, the commands in its config, and whatever leads it to others.
//!
//! The files are read here, and git is not asked, because a toolkit may have made the repository.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Guard;
use crate::Error;
use crate::paths::{absolute, as_grant, real_path, start_of};

/// Of a file that holds one path.
const LONGEST_POINTER: u64 = 4096;
/// A larger config is refused.
const LARGEST_CONFIG: u64 = 16 << 20;

/// The keys that name a file which git only reads, or no file at all. Any other may be a command.
#[rustfmt::skip]
const NOT_COMMANDS: &[&str] = &[
    "excludesfile", "attributesfile", "template", "ignorerevsfile", "file", "orderfile", "worktree", "url", "pushurl",
    "fetch", "push", "merge", "name", "email", "description", "insteadof", "directory", "defaultbranch", "remote",
];

/// The words after which a file is run. `run` is that of `uv`, `deno` and their like.
#[rustfmt::skip]
const INTERPRETERS: &[&str] = &[
    "sh", "bash", "dash", "zsh", "fish", "pwsh", "source", ".", "exec", "env", "python", "node", "tsx", "bun", "run",
    "ruby", "perl", "php", "lua", "java", "awk", "sed",
];

/// One line of a config.
struct Setting {
    section: String,
    key: String,
    value: String,
}

/// Each of `repositories` is a `.git` file or folder, or a bare repository.
pub(super) fn guard(guard: &mut Guard, mut repositories: BTreeSet<PathBuf>) -> Result<(), Error> {
    let mut visited = BTreeSet::new();
    while let Some(dot_git) = repositories.pop_first() {
        let Some(tree) =
            dot_git.parent().map(real_path).filter(|tree| visited.insert((tree.clone(), real_path(&dot_git))))
        else {
            continue;
        };
        guard_one(guard, &dot_git, &tree)?;
        // `git status` looks into each submodule, with the config that it finds there.
        for module in settings_in(&tree.join(".gitmodules"))?.iter().filter(|setting| setting.key == "path") {
            repositories.extend(Some(tree.join(&module.value).join(".git")).filter(|dot_git| dot_git.exists()));
        }
    }
    Ok(())
}

fn guard_one(guard: &mut Guard, dot_git: &Path, tree: &Path) -> Result<(), Error> {
    let own = git_folder(dot_git);
    let shared = shared_git_folder(dot_git);
    if dot_git.is_file() && guard.is_named(dot_git) {
        guard.withdrawn.push(dot_git.to_owned());
        guard.cover(crate::Trace::of(dot_git));
        if !guard.is_named(&shared) {
            let (file, folder) = (as_grant(&guard.root, dot_git), as_grant(&guard.root, &shared));
            guard.notes.push(format!("{file} only points to the repository; to commit, add {folder:?} to `write`"));
        }
    }
    for path in [dot_git, &shared, &shared.join("hooks"), &shared.join("config")] {
        guard.keep(path);
    }
    if !guard.is_named(&shared) {
        guard.keep(&own);
    } else if !guard.is_named(&shared.join("config")) {
        // The broker knows these by their names. Without one, mounts cover those that exist.
        for folder in entries(&shared.join("worktrees")).into_iter().chain([shared.clone()]) {
            for name in ["commondir", "gitdir", "config.worktree", "modules"] {
                guard.keep(&folder.join(name));
            }
        }
    }
    // Another working tree can be inside a grant, and its `.git` says which repository git uses there.
    for worktree in entries(&shared.join("worktrees")) {
        let its_dot_git = follow(&worktree, &read(&worktree.join("gitdir")));
        if its_dot_git.is_file() {
            guard.keep(&its_dot_git);
        }
    }

    let mut hooks = vec![shared.join("hooks")];
    let mut configs = vec![shared.join("config"), own.join("config.worktree"), "/etc/gitconfig".into()];
    configs.extend(["~/.gitconfig", "~/.config/git/config"].map(|file| absolute(tree, file)));
    configs.extend(dirs::config_dir().map(|folder| folder.join("git/config")));
    configs.extend(std::env::var_os("GIT_CONFIG_GLOBAL").map(|file| tree.join(file)));
    let mut read_already = BTreeSet::new();
    while let Some(file) = configs.pop() {
        if !read_already.insert(real_path(&file)) {
            continue;
        }
        if !real_path(&file).starts_with(&shared) || file.is_symlink() {
            guard.keep(&file);
        }
        for Setting { section, key, value } in settings_in(&file)? {
            match (section.as_str(), key.as_str()) {
                // Whatever its condition, as that can come to hold.
                ("include" | "includeif", "path") => configs.push(absolute(file.parent().unwrap_or(tree), &value)),
                ("core", "hookspath") => hooks.push(absolute(tree, &value)),
                ("alias", _) => guard_command(guard, value.strip_prefix('!').unwrap_or_default(), tree),
                (_, key) if NOT_COMMANDS.contains(&key) && section != "pager" => {}
                _ => guard_command(guard, value.trim_start_matches('!'), tree),
            }
        }
    }
    for folder in hooks {
        guard.keep(&folder);
        // A hook is often a link to a script in the working tree.
        for hook in entries(&folder).iter().filter(|hook| hook.is_symlink()) {
            guard.keep(hook);
        }
    }
    Ok(())
}

/// Guards each file that a shell's `command` names, and a script that it would run if that were there.
fn guard_command(guard: &mut Guard, command: &str, tree: &Path) {
    let words = shlex::split(command).unwrap_or_else(|| command.split_whitespace().map(str::to_owned).collect());
    for (at, word) in words.iter().enumerate() {
        let word = word.trim_end_matches([';', '&', '|', ')']);
        let word = word.rsplit_once(['=', ')', '}']).map_or(word, |(_, rest)| rest.trim_start_matches('/'));
        let file = absolute(tree, word);
        let is_a_missing_script = !file.exists() && is_a_script(word, &words[..at]);
        if file.is_file() || is_a_missing_script {
            guard.keep(&file);
        } else if at > 0 && word.contains(' ') && word.len() < command.len() {
            // As after `sh -c`.
            guard_command(guard, word, tree);
        }
    }
    // Git runs some values as they stand, with no shell.
    if absolute(tree, command).is_file() {
        guard.keep(&absolute(tree, command));
    }
}

/// Whether a shell would run `word` as a file, after the words `before` it.
fn is_a_script(word: &str, before: &[String]) -> bool {
    let previous = before.iter().rfind(|word| !word.starts_with('-'));
    let starts_a_command = previous.is_none_or(|word| word.ends_with([';', '&', '|', '{', '(']));
    let program = previous.and_then(|word| word.rsplit('/').next()).unwrap_or_default();
    let program = program.trim_end_matches(|c: char| c.is_ascii_digit() || (c == '.' && program != "."));
    // A bare word is more likely a module or a task, as in `npm run build`, which may well make a folder of that name.
    let is_interpreted = INTERPRETERS.contains(&program) && word.contains(['.', '/']) && !word.contains(' ');
    !word.is_empty() && (word.starts_with("./") || (starts_a_command && word.contains('/')) || is_interpreted)
}

/// Empty if there is no such file, or none that this user can read.
fn settings_in(file: &Path) -> Result<Vec<Setting>, Error> {
    let unreadable = |cause: String| Error::GitConfig { file: file.to_owned(), cause };
    if file.metadata().is_ok_and(|facts| facts.len() > LARGEST_CONFIG) {
        return Err(unreadable("it is larger than 16 MiB".to_owned()));
    }
    let text = start_of(file, LARGEST_CONFIG);
    let config = gix_config::File::try_from(text.as_str()).map_err(|error| unreadable(error.to_string()))?;
    let mut settings = Vec::new();
    for part in config.sections() {
        let section = part.header().name().to_string().to_lowercase();
        for key in part.value_names().collect::<BTreeSet<_>>() {
            let values = part.values(&key).into_iter().filter(|value| !value.is_empty());
            let key = key.to_lowercase();
            settings.extend(values.map(|value| Setting {
                section: section.clone(),
                key: key.clone(),
                value: value.to_string(),
            }));
        }
    }
    Ok(settings)
}

/// The folder that has a working tree's index: `dot_git` itself, or the one that this file names.
pub(crate) fn git_folder(dot_git: &Path) -> PathBuf {
    match (read(dot_git).strip_prefix("gitdir:"), dot_git.parent()) {
        (Some(target), Some(tree)) => follow(tree, target),
        _ => follow(dot_git, ""),
    }
}

/// The folder that all working trees of a repository share. `dot_git` is the `.git` of any of them.
pub fn shared_git_folder(dot_git: &Path) -> PathBuf {
    let own = git_folder(dot_git);
    follow(&own, &read(&own.join("commondir")))
}

fn follow(folder: &Path, target: &str) -> PathBuf {
    let path: PathBuf = folder.join(target.trim()).components().collect();
    path.canonicalize().unwrap_or(path)
}

fn read(file: &Path) -> String {
    start_of(file, LONGEST_POINTER)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
