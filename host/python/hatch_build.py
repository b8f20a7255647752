"""Builds what the wheel holds beside Python: the module, the `toolbay` command and the first-party plugins.

One cargo command builds them all, so that no library is compiled twice. With TOOLBAY_WHEEL_PROFILE=dev, they are quick,
unoptimised builds. With TOOLBAY_WHEEL_GLIBC=2.28, they are built for that glibc, which needs `cargo-zigbuild` and `zig`.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).resolve().parent
PACKAGE = HERE / "package/toolbay"
PLUGINS = sorted(manifest.parent.name for manifest in (HERE / "../../plugins").glob("*/Cargo.toml"))


def cargo_build(profile: str, glibc: str | None) -> dict[str, Path]:
    """The program or the library of each crate, by the name of its folder."""
    if shutil.which("cargo") is None:
        raise SystemExit("Building toolbay from source needs Rust's `cargo`; install Rust, or install a wheel.")
    task = ["zigbuild", f"--target={platform.machine()}-unknown-linux-gnu.{glibc}"] if glibc else ["build"]
    command = ["cargo", *task, "--locked", "--message-format=json-render-diagnostics", "--profile", profile]
    # The server has the name `toolbay-mcp`.
    command += [f"--package=toolbay-{'mcp-plugin' if name == 'mcp' else name}" for name in ["cli", "python", *PLUGINS]]
    variables = {**os.environ, "PYO3_PYTHON": sys.executable}
    output = subprocess.run(command, cwd=HERE, env=variables, stdout=subprocess.PIPE, check=True).stdout
    built = {}
    for message in map(json.loads, output.splitlines()):
        if message["reason"] == "compiler-artifact" and message["target"]["kind"] in (["bin"], ["cdylib"]):
            built[Path(message["manifest_path"]).parent.name] = Path(message["filenames"][0])
    return built


class NativeParts(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        glibc = os.environ.get("TOOLBAY_WHEEL_GLIBC")
        built = cargo_build(os.environ.get("TOOLBAY_WHEEL_PROFILE", "release"), glibc)
        module = PACKAGE / ("_native.pyd" if os.name == "nt" else "_native.abi3.so")
        # Writing into it would crash a Python that has it loaded.
        module.unlink(missing_ok=True)
        shutil.copy(built["python"], module)
        # Each plugin has a folder of its own, so that a host can load one alone.
        folders = {"cli": PACKAGE / "bin"} | {name: PACKAGE / "plugins" / name for name in PLUGINS}
        for name, folder in folders.items():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            shutil.copy(built[name], folder)
        system = f"manylinux_{glibc}_{platform.machine()}" if glibc else sysconfig.get_platform()
        build_data["tag"] = "cp310-abi3-" + system.replace("-", "_").replace(".", "_")
        build_data["pure_python"] = False
