//! Reads a library without running it. The system's loader would crash on one that is cut short.

use std::path::Path;

use object::{Architecture, BinaryFormat, File, Object, ObjectKind, ObjectSection, ObjectSegment, ReadCache, ReadRef};
use serde_json::Value;
use toolbay_abi::{ABI, Manifest, ToolDefinition, symbols};

/// Part of the cause when a library is no plugin at all.
pub const NO_FACTORY: &str = "the library does not export `create_tools`";
const INCOMPLETE: &str = "the file is incomplete or damaged; copy or build it again";

/// The manifest of a library that this host can load as a plugin.
pub(crate) fn plugin(path: &Path) -> Result<Manifest, String> {
    read_manifest(&library(&open(path)?)?)
}

/// The manifest of a plugin for any platform, and that platform.
pub fn any_plugin(bytes: &[u8]) -> Result<(Manifest, String), String> {
    let (system, file) = (system(bytes)?, whole(bytes)?);
    Ok((read_manifest(&file)?, format!("{}-{}", cpu_name(file.architecture()), system.to_lowercase())))
}

/// Only the parts that are looked at are read.
fn open(path: &Path) -> Result<ReadCache<std::fs::File>, String> {
    std::fs::File::open(path).map(ReadCache::new).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn read_manifest<'a>(file: &File<'a, impl ReadRef<'a>>) -> Result<Manifest, String> {
    let section = file
        .section_by_name(symbols::MANIFEST_SECTION)
        .or_else(|| file.section_by_name(symbols::MANIFEST_SECTION_MACH_O));
    // Another ABI may have other symbols, so its number is looked at first.
    let manifest = section.map(|section| manifest(section.data().map_err(|_| INCOMPLETE)?)).transpose()?;
    let prefix = if file.format() == BinaryFormat::MachO { "_" } else { "" };
    let factory = format!("{prefix}{}", symbols::CREATE);
    let mut exports = file.exports().map_err(|_| INCOMPLETE)?.flatten();
    if !exports.any(|export| export.name().into_name() == Some(factory.as_bytes())) {
        return Err(format!(
            "{NO_FACTORY}; a Rust plugin needs `export!`, with no `builtin` feature on. \
             A library that a plugin links to belongs in a folder with that plugin"
        ));
    }
    manifest.ok_or_else(|| "the library has no manifest; add one with TOOLBAY_MANIFEST from toolbay.h".to_owned())
}

/// The names of the libraries that a library links to.
pub(super) fn needed(path: &Path) -> Result<Vec<String>, String> {
    let bytes = open(path)?;
    let file = library(&bytes)?;
    let libraries = file.import_libraries().map_err(|_| INCOMPLETE)?.flatten();
    Ok(libraries.map(|library| String::from_utf8_lossy(library.name()).into_owned()).collect())
}

fn system<'a>(bytes: impl ReadRef<'a>) -> Result<&'static str, String> {
    let start = bytes.len().and_then(|length| bytes.read_bytes_at(0, length.min(4)));
    Ok(match start.map_err(|()| INCOMPLETE)? {
        [] => return Err("the file is empty; copy or build it again".to_owned()),
        [0x7F, b'E', b'L', b'F', ..] => "Linux",
        [b'M', b'Z', ..] => "Windows",
        [0xCF | 0xCE, 0xFA, 0xED, 0xFE, ..] => "macOS",
        [0xCA, 0xFE, 0xBA, 0xBE, ..] => {
            return Err("it is a macOS universal library; use the build for this CPU".to_owned());
        }
        _ => {
            return Err("the file is not a shared library; remove it, or replace it with the built plugin".to_owned());
        }
    })
}

/// A library for this platform.
fn library<'a, R: ReadRef<'a>>(bytes: R) -> Result<File<'a, R>, String> {
    let system = system(bytes)?;
    let here = if cfg!(windows) {
        "Windows"
    } else if cfg!(target_vendor = "apple") {
        "macOS"
    } else {
        "Linux"
    };
    if system != here {
        return Err(format!("it is built for {system}, and this is {here}; get a build for {here}"));
    }
    let file = whole(bytes)?;
    let (cpu, ours) = (cpu_name(file.architecture()), std::env::consts::ARCH);
    if cpu != ours {
        return Err(format!("it is built for another CPU, {cpu}; get a build for {ours}"));
    }
    Ok(file)
}

fn whole<'a, R: ReadRef<'a>>(bytes: R) -> Result<File<'a, R>, String> {
    let (file, length) = (File::parse(bytes).map_err(|_| INCOMPLETE)?, bytes.len().map_err(|()| INCOMPLETE)?);
    if file.segments().map(|segment| segment.file_range()).any(|(start, size)| start.saturating_add(size) > length) {
        return Err(INCOMPLETE.to_owned());
    }
    if file.kind() != ObjectKind::Dynamic {
        return Err(
            "it is a program or an object file, not a shared library; build it as a cdylib, or with -shared".to_owned()
        );
    }
    Ok(file)
}

/// As `std::env::consts::ARCH` spells it.
fn cpu_name(architecture: Architecture) -> String {
    match architecture {
        Architecture::I386 => "x86".to_owned(),
        other => format!("{other:?}").to_lowercase(),
    }
}

fn manifest(section: &[u8]) -> Result<Manifest, String> {
    let invalid = |error: serde_json::Error| format!("its manifest is invalid: {error}");
    // A C string ends in NUL, and a linker may pad the section.
    let json: Value =
        serde_json::from_slice(section.split(|byte| *byte == 0).next().unwrap_or_default()).map_err(invalid)?;
    if let Some(abi) = json["abi"].as_u64().filter(|abi| *abi != u64::from(ABI)) {
        return Err(format!(
            "it needs ABI version {abi}, and this host has version {ABI}; update Toolbay, or get a build for version {ABI}"
        ));
    }
    let mut manifest: Manifest = serde_json::from_value(json).map_err(invalid)?;
    if !ToolDefinition::is_valid_name(&manifest.name) {
        return Err(format!("its name, {:?}, is not valid: {}", manifest.name, ToolDefinition::NAME_RULE));
    }
    manifest.version.retain(|c| !c.is_control());
    Ok(manifest)
}
