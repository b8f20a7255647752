//! Builds the release archive.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs::{self, File};
use std::path::PathBuf;

use crate::places::{PLUGINS, built, empty, library, target, workspace};
use crate::shell::{self, Result, cargo, command, packages, run};
use crate::tools;

const COMPLETIONS: [(&str, &str); 4] =
    [("bash", "toolbay.bash"), ("zsh", "_toolbay"), ("fish", "toolbay.fish"), ("powershell", "toolbay.ps1")];

/// What is built for Linux runs on every system since Debian 10 and RHEL 8.
pub const GLIBC: &str = "2.28";

/// Returns the folder of the build. The wheel's build runs the same command, and so gets the same files.
fn build_for_users() -> Result<PathBuf> {
    let packages = [&packages(["cli", "python"])[..], &packages(PLUGINS)].concat();
    if OS != "linux" {
        run(cargo().args(["build", "--locked", "--release"]).args(packages))?;
        return target("release");
    }
    let triple = format!("{ARCH}-unknown-linux-gnu");
    let mut cargo = cargo();
    cargo.env("PATH", tools::zig()?).args(["zigbuild", "--locked", "--release"]);
    run(cargo.arg(format!("--target={triple}.{GLIBC}")).args(packages))?;
    Ok(target(&triple)?.join("release"))
}

/// Returns the archive. One of debug builds is quick to make, and has the same files.
pub fn build(is_debug: bool) -> Result<PathBuf> {
    let built = if is_debug { shell::build().and_then(|()| built())? } else { build_for_users()? };
    let name = format!("toolbay-{}-{ARCH}-{OS}{}", env!("CARGO_PKG_VERSION"), if is_debug { "-debug" } else { "" });
    let folder = empty(target("dist")?.join(&name))?;
    let part = |name: &str| empty(folder.join(name));

    let toolbay = part("bin")?.join(format!("toolbay{EXE_SUFFIX}"));
    fs::copy(built.join(format!("toolbay{EXE_SUFFIX}")), &toolbay)?;
    let into = part("plugins")?;
    for file in PLUGINS.map(library) {
        fs::copy(built.join(&file), into.join(&file))?;
    }
    fs::copy(workspace().join("plugin-api/abi/include/toolbay.h"), part("include")?.join("toolbay.h"))?;
    let into = part("share/completions")?;
    for (shell, file) in COMPLETIONS {
        run(command(&toolbay).args(["completions", shell]).stdout(File::create(into.join(file))?))?;
    }
    run(command(&toolbay).arg("manual").arg(part("share/man/man1")?))?;
    if OS == "linux" {
        fs::copy(workspace().join("host/sandbox/toolbay.apparmor"), part("share/apparmor")?.join("toolbay"))?;
    }
    run(command("cp").arg("-R").arg(workspace().join("docs")).arg(&folder))?;
    for file in ["CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "README.md"] {
        fs::copy(workspace().join(file), folder.join(file))?;
    }

    let archive = format!("{name}.tar.gz");
    run(command("tar").current_dir(target("dist")?).args(["-czf", &archive, &name]))?;
    Ok(target("dist")?.join(archive))
}
