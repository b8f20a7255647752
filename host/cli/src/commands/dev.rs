//! `dev`: builds a project on each save, and puts the result where hosts look.

use std::env::consts::DLL_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Error, Result, bail, ensure};
use serde_json::Value;
use tempfile::NamedTempFile;
use toolbay::internal::plugin_at;
use toolbay::internal::{Paths, Texts, sha256};
use toolbay::{CancellationToken, Root};
use toolbay_abi::Manifest;

use crate::cli::Place;
use crate::terminal::printable;
use crate::{Usage, signals};

/// A file, with its size and the time of its last change.
type Source = (PathBuf, u64, Option<SystemTime>);
type Sources = Vec<Source>;

pub fn run(place: &Place, project: &Path) -> Result<()> {
    let is_project = |folder: &&Path| ["Cargo.toml", "Makefile"].iter().any(|file| folder.join(file).is_file());
    let here = dunce::canonicalize(project).with_context(|| format!("cannot open {}", project.display()))?;
    let project = here.ancestors().find(is_project).ok_or_else(|| {
        Usage(format!(
            "{} is in no project with a Cargo.toml or a Makefile; `toolbay new DIR` makes one",
            here.display()
        ))
    })?;
    let (root, stop) = (place.root()?, signals::stop_token()?);
    crate::os::stop_on_hangup(stop.clone())?;
    let folder = place.plugins.first().cloned().unwrap_or_else(|| root.plugins());
    let folder = fs::create_dir_all(&folder)
        .and_then(|()| dunce::canonicalize(&folder))
        .with_context(|| format!("cannot make {}", folder.display()))?;
    let (mut placed, mut seen) = (Placed::new(project, &folder)?, None);
    eprintln!("Watching {}. Each build goes to {}, until Ctrl-C.", project.display(), folder.display());

    while let Some(sources) = next_change(project, &root, seen.as_ref(), &stop) {
        let is_changed = |source: &&Source| seen.as_ref().is_some_and(|seen: &Vec<_>| !seen.contains(source));
        let changed: Vec<_> = sources.iter().filter(is_changed).map(|(path, ..)| path.clone()).collect();
        seen = Some(sources);
        let began = Instant::now();
        match build(project, &changed).and_then(|library| placed.replace(&library, &folder, &root)) {
            _ if stop.is_cancelled() => {}
            Ok(manifest) => {
                eprintln!("Built {} in {:.1} s.", manifest.name, began.elapsed().as_secs_f64());
                // A second instance would fight the running one for its port or its lock.
                if !manifest.exclusive {
                    show_state(&root, &folder, &manifest.name)?;
                }
            }
            Err(error) => {
                let rest =
                    if placed.copy.is_some() { "The last good build stays." } else { "Save a file to try again." };
                eprintln!("error: {}. {rest}", printable(&format!("{error:#}")));
            }
        }
    }
    Ok(())
}

/// Waits until the sources differ from `seen` and have stopped changing. Looking works with every
/// editor and file system, and takes at most a twentieth of a core.
fn next_change(project: &Path, root: &Root, seen: Option<&Sources>, stop: &CancellationToken) -> Option<Sources> {
    let mut last = None;
    while !stop.is_cancelled() {
        let (began, now) = (Instant::now(), sources(project, root));
        if seen != Some(&now) && last.as_ref() == Some(&now) {
            return Some(now);
        }
        last = Some(now);
        std::thread::sleep((began.elapsed() * 20).clamp(Duration::from_millis(40), Duration::from_secs(2)));
    }
    None
}

/// All but hidden files, what `.gitignore` names, logs, and what a build writes; and the settings, which change its state.
fn sources(project: &Path, root: &Root) -> Sources {
    let is_source = |entry: &ignore::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_cargos = matches!(&*name, "target" | "Cargo.lock") && entry.path().with_file_name("Cargo.toml").exists();
        !is_cargos && ![DLL_SUFFIX, ".o", ".log", "~"].iter().any(|end| name.ends_with(end))
    };
    let mut walk = ignore::WalkBuilder::new(project);
    walk.parents(false).require_git(false).follow_links(true).sort_by_file_name(Ord::cmp).filter_entry(is_source);
    let stamp = |path: PathBuf| {
        let metadata = path.metadata().ok().filter(fs::Metadata::is_file)?;
        Some((path, metadata.len(), metadata.modified().ok()))
    };
    let files = walk.build().flatten().map(ignore::DirEntry::into_path);
    files.chain([root.settings(), Paths::of(root).lock]).filter_map(stamp).collect()
}

