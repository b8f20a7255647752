//! Installs other people's programs. Those from PyPI and npm are listed in `tests/interop/`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::places::{target, workspace};
use crate::shell::{Result, cargo, command, run};

fn exists(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

/// Makes sure of each program, from the Debian package beside it.
pub fn system(programs: &[(&str, &str)]) -> Result {
    let missing: Vec<_> =
        programs.iter().filter(|(program, _)| !exists(program)).map(|(_, package)| *package).collect();
    if missing.is_empty() { Ok(()) } else { apt(&missing) }
}

fn apt(packages: &[&str]) -> Result {
    let installed = run(command("apt-get").args(["update", "-qq"])).and_then(|()| {
        run(command("apt-get")
            .args(["install", "-qq", "-y", "--no-install-recommends"])
            .args(packages)
            .env("DEBIAN_FRONTEND", "noninteractive"))
    });
    installed.map_err(|error| format!("install these packages first: {} ({error})", packages.join(" ")).into())
}

/// Runs `install` in an empty folder, unless that has been done for the same `recipe`.
fn once(name: &str, recipe: &str, install: impl FnOnce(&Path) -> Result) -> Result<PathBuf> {
    let folder = target("tools")?.join(name);
    let stamp = folder.with_added_extension("installed");
    if !fs::read_to_string(&stamp).is_ok_and(|installed| installed == recipe) {
        eprintln!("installing {name}");
        fs::create_dir_all(&folder).and_then(|()| fs::remove_dir_all(&folder))?;
        install(&folder)?;
        fs::write(stamp, recipe)?;
    }
    Ok(folder)
}

/// Makes sure of the system's own Python, which a sandbox can run, and of its `venv`.
pub fn system_python() -> Result {
    let has_venv = run(command("/usr/bin/python3").args(["-c", "import ensurepip"]).stderr(Stdio::null())).is_ok();
    if has_venv { Ok(()) } else { apt(&["python3", "python3-venv"]) }
}

/// On Linux, the system's own Python may lack pip.
pub fn python_with_pip() -> Result<Command> {
    Ok(if cfg!(target_os = "linux") { command(python("pip")?.join("python")) } else { command("python3") })
}

/// `uv pip install`, which takes seconds where pip takes minutes. The environment and the packages are still to be added.
fn installer() -> Result<Command> {
    let uv = once("uv", "uv", |folder| {
        run(command("python3").args(["-m", "venv"]).arg(folder))?;
        run(command(folder.join("bin/pip")).args(["install", "--quiet", "--disable-pip-version-check", "uv"]))
    })?;
    let mut installer = command(uv.join("bin/uv"));
    installer.args(["pip", "install", "--quiet", "--python"]);
    Ok(installer)
}

/// Puts `wheel` in the environment of this `bin` folder, in place of any earlier build.
pub fn install_in(bin: &Path, wheel: &Path) -> Result {
    run(installer()?.arg(bin.join("python")).args(["--reinstall", "--compile-bytecode"]).arg(wheel))
}

/// Puts `wheel` in `folder`, for the `PYTHONPATH` of the interpreter in `bin`.
pub fn install_into(folder: &Path, bin: &Path, wheel: &Path) -> Result {
    run(installer()?.arg(bin.join("python")).arg("--target").arg(folder).arg(wheel))
}

/// The `bin` folder of a virtual environment with `requirements/NAME.txt`.
pub fn python(name: &str) -> Result<PathBuf> {
    system_python()?;
    let list = workspace().join(format!("tests/interop/requirements/{name}.txt"));
    let folder = once(name, &fs::read_to_string(&list)?, |folder| {
        run(command("python3").args(["-m", "venv", "--without-pip"]).arg(folder))?;
        run(installer()?.arg(folder).arg("-r").arg(&list))
    })?;
    Ok(folder.join("bin"))
}

/// The `bin` folder of conda-forge's `package`, which may be several, and flags.
pub fn conda(name: &str, package: &str) -> Result<PathBuf> {
    let folder = once(name, package, |folder| {
        if !exists("micromamba") {
            return Err(format!("install micromamba first, to get {package} from conda-forge").into());
        }
        run(command("micromamba")
            .args(["create", "--quiet", "--yes", "--channel", "conda-forge"])
            .args(package.split(' '))
            .arg("--prefix")
            .arg(folder))
    })?;
    Ok(folder.join("bin"))
}

/// A `PATH` that leads to `cargo-zigbuild` and to `zig`.
pub fn zig() -> Result<OsString> {
    let bin = python("zig")?;
    let link = "import os, sys, ziglang; os.symlink(os.path.join(*ziglang.__path__, 'zig'), sys.argv[1])";
    if !bin.join("zig").exists() {
        run(command(bin.join("python")).args(["-c", link]).arg(bin.join("zig")))?;
    }
    // Last, so that its Python takes no other's place.
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    Ok(std::env::join_paths(std::env::split_paths(&inherited).chain([bin]))?)
}

/// A folder with the libraries and the loader of glibc 2.28.
pub fn old_glibc() -> Result<PathBuf> {
    Ok(conda("glibc", "sysroot_linux-64=2.28")?.with_file_name("x86_64-conda-linux-gnu/sysroot/lib64"))
}

pub fn libreoffice() -> Result {
    system(&[("lowriter", "libreoffice-writer"), ("localc", "libreoffice-calc"), ("loimpress", "libreoffice-impress")])
}

/// DejaVu, which has Hebrew and Arabic letters.
pub fn fonts() -> Result {
    if Path::new("/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf").exists() {
        Ok(())
    } else {
        apt(&["fonts-dejavu-core"])
    }
}

/// The SDK's minimum.
pub fn older_rust() -> Result<PathBuf> {
    conda("rust-old", "--no-deps rust=1.85 rust-std-x86_64-unknown-linux-gnu=1.85")
}

pub fn newer_rust() -> Result<PathBuf> {
    let parts = ["rust", "rust-std-x86_64-unknown-linux-gnu", "rust-src", "rust-std-aarch64-apple-darwin"];
    conda("rust-new", &format!("--no-deps {}", parts.map(|part| format!("{part}=1.96.0")).join(" ")))
}

pub fn rust_for_arm() -> Result<PathBuf> {
    let parts = ["rust", "rust-std-x86_64-unknown-linux-gnu", "rust-std-aarch64-unknown-linux-gnu"];
    conda("rust-arm", &format!("--no-deps {}", parts.map(|part| format!("{part}=1.94.0")).join(" ")))
}

/// This build leaves C to the system's compiler.
pub fn go() -> Result<PathBuf> {
    conda("go", "go-nocgo=1.26")
}

/// A `PATH` that leads to Node.js 22, which the conformance suite needs.
pub fn node() -> Result<OsString> {
    path_with(conda("node", "nodejs=22")?)
}

/// `PATH`, with `folder` first.
pub fn path_with(folder: PathBuf) -> Result<OsString> {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    Ok(std::env::join_paths(std::iter::once(folder).chain(std::env::split_paths(&inherited)))?)
}

/// A folder with the `node_modules` of `package.json`. `path` must lead to Node.js.
pub fn npm(path: &OsStr) -> Result<PathBuf> {
    npm_packages("npm", "package.json", path)
}

pub fn npm_packages(name: &str, manifest: &str, path: &OsStr) -> Result<PathBuf> {
    let manifest = fs::read_to_string(workspace().join("tests/interop").join(manifest))?;
    once(name, &manifest, |folder| {
        fs::create_dir_all(folder).and_then(|()| fs::write(folder.join("package.json"), &manifest))?;
        let flags = ["--silent", "--no-audit", "--no-fund", "--ignore-scripts", "--legacy-peer-deps"];
        run(command("npm").env("PATH", path).current_dir(folder).arg("install").args(flags))
    })
}

pub fn cargo_fuzz() -> Result<PathBuf> {
    system(&[("c++", "g++")])?;
    cargo_tool("cargo-fuzz", "0.13.2")
}

/// The program of the crate `name`. A debug build of it is ready far sooner.
fn cargo_tool(name: &str, version: &str) -> Result<PathBuf> {
    let package = format!("{name}@{version}");
    let install = |folder: &Path| run(cargo().args(["install", "--debug", "--locked", &package, "--root"]).arg(folder));
    Ok(once(name, &package, install)?.join("bin").join(name))
}
