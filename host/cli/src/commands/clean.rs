//! `clean`.

use anyhow::{Result, ensure};
use toolbay::CancellationToken;
use toolbay_store::Unused;

use crate::streams::Streams;
use crate::terminal::{Person, one_line};

pub fn run(yes: bool, streams: &Streams) -> Result<()> {
    let found = Unused::find()?;
    if found.is_empty() {
        eprintln!("There is nothing to delete.");
        return Ok(());
    }
    for unused in &found {
        eprintln!("  {}", one_line(&unused.what));
    }
    // A root may only be on a disk that is not mounted.
    let agrees = |person: Person| person.agrees("Delete these for good?", &CancellationToken::new());
    ensure!(
        yes || Person::at(&streams.input).is_some_and(agrees),
        "nothing was deleted: agree on a terminal, or pass --yes"
    );
    found.into_iter().try_for_each(Unused::delete)?;
    eprintln!("Deleted.");
    Ok(())
}
