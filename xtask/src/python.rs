//! The Python package: its wheel, its tests and its types.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::places::{PLUGINS, built, empty, library, target, workspace};
use crate::shell::{self, Result, command, run};
use crate::tools;

/// A folder for `PYTHONPATH`, with the package as its wheel has it. It is put together from the workspace's debug
/// builds, as a wheel's own build has other features and would compile everything again.
pub fn assemble() -> Result<PathBuf> {
    shell::build()?;
    let folder = empty(target("python")?)?;
    let package = empty(folder.join("toolbay"))?;
    for entry in fs::read_dir(workspace().join("host/python/package/toolbay"))? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|kind| kind == "py" || kind == "pyi" || kind == "typed") {
            fs::copy(entry.path(), package.join(entry.file_name()))?;
        }
    }
    let module = if cfg!(windows) { "_native.pyd" } else { "_native.abi3.so" };
    fs::hard_link(built()?.join(library("python")), package.join(module))?;
    let add = |file: &str, into: &Path| -> Result {
        Ok(fs::hard_link(built()?.join(file), empty(into.to_owned())?.join(file))?)
    };
    add(&format!("toolbay{EXE_SUFFIX}"), &package.join("bin"))?;
    for name in PLUGINS {
        add(&library(name), &package.join("plugins").join(name))?;
    }
    Ok(folder)
}

/// The interpreter of the environment `name`, with the package from [`assemble`].
pub fn with_package(name: &str) -> Result<Command> {
    let mut python = command(tools::python(name)?.join("python"));
    python.env("PYTHONPATH", assemble()?).env("TOOLBAY_BUILT", built()?).env("PYTHONDONTWRITEBYTECODE", "1");
    Ok(python)
}

/// Runs `tests/python/`, and checks the module's stub against the module.
pub fn test(filter: &[String]) -> Result {
    let mut pytest = with_package("pytest")?;
    pytest.args(["-m", "pytest", "--quiet", "-p", "no:cacheprovider", "tests/python"]);
    run(pytest.args(filter.iter().flat_map(|words| ["-k", words])))?;
    run(with_package("pytest")?
        .current_dir(target("python")?)
        .args(["-m", "mypy.stubtest", "toolbay._native"])
        .args(["--mypy-config-file".as_ref(), workspace().join("host/python/pyproject.toml").as_os_str()]))
}

/// Checks the types of the package, but for the adapters. Each of those is checked by its own test, which has its
/// framework.
pub fn check_types(linters: &Path) -> Result {
    let mut mypy = command(linters.join("mypy"));
    mypy.current_dir(workspace().join("host/python")).arg("--cache-dir").arg(target("mypy")?);
    run(mypy.args(["package", "hatch_build.py", "--exclude", r"toolbay/[a-z]\w*\.py$"]))?;
    let mut mypy = command(linters.join("mypy"));
    run(mypy.arg("--cache-dir").arg(target("mypy")?).args(["--strict", "plugins/mcp/python"]))
}

/// Builds the wheel for other people's machines, and returns it.
pub fn wheel() -> Result<PathBuf> {
    let folder = empty(target("dist")?.join("wheel"))?;
    let build = ["-m", "pip", "wheel", "--disable-pip-version-check", "--no-deps", "./host/python", "--wheel-dir"];
    let mut pip = tools::python_with_pip()?;
    pip.args(build).arg(&folder);
    if cfg!(target_os = "linux") {
        pip.env("PATH", tools::zig()?).env("TOOLBAY_WHEEL_GLIBC", crate::dist::GLIBC);
    }
    run(&mut pip)?;
    Ok(fs::read_dir(folder)?.next().ok_or("pip made no wheel")??.path())
}
