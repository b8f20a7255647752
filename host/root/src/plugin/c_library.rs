//! The C library that a Linux plugin needs. The system's loader says little that helps when it has another.

use std::fmt;

use object::read::elf::{ElfFile, FileHeader};
use object::{File, Object, ReadRef};

/// As text it is `glibc 2.28` or `musl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CLibrary {
    /// That version, or a later one.
    Glibc(u32, u32),
    /// Any version.
    Musl,
}

/// A plugin needs a C library that this system does not have.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("it needs {needed}, and this system has {ours}; ask its author for a build that `toolbay pack` made for it")]
pub struct OtherCLibrary {
    needed: CLibrary,
    ours: CLibrary,
}

impl CLibrary {
    /// `None` for one that this Toolbay does not know.
    pub fn parse(text: &str) -> Option<Self> {
        if text == "musl" { Some(Self::Musl) } else { text.strip_prefix("glibc ").and_then(glibc) }
    }

    /// Fails if a plugin that needs this cannot run here.
    pub fn check(self) -> Result<(), OtherCLibrary> {
        match (self, Self::of_this_system()) {
            (_, None) | (Self::Musl, Some(Self::Musl)) => Ok(()),
            (Self::Glibc(..), Some(ours @ Self::Glibc(..))) if self <= ours => Ok(()),
            (needed, Some(ours)) => Err(OtherCLibrary { needed, ours }),
        }
    }

    fn of_this_system() -> Option<Self> {
        if cfg!(target_env = "musl") { Some(Self::Musl) } else { glibc(glibc_version()?) }
    }

    pub(super) fn needed_by<'a, R: ReadRef<'a>>(file: &File<'a, R>) -> Option<Self> {
        let newest = match file {
            File::Elf32(elf) => newest_glibc(elf),
            File::Elf64(elf) => newest_glibc(elf),
            _ => return None,
        };
        // glibc's is `libc.so.6`.
        let is_musl =
            |name: &[u8]| name == b"libc.so" || name.starts_with(b"libc.musl") || name.starts_with(b"ld-musl");
        newest.or_else(|| file.import_libraries().ok()?.flatten().any(|it| is_musl(it.name())).then_some(Self::Musl))
    }
}

/// Such as `2.36`.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "asks the C library for its version")]
fn glibc_version() -> Option<&'static str> {
    // SAFETY: it returns a constant text of the C library, which ends in NUL and is never freed.
    unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) }.to_str().ok()
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn glibc_version() -> Option<&'static str> {
    None
}

fn newest_glibc<'a, Elf: FileHeader, R: ReadRef<'a>>(elf: &ElfFile<'a, Elf, R>) -> Option<CLibrary> {
    let endian = elf.endian();
    let sections = elf.elf_section_table();
    let (mut libraries, names) = sections.gnu_verneed(endian, elf.data()).ok()??;
    let names = sections.strings(endian, elf.data(), names).ok()?;
    let mut newest = None;
    while let Ok(Some((_, mut versions))) = libraries.next() {
        while let Ok(Some(version)) = versions.next() {
            if version.vna_flags.get(endian).contains(object::elf::VER_FLG_WEAK) {
                continue;
            }
            newest = newest.max(match str::from_utf8(version.name(endian, names).ok()?).ok()? {
                "GLIBC_ABI_DT_RELR" => Some(CLibrary::Glibc(2, 36)),
                name => name.strip_prefix("GLIBC_").and_then(glibc),
            });
        }
    }
    newest
}

fn glibc(version: &str) -> Option<CLibrary> {
    let mut numbers = version.split('.').map(str::parse);
    Some(CLibrary::Glibc(numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// What the library `bytes` needs; `None` if it is not for Linux, or links to no C library.
pub fn c_library_of(bytes: &[u8]) -> Option<CLibrary> {
    CLibrary::needed_by(&File::parse(bytes).ok()?)
}

impl fmt::Display for CLibrary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Glibc(major, minor) => write!(f, "glibc {major}.{minor}"),
            Self::Musl => f.write_str("musl"),
        }
    }
}
