"""The wheel, as a user with no Rust gets it; and `pip install` from a git URL."""

import os
import shutil
import zipfile
from pathlib import Path

from harness import REPOSITORY, new_user, output
from manual import example

WHEEL = Path(os.environ["WHEEL"])
PIP_INSTALL = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]

assert "-cp310-abi3-" in WHEEL.name, WHEEL.name
assert {"toolbay/py.typed", "toolbay/_native.pyi"} <= set(zipfile.ZipFile(WHEEL).namelist())


def check(environment):
    alone = {"HOME": os.environ["HOME"], "PATH": str(environment / "bin")}
    assert output("python", "-c", example("Python"), env=alone) == "42\n"
    assert "sandbox" in output("python", "-c", example("Managing toolkits"), env=alone)
    assert output("toolbay", "--version", env=alone).startswith("toolbay ")
    plugins = output(
        "python", "-c", "import os, toolbay; print(*sorted(os.listdir(toolbay._bundled.PLUGINS)))", env=alone
    )
    assert plugins.split() == sorted(file.parent.name for file in REPOSITORY.glob("plugins/*/Cargo.toml"))


for python in [Path(os.environ["OLDEST_PYTHON"], "python"), shutil.which("python3")]:
    with new_user() as home:
        output(python, "-m", "venv", "env")
        output("env/bin/python", *PIP_INSTALL, "--no-index", WHEEL)
        check(home / "env")

# It builds what is committed. Unoptimised, that takes a few minutes.
with new_user() as home:
    output("python3", "-m", "venv", "env")
    source = f"git+{REPOSITORY.as_uri()}#subdirectory=host/python"
    output("env/bin/python", *PIP_INSTALL, source, env={**os.environ, "TOOLBAY_WHEEL_PROFILE": "dev"})
    check(home / "env")
