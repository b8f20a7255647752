//! `init` and `trust`.

use std::path::PathBuf;

use anyhow::Result;
use toolbay::Root;

use crate::Usage;
use crate::cli::Place;

pub fn init(place: &Place) -> Result<()> {
    let root = Root::init(named(place).unwrap_or_else(|| ".".into()))?;
    eprintln!(
        "{} is a trusted root.\nPlugins go in {}\nSettings are in {}",
        root.path().display(),
        root.plugins().display(),
        root.settings().display()
    );
    Ok(())
}

pub fn trust(place: &Place) -> Result<()> {
    let root = named(place).map(Root::at).transpose()?.or_else(Root::nearest);
    let root = root
        .ok_or_else(|| Usage("there is no .toolbay folder here or above; make one with `toolbay init`".to_owned()))?;
    root.trust()?;
    eprintln!("{} is trusted: its plugins may run.", root.path().display());
    Ok(())
}

fn named(place: &Place) -> Option<PathBuf> {
    place.root.clone().or_else(|| std::env::var_os("TOOLBAY_ROOT").filter(|named| !named.is_empty()).map(PathBuf::from))
}
