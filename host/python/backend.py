"""Builds the wheel. maturin builds the module; this adds the `toolbay` command and the first-party plugins.

With `--config-settings profile=dev`, all three are quick, unoptimised builds. With `glibc=2.28`, they are
built for that glibc, which needs `cargo-zigbuild` and `zig`.
"""

import json
import platform
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin
from maturin import get_requires_for_build_editable, get_requires_for_build_wheel, prepare_metadata_for_build_wheel

__all__ = [
    "build_editable",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_wheel",
]

HERE = Path(__file__).resolve().parent
PACKAGE = HERE / "package/toolbay"
PLUGINS = sorted(manifest.parent.name for manifest in (HERE / "../../plugins").glob("*/Cargo.toml"))

Settings = Mapping[str, Any] | None


def cargo_build(profile: str, crates: list[str], glibc: str | None) -> dict[str, Path]:
    """The program or the library of each crate `toolbay-NAME`, by NAME."""
    if shutil.which("cargo") is None:
        raise SystemExit("Building toolbay from source needs Rust's `cargo`; install Rust, or install a wheel.")
    task = ["zigbuild", f"--target={platform.machine()}-unknown-linux-gnu.{glibc}"] if glibc else ["build"]
    command = ["cargo", *task, "--locked", "--message-format=json-render-diagnostics", "--profile", profile]
    # The server has the name `toolbay-mcp`.
    command += [f"--package=toolbay-{'mcp-plugin' if name == 'mcp' else name}" for name in crates]
    output = subprocess.run(command, cwd=HERE, stdout=subprocess.PIPE, check=True).stdout
    built = {}
    for message in map(json.loads, output.splitlines()):
        if message["reason"] == "compiler-artifact" and message["target"]["kind"] in (["bin"], ["cdylib"]):
            built[Path(message["manifest_path"]).parent.name] = Path(message["filenames"][0])
    return built


def add_programs(settings: Settings) -> dict[str, Any]:
    """Puts them in the package, and returns the settings for maturin."""
    given = dict(settings or {})
    profile = given.pop("profile", "release")
    glibc = given.pop("glibc", None)
    if profile == "release":
        # Built together, the plugins would get the features that the host needs.
        built = cargo_build(profile, ["cli"], glibc) | cargo_build(profile, PLUGINS, glibc)
    else:
        built = cargo_build(profile, ["cli", *PLUGINS], glibc)
    for folder in ["bin", "plugins"]:
        shutil.rmtree(PACKAGE / folder, ignore_errors=True)
    for name, file in built.items():
        # Each plugin has a folder of its own, so that a host can load one alone.
        place = PACKAGE / "bin" if name == "cli" else PACKAGE / "plugins" / name
        place.mkdir(parents=True)
        shutil.copy(file, place)
    portable = f"--zig --compatibility manylinux_{glibc.replace('.', '_')}" if glibc else ""
    given["maturin.build-args"] = f"--profile {profile} {portable} {given.get('maturin.build-args', '')}"
    return given


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    """PEP 517."""
    return maturin.build_wheel(wheel_directory, add_programs(config_settings), metadata_directory)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    """PEP 660."""
    return maturin.build_editable(wheel_directory, add_programs(config_settings), metadata_directory)