/// Returns the library. The compiler's messages go to standard error.
fn build(project: &Path, changed: &[PathBuf]) -> Result<PathBuf> {
    if project.join("Cargo.toml").is_file() {
        return Ok(toolbay_store::cargo_library(Command::new("cargo").args(["build", "--lib"]), project)?);
    }
    let mut make = Command::new("make");
    // A file that was saved during the last build is older than the library, so make must be told of it.
    for file in changed.iter().filter_map(|file| file.strip_prefix(project).ok()) {
        make.arg("-W").arg(file);
    }
    let made = make.arg("--silent").current_dir(project).status().context("cannot run make")?;
    ensure!(made.success(), "make failed; its own message is above");
    let files = fs::read_dir(project)?.flatten().map(|entry| entry.path());
    match &files.filter(|path| path.to_string_lossy().ends_with(DLL_SUFFIX)).collect::<Vec<_>>()[..] {
        [library] => Ok(library.clone()),
        all => bail!("make must leave one {DLL_SUFFIX} file in {}, and there are {}", project.display(), all.len()),
    }
}

/// A file in the plugins folder that is this run's alone, and is removed on drop.
struct Claim {
    file: PathBuf,
    lock: (PathBuf, fs::File),
}

impl Claim {
    /// `None` if another run has it.
    fn take(folder: &Path, name: &str) -> Result<Option<Self>> {
        let path = folder.join(format!(".{name}.dev.lock"));
        let lock = fs::File::create(&path).with_context(|| format!("cannot write in {}", folder.display()))?;
        let is_taken = matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock));
        Ok((!is_taken).then(|| Self { file: folder.join(format!("{name}.dev{DLL_SUFFIX}")), lock: (path, lock) }))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        for path in [&self.file, &self.lock.0] {
            let _ = fs::remove_file(path);
        }
    }
}

/// What this run has in the plugins folder.
struct Placed {
    /// The last good build, and its plugin's name.
    copy: Option<(String, Claim)>,
    /// The name is known only after a build, and two runs must not build one project.
    _project: Claim,
}

impl Placed {
    fn new(project: &Path, folder: &Path) -> Result<Self> {
        let claim = Claim::take(folder, &sha256(project.as_os_str().as_encoded_bytes())[..16])?;
        let _project = claim.context("`toolbay dev` is running for this project already; use that one, or stop it")?;
        Ok(Self { copy: None, _project })
    }

    fn replace(&mut self, library: &Path, folder: &Path, root: &Root) -> Result<Manifest> {
        let (manifest, _) = plugin_at(library).map_err(Error::msg)?;
        let name = &manifest.name;
        // Two plugins of one name would both stop.
        if Texts::read(root)?.parse_lock(root)?.plugins.contains_key(name) {
            bail!("`{name}` is installed in this root; run `toolbay remove {name}`, or use another --root");
        }
        if library.parent() == Some(folder) {
            return Ok(manifest);
        }
        let put = |file: &Path| {
            let draft = NamedTempFile::new_in(folder)?.into_temp_path();
            let copied = fs::copy(library, &draft).and_then(|_| Ok(draft.persist(file)?));
            copied.with_context(|| format!("cannot write {}", file.display()))
        };
        match &self.copy {
            Some((known, claim)) if known == name => put(&claim.file)?,
            _ => {
                let taken = || format!("another `toolbay dev` offers `{name}` here; stop it, or use another --root");
                let claim = Claim::take(folder, name)?.with_context(taken)?;
                put(&claim.file)?;
                self.copy = Some((name.clone(), claim));
            }
        }
        Ok(manifest)
    }
}

/// Says what a host makes of the build. A child does the loading, as a library is never unloaded.
fn show_state(root: &Root, folder: &Path, plugin: &str) -> Result<()> {
    let mut status = Command::new(std::env::current_exe()?);
    status.arg("--root").arg(root.path()).arg("--plugins").arg(folder).args(["status", "--json"]);
    // Files stand in for pipes, which a process that a plugin starts could hold open.
    let (out, err) = (NamedTempFile::new()?, NamedTempFile::new()?);
    status.stdin(Stdio::null()).stdout(out.reopen()?).stderr(err.reopen()?).status()?;
    let Ok(statuses) = serde_json::from_slice::<Vec<Value>>(&fs::read(out)?) else {
        eprint!("{}", printable(&String::from_utf8_lossy(&fs::read(err)?)));
        return Ok(());
    };
    for status in statuses.iter().filter(|status| status["plugin"] == plugin) {
        let text = |key: &str| status[key].as_str();
        let list = |key: &str| status[key].as_array().into_iter().flatten().filter_map(Value::as_str);
        let (name, cause) = (text("name").unwrap_or(plugin), text("cause").unwrap_or_default());
        let mut line = match text("state").unwrap_or_default() {
            "ready" => format!("{name} is ready: {}", list("tools").collect::<Vec<_>>().join(", ")),
            "disabled" => {
                format!("{name} is disabled: remove `enabled = false` under [toolkits.{name}] in the settings")
            }
            "failed" => format!("{name} failed: {cause}"),
            state => format!("{name} is {state}: {cause}"),
        };
        line.extend(list("diagnostics").map(|note| format!("\n    {note}")));
        eprintln!("{}", printable(&line));
    }
    Ok(())
}
