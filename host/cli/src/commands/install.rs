//! `install`, `update`, `rollback`, `remove` and `inspect`.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use toolbay::CancellationToken;
use toolbay_store::{Description, Options, Question, Store};

use crate::Usage;
use crate::cli::{InstallArgs, Place};
use crate::streams::Streams;
use crate::terminal::{Person, print, printable};

pub fn install(place: &Place, source: Option<&str>, args: &InstallArgs, streams: &Streams) -> Result<()> {
    let store = store(place, args, streams)?;
    let Some(source) = source else {
        refuse_options_for_one(args)?;
        let restored = store.restore(args.isolation)?;
        restored.iter().for_each(|plugin| report("Restored", plugin));
        if restored.is_empty() {
            eprintln!("All that the lock file names is installed.");
        }
        return Ok(());
    };
    report("Installed", &store.install(source, &options(args))?);
    Ok(())
}

pub fn update(
    place: &Place,
    name: Option<String>,
    source: Option<&str>,
    args: &InstallArgs,
    streams: &Streams,
) -> Result<()> {
    let store = store(place, args, streams)?;
    let names = match name {
        Some(name) => vec![name],
        None => refuse_options_for_one(args).map(|()| store.list())??.into_iter().map(|plugin| plugin.name).collect(),
    };
    let mut failures = Vec::new();
    for name in &names {
        match store.update(name, source, &options(args)) {
            Ok(Some(plugin)) => report("Updated to", &plugin),
            Ok(None) => eprintln!("{} is up to date.", printable(name)),
            Err(error) => failures.push(anyhow::Error::from(error).context(name.clone())),
        }
    }
    let last = failures.pop();
    failures.iter().for_each(|error| eprintln!("error: {}", printable(&format!("{error:#}"))));
    last.map_or(Ok(()), Err)
}

pub fn rollback(place: &Place, name: &str, yes: bool, streams: &Streams) -> Result<()> {
    report("Went back to", &store(place, &InstallArgs { yes, ..InstallArgs::default() }, streams)?.rollback(name)?);
    Ok(())
}

pub fn remove(place: &Place, name: &str, streams: &Streams) -> Result<()> {
    store(place, &InstallArgs::default(), streams)?.remove(name)?;
    eprintln!("Removed {name}. Its settings and its data are kept.");
    Ok(())
}

pub fn inspect(place: &Place, what: Option<&str>, json: bool, streams: &Streams) -> Result<()> {
    let store = store(place, &InstallArgs::default(), streams)?;
    let found = what.map_or_else(|| store.list(), |what| store.inspect(what).map(|one| vec![one]))?;
    let text = match (json, what) {
        (true, Some(_)) => serde_json::to_string_pretty(&found[0])?,
        (true, None) => serde_json::to_string_pretty(&found)?,
        (false, _) => found.iter().map(Description::to_string).collect::<Vec<_>>().join("\n\n"),
    };
    if found.is_empty() {
        eprintln!("Nothing is installed; `toolbay install SOURCE` installs a plugin.");
    }
    Ok(print(&streams.output, &text)?)
}

fn refuse_options_for_one(args: &InstallArgs) -> Result<(), Usage> {
    let is_for_one = args.signer.is_some() || args.sha256.is_some() || !args.set.is_empty();
    if is_for_one {
        Err(Usage("--signer, --sha256 and --set are about one plugin; name it".to_owned()))
    } else {
        Ok(())
    }
}

fn report(verb: &str, plugin: &Description) {
    eprintln!(
        "{}",
        printable(&format!("{verb} {} {} (isolation: {}).", plugin.name, plugin.version, plugin.isolation))
    );
}

fn options(args: &InstallArgs) -> Options {
    let mut options = Options::default();
    (options.signer, options.sha256) = (args.signer.clone(), args.sha256.clone());
    (options.isolation, options.set) = (args.isolation, args.set.clone());
    options
}

fn store(place: &Place, args: &InstallArgs, streams: &Streams) -> Result<Store> {
    let (folders, person, (yes, unverified)) =
        (place.plugins.clone(), Person::at(&streams.input), (args.yes, args.unverified));
    let asked = person.clone().filter(|_| !yes);
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("downloading {bar:30} {bytes}/{total_bytes}")?);
    let (bar, drawn) = (bar.clone().with_finish(ProgressFinish::AndClear), bar);
    // Ctrl-C simply ends these commands, which leaves the root whole.
    let answer = move |question: &Question<'_>| {
        drawn.finish_and_clear();
        eprintln!("{}", printable(&question.to_string()));
        (yes && question.is_routine())
            || (unverified && matches!(question, Question::Unverified(_)))
            || asked.as_ref().is_some_and(|person| {
                person.agrees(
                    if question.is_routine() { "Go on?" } else { "Go on without that protection?" },
                    &CancellationToken::new(),
                )
            })
    };
    let store = Store::new(place.root()?, move || super::builder(&folders)).on_question(answer);
    let store = store.on_setting(move |setting| {
        person.as_ref()?.ask_for(
            &setting.name,
            setting.description.as_deref(),
            setting.is_secret,
            &CancellationToken::new(),
        )
    });
    Ok(store.on_progress(move |done, total| {
        if bar.is_finished() {
            bar.reset();
        }
        bar.set_length(total.unwrap_or(done));
        bar.set_position(done);
    }))
}
