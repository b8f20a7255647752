//! `keygen`, `pack` and `push`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use toolbay::CancellationToken;
use toolbay_store::SigningKey;

use crate::Usage;
use crate::cli::PackArgs;
use crate::streams::Streams;
use crate::terminal::{Person, print, printable};

const PASSWORD: &str = "TOOLBAY_KEY_PASSWORD";

fn ask(streams: &Streams, what: &str, about: Option<&str>) -> Option<String> {
    Person::at(&streams.input)?.ask_for(what, about, true, &CancellationToken::new())
}

pub fn keygen(file: Option<PathBuf>, streams: &Streams) -> Result<()> {
    let file = file.map_or_else(SigningKey::default_file, Ok)?;
    let mut password = std::env::var(PASSWORD).ok();
    if password.is_none() && !file.exists() {
        password = ask(streams, "Password", Some("empty for none"));
        ensure!(
            password.is_none() || ask(streams, "Again", None) == password,
            "the two passwords differ, so no key was made"
        );
    }
    let key = SigningKey::generate(&file, password.filter(|password| !password.is_empty()))?;
    eprintln!("The secret key is {}. Give your users the public key, which is beside it too:", file.display());
    Ok(print(&streams.output, &key.public())?)
}

pub fn pack(args: &PackArgs, streams: &Streams) -> Result<()> {
    let key = match args.key.clone().map_or_else(SigningKey::default_file, Ok) {
        _ if args.unsigned => None,
        Ok(file) if file.exists() || args.key.is_some() => {
            Some(SigningKey::open(&file, || std::env::var(PASSWORD).ok().or_else(|| ask(streams, "Password", None)))?)
        }
        _ => {
            return Err(Usage(
                "there is no signing key; run `toolbay keygen`, or pass --key FILE or --unsigned".to_owned(),
            )
            .into());
        }
    };
    let packed = toolbay_store::pack(&args.builds, key.as_ref(), args.output.as_deref())?;
    eprintln!("{}", printable(&packed.to_string()));
    Ok(print(&streams.output, &packed.source)?)
}

pub fn push(package: &Path, target: &str, streams: &Streams) -> Result<()> {
    Ok(print(&streams.output, &toolbay_store::push(package, target)?)?)
}
