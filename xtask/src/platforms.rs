//! The checks that are too slow for `.ci/run`: Windows under wine, macOS as far as it compiles,
//! packages for other systems, the tests on the wheel and the archive that ship, those on an old glibc and on other
//! kernels, and `cargo package`.

use std::process::Command;

use crate::places::{PLUGINS, empty, target, workspace};
use crate::shell::{Result, command, packages, run};
use crate::{dist, interop, tools};

const WINDOWS: &str = "x86_64-pc-windows-gnu";

const WINE: [(&str, &str); 2] = [("wine", "wine"), ("wineserver", "wine64")];

type Check = fn() -> Result;

pub const CHECKS: [(&str, Check); 8] = [
    ("windows", windows),
    ("macos", macos),
    ("cross", cross),
    ("archive", archive),
    ("old-linux", old_linux),
    ("crates", crates),
    ("shipped", shipped),
    ("kernels", kernels),
];

/// The compiler that has the standard library for macOS, and its sources to build the one for Windows.
fn cargo(task: &str, platform: &str) -> Result<Command> {
    let bin = tools::newer_rust()?;
    let mut cargo = command(bin.join("cargo"));
    cargo.env("PATH", tools::path_with(bin)?);
    cargo.args([task, "--locked", "--target", platform, "--target-dir"]).arg(target("platforms")?);
    // These two hold C, which would need Apple's SDK.
    let left_out = if platform == WINDOWS { Vec::new() } else { packages(["sqlite", "script"]).to_vec() };
    cargo
        .args(packages(PLUGINS).into_iter().filter(|package| !left_out.contains(package)))
        .args(packages(["cli", "fixture-adders"]));
    Ok(cargo)
}

fn windows() -> Result {
    tools::system(&[("x86_64-w64-mingw32-gcc", "gcc-mingw-w64-x86-64-win32")])?;
    tools::system(&WINE)?;
    run(cargo("build", WINDOWS)?.arg("-Zbuild-std").env("RUSTC_BOOTSTRAP", "1"))?;
    let built = target("platforms")?.join(WINDOWS).join("debug");
    interop::script(
        "windows",
        command("python3").env("WINDOWS_BUILT", built).env("WINEPREFIX", target("tools")?.join("wine")),
    )
}

/// aws-lc, under rustls, is C that needs Apple's SDK. A check links nothing, so cargo is told that it is built.
fn macos() -> Result {
    const MACOS: &str = "aarch64-apple-darwin";
    let lock = std::fs::read_to_string(workspace().join("Cargo.lock"))?;
    let version = lock.split_once("name = \"aws-lc-sys\"\nversion = \"").and_then(|(_, rest)| rest.split('"').next());
    let links = format!("aws_lc_{}", version.ok_or("Cargo.lock has no aws-lc-sys")?.replace('.', "_"));
    let built = ["rustc-cfg=[\"universal\", \"aws_lc_has_native_private_seed\"]", "include=\"none\""]
        .map(|key| format!("--config=target.{MACOS}.{links}.{key}"));
    run(cargo("check", MACOS)?.args(built))
}

fn archive() -> Result {
    interop::script("archive", command("python3").env("ARCHIVE", dist::build(false)?))
}

/// The Python tests on the real wheel, and the end-to-end tests on the real archive. Only the fixtures are debug builds.
fn shipped() -> Result {
    crate::shell::build()?;
    let unpacked = dist::build(false)?.with_extension("").with_extension("");
    let python = tools::python("pytest")?;
    let package = empty(target("shipped")?)?;
    tools::install_into(&package, &python, &crate::python::wheel()?)?;
    let mut pytest = crate::python::with_package("pytest")?;
    let python_tests = run(pytest.env("PYTHONPATH", package).args([
        "-m",
        "pytest",
        "--quiet",
        "-p",
        "no:cacheprovider",
        "tests/python",
    ]));
    interop::script("unwinding", command("python3").env("PATH", tools::zig()?).env("TOOLBAY_ARCHIVE", &unpacked))?;
    let mut e2e = crate::shell::cargo();
    e2e.args(["test", "--workspace", "--test", "e2e", "--", "--test-threads", "6"]);
    run(e2e.env("TOOLBAY_ARCHIVE", unpacked)).and(python_tests)
}

/// The sandbox's tests on the real archive, under Debian's kernels and in Docker.
fn kernels() -> Result {
    tools::system(&[
        ("qemu-system-x86_64", "qemu-system-x86"),
        ("busybox", "busybox-static"),
        ("depmod", "kmod"),
        ("xz", "xz-utils"),
        ("apparmor_parser", "apparmor"),
    ])?;
    tools::system_python()?;
    let mut build = crate::shell::cargo();
    let said =
        build.args(["test", "--workspace", "--test", "e2e", "--no-run", "--message-format=short"]).output()?.stderr;
    let said = String::from_utf8_lossy(&said);
    let tests = said.trim_end().strip_suffix(')').and_then(|line| line.rsplit_once('(')).ok_or(said.to_string())?.1;
    let mut python = command("python3");
    python.env("TESTS", workspace().join(tests)).env("KERNELS", target("tools")?.join("kernels"));
    interop::script("kernels", python.env("TOOLBAY_ARCHIVE", dist::build(false)?.with_extension("").with_extension("")))
}

fn cross() -> Result {
    tools::system(&WINE)?;
    tools::system(&[("qemu-aarch64", "qemu-user"), ("readelf", "binutils")])?;
    crate::shell::build()?;
    let mut python = command("python3");
    python.env("PATH", tools::zig()?).env("WINEPREFIX", target("tools")?.join("wine"));
    python.env("OLD_GLIBC", tools::old_glibc()?).env("ARM_RUST", tools::rust_for_arm()?);
    let arm = tools::conda("glibc-arm", "sysroot_linux-aarch64=2.28")?;
    interop::script("cross", python.env("ARM_ROOT", arm.with_file_name("aarch64-conda-linux-gnu/sysroot")))
}

fn old_linux() -> Result {
    tools::system(&[("readelf", "binutils")])?;
    let mut python = command("python3");
    python.env("ARCHIVE", dist::build(false)?).env("WHEEL", crate::python::wheel()?);
    python.env("OLD_GLIBC", tools::old_glibc()?).env("OLDEST_PYTHON", tools::conda("python-old", "python=3.10")?);
    interop::script("old-linux", &mut python)
}

fn crates() -> Result {
    interop::script("crates", &mut command("python3"))
}
