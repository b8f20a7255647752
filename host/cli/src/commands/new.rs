//! `new`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use toolbay::ToolDefinition;

use crate::Usage;
use crate::cli::Language;

/// The toolkit's name in every template.
const PLACEHOLDER: &str = "greeter";
const SDK: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

const RUST: &[(&str, &str)] = &[
    (".gitignore", "/target\n/greeter-*.toolbay\n/.toolbay/plugins/*.dev.*\n"),
    ("Cargo.toml", include_str!("../../templates/rust/manifest.toml")),
    ("src/lib.rs", include_str!("../../templates/rust/lib.rs")),
];
const C: &[(&str, &str)] = &[
    (".gitignore", "/libgreeter.*\n/run-test*\n/greeter-*.toolbay\n/.toolbay/plugins/*.dev.*\n"),
    ("Makefile", include_str!("../../templates/c/Makefile")),
    ("test.c", include_str!("../../templates/c/test.c")),
    ("toolbay.h", toolbay_abi::HEADER),
    ("toolkit.c", include_str!("../../templates/c/toolkit.c")),
];
const GO: &[(&str, &str)] = &[
    (".gitignore", "/libgreeter.*\n/greeter-*.toolbay\n/.toolbay/plugins/*.dev.*\n"),
    ("Makefile", include_str!("../../../../plugins/go/Makefile")),
    ("abi.go", include_str!("../../../../plugins/go/abi.go")),
    ("exports.c", include_str!("../../../../plugins/go/exports.c")),
    ("go.mod", include_str!("../../../../plugins/go/go.mod")),
    ("toolbay.h", toolbay_abi::HEADER),
    ("tools.go", include_str!("../../../../plugins/go/tools.go")),
    ("tools_test.go", include_str!("../../../../plugins/go/tools_test.go")),
];

pub fn run(folder: &Path, language: Language) -> Result<()> {
    let name = name_of(folder)?;
    let (template, sdk, test) = match language {
        Language::Rust => (RUST, SDK, "cargo test"),
        Language::C => (C, &[][..], "make test "),
        Language::Go => (GO, &[][..], "make test "),
    };
    // The example in Go finds the header in this repository; a project has its own.
    let fill = |text: &str| text.replace(PLACEHOLDER, &name).replace("../../plugin-api/abi/include", ".");
    let own = template.iter().map(|(path, text)| (folder.join(path), fill(text)));
    let sdk = sdk.iter().map(|(path, text)| (folder.join("toolbay-sdk").join(path), (*text).to_owned()));
    let mut files: Vec<_> = own.chain(sdk).collect();
    // A new repository often has one already, to which the project's lines are added.
    let ignored = folder.join(".gitignore");
    let kept = fs::read_to_string(&ignored).ok();
    if let Some((kept, (_, text))) = kept.as_ref().zip(files.iter_mut().find(|(path, _)| *path == ignored)) {
        *text = format!("{kept}\n{text}");
    }
    let is_taken = |path: &Path| path.symlink_metadata().is_ok() && !(path == ignored && kept.is_some());
    if let Some((taken, _)) = files.iter().find(|(path, _)| is_taken(path)) {
        return Err(Usage(format!("{} exists, so nothing was written; name a new folder", taken.display())).into());
    }
    for (path, text) in files {
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    eprintln!("Made the toolkit `{name}` in {}. In that folder:", folder.display());
    eprintln!("  {test}     runs its test");
    eprintln!("  toolbay init   makes it the root that its tools work in");
    eprintln!("  toolbay dev    builds it on each save, and offers its tools");
    Ok(())
}

fn name_of(folder: &Path) -> Result<String> {
    let whole = dunce::canonicalize(folder).or_else(|_| std::path::absolute(folder))?;
    let name = whole.file_name().unwrap_or_default().to_string_lossy().into_owned();
    if ToolDefinition::is_valid_name(&name) {
        return Ok(name);
    }
    let rule = ToolDefinition::NAME_RULE;
    Err(Usage(format!("`{name}` cannot name a toolkit: {rule}; choose another folder")).into())
}
