//! Reads a library without running it. The system's loader would crash on one that is cut short.

use std::path::Path;

use object::{Architecture, BinaryFormat, File, Object, ObjectKind, ObjectSection, ObjectSegment, ReadCache, ReadRef};
use serde_json::Value;
use toolbay_abi::{ABI, Manifest, ToolDefinition, symbols};

use super::{CLibrary, LoadError};

const THIS_SYSTEM: &str = if cfg!(windows) {
    "Windows"
} else if cfg!(target_vendor = "apple") {
    "macOS"
} else {
    "Linux"
};

/// The manifest of a library that this host can load as a plugin.
pub(super) fn for_this_system(path: &Path) -> Result<Manifest, LoadError> {
    let bytes = open(path)?;
    let file = parse_for_this_platform(&bytes)?;
    let manifest = read_manifest(&file)?;
    if let Some(needed) = CLibrary::needed_by(&file) {
        needed.check()?;
    }
    Ok(manifest)
}

/// The manifest of a plugin for any platform, and that platform.
pub fn inspect(bytes: &[u8]) -> Result<(Manifest, String), LoadError> {
    let system = system_of(bytes)?;
    let file = parse(bytes)?;
    let platform = format!("{}-{}", cpu_name(file.architecture()), system.to_lowercase());
    Ok((read_manifest(&file)?, platform))
}

/// The names of the libraries that a library links to.
pub fn needed(path: &Path) -> Result<Vec<String>, LoadError> {
    let bytes = open(path)?;
    linked_names(&parse_for_this_platform(&bytes)?).ok_or(LoadError::Incomplete)
}

/// The same for a library of any platform.
pub fn needed_by(bytes: &[u8]) -> Vec<String> {
    File::parse(bytes).ok().and_then(|file| linked_names(&file)).unwrap_or_default()
}

fn linked_names<'a, R: object::ReadRef<'a>>(file: &File<'a, R>) -> Option<Vec<String>> {
    let libraries = file.import_libraries().ok()?.flatten();
    Some(libraries.map(|library| String::from_utf8_lossy(library.name()).into_owned()).collect())
}

/// Only the parts that are looked at are read.
fn open(path: &Path) -> Result<ReadCache<std::fs::File>, LoadError> {
    std::fs::File::open(path).map(ReadCache::new).map_err(|error| LoadError::read(path, &error))
}

fn system_of<'a>(bytes: impl ReadRef<'a>) -> Result<&'static str, LoadError> {
    let start = bytes.len().and_then(|length| bytes.read_bytes_at(0, length.min(4)));
    match start.map_err(|()| LoadError::Incomplete)? {
        [] => Err(LoadError::Empty),
        [0x7F, b'E', b'L', b'F', ..] => Ok("Linux"),
        [b'M', b'Z', ..] => Ok("Windows"),
        [0xCF | 0xCE, 0xFA, 0xED, 0xFE, ..] => Ok("macOS"),
        [0xCA, 0xFE, 0xBA, 0xBE, ..] => Err(LoadError::Universal),
        _ => Err(LoadError::UnknownFormat),
    }
}

fn parse_for_this_platform<'a, R: ReadRef<'a>>(bytes: R) -> Result<File<'a, R>, LoadError> {
    let system = system_of(bytes)?;
    if system != THIS_SYSTEM {
        return Err(LoadError::OtherSystem { theirs: system, ours: THIS_SYSTEM });
    }
    let file = parse(bytes)?;
    let cpu = cpu_name(file.architecture());
    if cpu != std::env::consts::ARCH {
        return Err(LoadError::OtherCpu(cpu));
    }
    Ok(file)
}

/// A whole shared library, for any platform.
fn parse<'a, R: ReadRef<'a>>(bytes: R) -> Result<File<'a, R>, LoadError> {
    let file = File::parse(bytes).map_err(|_| LoadError::Incomplete)?;
    let length = bytes.len().map_err(|()| LoadError::Incomplete)?;
    if file.segments().map(|segment| segment.file_range()).any(|(start, size)| start.saturating_add(size) > length) {
        return Err(LoadError::Incomplete);
    }
    if file.kind() != ObjectKind::Dynamic {
        return Err(LoadError::NotShared);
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

fn read_manifest<'a>(file: &File<'a, impl ReadRef<'a>>) -> Result<Manifest, LoadError> {
    let section = file
        .section_by_name(symbols::MANIFEST_SECTION)
        .or_else(|| file.section_by_name(symbols::MANIFEST_SECTION_MACH_O));
    // Another ABI may have other symbols, so its number is looked at first.
    let manifest = match section {
        Some(section) => Some(parse_manifest(section.data().map_err(|_| LoadError::Incomplete)?)?),
        None => None,
    };
    let prefix = if file.format() == BinaryFormat::MachO { "_" } else { "" };
    let factory = format!("{prefix}{}", symbols::CREATE);
    let mut exports = file.exports().map_err(|_| LoadError::Incomplete)?.flatten();
    if !exports.any(|export| export.name().into_name() == Some(factory.as_bytes())) {
        return Err(LoadError::NoFactory);
    }
    manifest.ok_or(LoadError::NoManifest)
}

fn parse_manifest(section: &[u8]) -> Result<Manifest, LoadError> {
    let invalid = |error: serde_json::Error| LoadError::InvalidManifest(error.to_string());
    // A C string ends in NUL, and a linker may pad the section.
    let text = section.split(|byte| *byte == 0).next().unwrap_or_default();
    let json: Value = serde_json::from_slice(text).map_err(invalid)?;
    if let Some(abi) = json["abi"].as_u64()
        && abi != u64::from(ABI)
    {
        return Err(LoadError::OtherAbi(abi));
    }
    let mut manifest: Manifest = serde_json::from_value(json).map_err(invalid)?;
    if !ToolDefinition::is_valid_name(&manifest.name) {
        return Err(LoadError::InvalidName(manifest.name));
    }
    manifest.version.retain(|c| !c.is_control());
    Ok(manifest)
}
