//! Builds a project for other people's machines. Zig links for other systems, and for an old glibc.

use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use toolbay_root::plugin::CLibrary;

use super::{is_rust, make};
use crate::Usage;

/// That of Debian 10 and RHEL 8.
pub const OLDEST_GLIBC: CLibrary = CLibrary::Glibc(2, 28);
const GLIBC_SUFFIX: &str = ".2.28";
pub const GET_ZIG: &str = "`pip install cargo-zigbuild ziglang`";

/// A system to build for, by Rust's name for it.
#[derive(PartialEq)]
pub struct Target {
    triple: String,
    cpu: String,
    system: &'static str,
}

impl Target {
    pub fn parse(triple: &str) -> Result<Self, Usage> {
        let parts: Vec<&str> = triple.split('-').collect();
        let system = match parts[..] {
            [_, _, "linux", _] => "linux",
            [_, _, "windows", _] => "windows",
            [_, "apple", "darwin"] => "macos",
            _ => {
                return Err(Usage(format!(
                    "`{triple}` is no target; give one such as aarch64-unknown-linux-gnu, x86_64-pc-windows-gnu or \
                     aarch64-apple-darwin"
                )));
            }
        };
        Ok(Self { triple: triple.to_owned(), cpu: parts[0].to_owned(), system })
    }

    pub fn this_machine() -> Self {
        let (system, rest) = match OS {
            "windows" if cfg!(target_env = "gnu") => ("windows", "pc-windows-gnu"),
            "windows" => ("windows", "pc-windows-msvc"),
            "macos" => ("macos", "apple-darwin"),
            _ if cfg!(target_env = "musl") => ("linux", "unknown-linux-musl"),
            _ => ("linux", "unknown-linux-gnu"),
        };
        Self { triple: format!("{ARCH}-{rest}"), cpu: ARCH.to_owned(), system }
    }

    /// A package has one build for each.
    pub fn has_platform_of(&self, other: &Self) -> bool {
        self.cpu == other.cpu && self.system == other.system
    }

    fn extension(&self) -> &'static str {
        match self.system {
            "windows" => "dll",
            "macos" => "dylib",
            _ => "so",
        }
    }

    /// This machine's own linker does for its own system, unless that would tie the build to its glibc.
    fn needs_zig(&self) -> bool {
        self.system != OS || self.system == "linux"
    }

    fn glibc_suffix(&self) -> &'static str {
        if self.triple.ends_with("linux-gnu") { GLIBC_SUFFIX } else { "" }
    }

    /// Returns the library.
    pub fn build(&self, project: &Path) -> Result<PathBuf> {
        eprintln!("Building for {}.", self.triple);
        let built = if is_rust(project) { self.with_cargo(project) } else { self.with_make(project) };
        built.with_context(|| format!("cannot build for {}", self.triple))
    }

    fn with_cargo(&self, project: &Path) -> Result<PathBuf> {
        let has_zig = self.needs_zig() && runs(&["cargo-zigbuild", "--version"]);
        let mut cargo = Command::new(if has_zig { "cargo-zigbuild" } else { "cargo" });
        cargo.args([if has_zig { "zigbuild" } else { "build" }, "--release", "--lib"]);
        let is_here = *self == Self::this_machine();
        if has_zig || !is_here {
            cargo.arg(format!("--target={}{}", self.triple, if has_zig { self.glibc_suffix() } else { "" }));
        }
        match toolbay_store::cargo_library(&mut cargo, project) {
            Err(error) if !is_here => {
                bail!("{error}. That target needs `rustup target add {}`, and a linker from {GET_ZIG}", self.triple)
            }
            built => Ok(built?),
        }
    }

    fn with_make(&self, project: &Path) -> Result<PathBuf> {
        let mut command = Command::new("make");
        command.arg("--always-make").arg(format!("END={}", self.extension()));
        let ways_to_zig = [&["zig"][..], &["python-zig"], &["python3", "-m", "ziglang"]];
        let zig = ways_to_zig.into_iter().find(|zig| self.needs_zig() && runs(&[zig, &["version"][..]].concat()));
        if let Some(zig) = zig {
            let abi = match self.triple.rsplit_once('-') {
                Some((_, abi)) if self.system != "macos" => abi,
                _ => "none",
            };
            let target = format!("{}-{}-{abi}{}", self.cpu, self.system, self.glibc_suffix());
            command.arg(format!("CC={} cc -target {target}", zig.join(" ")));
            command.arg(format!("CXX={} c++ -target {target}", zig.join(" ")));
        } else if *self != Self::this_machine() {
            bail!("it needs Zig's C compiler, which {GET_ZIG} brings");
        }
        // For a project in Go.
        command.env("GOOS", if self.system == "macos" { "darwin" } else { self.system });
        command.env("GOARCH", self.cpu.replace("x86_64", "amd64").replace("aarch64", "arm64"));
        make(&mut command, project, self.extension())
    }
}

fn runs(words: &[&str]) -> bool {
    let status = Command::new(words[0]).args(&words[1..]).stdout(Stdio::null()).stderr(Stdio::null()).status();
    status.is_ok_and(|status| status.success())
}
