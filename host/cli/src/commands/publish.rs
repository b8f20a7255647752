//! `keygen`, `pack`, `index` and `push`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use toolbay::CancellationToken;
use toolbay_root::plugin::CLibrary;
use toolbay_store::SigningKey;

use crate::cli::PackArgs;
use crate::project::bundle::{Bundle, warn_of_hidden_files};
use crate::project::release::{GET_ZIG, OLDEST_GLIBC, Target};
use crate::streams::Streams;
use crate::terminal::{Person, print, printable};
use crate::{Usage, project};

const PASSWORD_VARIABLE: &str = "TOOLBAY_KEY_PASSWORD";

/// `None` for an empty answer, or if there is no terminal.
fn ask_secret(streams: &Streams, what: &str, about: Option<&str>) -> Option<String> {
    Person::at(&streams.input)?.ask_for(what, about, true, &CancellationToken::new())
}

pub fn keygen(file: Option<PathBuf>, streams: &Streams) -> Result<()> {
    let file = match file {
        Some(file) => file,
        None => SigningKey::default_file()?,
    };
    let mut password = std::env::var(PASSWORD_VARIABLE).ok();
    if password.is_none() && !file.exists() {
        password = ask_secret(streams, "Password", Some("empty for none"));
        ensure!(
            password.is_none() || ask_secret(streams, "Again", None) == password,
            "the two passwords differ, so no key was made"
        );
    }
    let key = SigningKey::generate(&file, password.filter(|password| !password.is_empty()))?;
    eprintln!("The secret key is {}. Give your users the public key, which is beside it too:", file.display());
    Ok(print(&streams.output, &key.public())?)
}

pub fn pack(args: &PackArgs, streams: &Streams) -> Result<()> {
    let key = if args.unsigned { None } else { Some(open_key(args.key.as_deref(), streams)?) };
    let scratch = tempfile::tempdir()?;
    let builds =
        if args.builds.is_empty() { build_project(args, scratch.path())? } else { take_builds(args, scratch.path())? };
    let packed = toolbay_store::pack(&builds, key.as_ref(), args.output.as_deref())?;
    eprintln!("{}", printable(&packed.to_string()));
    let needs = packed.needs.values().filter_map(|text| CLibrary::parse(text));
    if let Some(newer) = needs.filter(|needed| *needed > OLDEST_GLIBC && *needed != CLibrary::Musl).max() {
        eprintln!(
            "warning: it needs {newer}, so older Linux systems will refuse it. After {GET_ZIG}, `toolbay pack` with no \
             library named builds it for {OLDEST_GLIBC}."
        );
    }
    Ok(print(&streams.output, &packed.source)?)
}

/// The builds that are named, each library with those beside it that it links to. One that can run here is checked.
fn take_builds(args: &PackArgs, scratch: &Path) -> Result<Vec<PathBuf>> {
    let mut builds = Vec::new();
    for (number, build) in args.builds.iter().enumerate() {
        if project::is_one(build) {
            eprintln!(
                "warning: every file of the project {} is packed as it is. To build it, and pack only the plugin, run \
                 `toolbay pack` there with no path.",
                printable(&build.display().to_string())
            );
        }
        if build.is_file() {
            builds.push(Bundle::of_library(build.clone())?.gathered_in(&scratch.join(number.to_string()))?);
        } else {
            warn_of_hidden_files(build);
            builds.push(build.clone());
        }
    }
    if let Some(own) = builds.iter().find(|build| toolbay_root::plugin::plugin_at(build).is_ok()) {
        super::check::before_packing(&dunce::canonicalize(own)?, &args.set, false)?;
    }
    Ok(builds)
}

/// Builds the project for each target and for this machine, and checks the last. Returns the builds, in `scratch`.
fn build_project(args: &PackArgs, scratch: &Path) -> Result<Vec<PathBuf>> {
    let project = project::find(".".as_ref())?;
    if toolbay_store::is_a_scripted_project(&project) {
        // One build serves every target.
        let folder = scratch.join("any");
        project::build_script(&project, &folder)?;
        super::check::before_packing(&folder, &args.set, true)?;
        return Ok(vec![folder]);
    }
    let mut targets = args.target.iter().map(|triple| Target::parse(triple)).collect::<Result<Vec<_>, _>>()?;
    // Last, so that what make leaves in the project is for this machine.
    let here = Target::this_machine();
    let named = targets.iter().position(|target| target.has_platform_of(&here)).map(|at| targets.remove(at));
    let can_be_checked = named.as_ref().is_none_or(|named| *named == here);
    targets.push(named.unwrap_or(here));

    let mut builds = Vec::new();
    for (number, target) in targets.iter().enumerate() {
        let bundle = Bundle::of(&project, target.build(&project)?)?;
        let folder = scratch.join(number.to_string());
        bundle.copy_to(&folder)?;
        let library = folder.join(bundle.library.file_name().unwrap_or_default());
        builds.push(if bundle.is_one_file() { library } else { folder });
    }
    match builds.last() {
        Some(own) if can_be_checked => super::check::before_packing(own, &args.set, true)?,
        _ => eprintln!("None of the builds can run here, so none was checked."),
    }
    Ok(builds)
}

pub fn index(folder: &Path, key: Option<&Path>, streams: &Streams) -> Result<()> {
    let key = open_key(key, streams)?;
    let listed = toolbay_store::write_index(folder, &key)?;
    let withdrawn = listed.iter().filter(|listed| listed.withdrawn.is_some()).count();
    eprintln!(
        "{} is written (versions: {}, withdrawn: {withdrawn}). Serve that folder, and have your users add this to \
         their settings, with its URL:",
        folder.join("index.json").display(),
        listed.len()
    );
    let url = serde_json::json!(std::path::absolute(folder.join("index.json"))?);
    Ok(print(&streams.output, &format!("[indexes.team]\nurl = {url}\nsigner = \"{}\"", key.public()))?)
}

/// Opens the key that `--key` names, or else the default one.
fn open_key(named: Option<&Path>, streams: &Streams) -> Result<SigningKey> {
    let file = match named {
        Some(file) => file.to_owned(),
        None => SigningKey::default_file().ok().filter(|file| file.exists()).ok_or_else(|| {
            Usage(
                "there is no signing key; run `toolbay keygen`, or pass --key FILE, or --unsigned to `pack`".to_owned(),
            )
        })?,
    };
    let password = || std::env::var(PASSWORD_VARIABLE).ok().or_else(|| ask_secret(streams, "Password", None));
    Ok(SigningKey::open(&file, password)?)
}

pub fn push(package: &Path, target: &str, replace: bool, streams: &Streams) -> Result<()> {
    let go_on = |warning: &str| {
        eprintln!("{}", printable(warning));
        replace || Person::at(&streams.input).is_some_and(|person| person.agrees("Go on?", &CancellationToken::new()))
    };
    Ok(print(&streams.output, &toolbay_store::push_with_caution(package, target, go_on)?)?)
}
