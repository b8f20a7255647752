"""Toolkits in Python and TypeScript: the tutorial, each template, an update, a rollback and a teammate's restore."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from harness import new_user, output, refusal
from shipping.tutorials import follow

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def replace(file, old, new):
    assert old in Path(file).read_text()
    Path(file).write_text(Path(file).read_text().replace(old, new))


def greeting():
    return output("toolbay", "call", "greet", "name=Ada").strip()


with new_user():
    follow("docs/tutorial-python.md", {"toml": "pyproject.toml", "python": "tools.py"})

with new_user():
    output("sh", "-ec", "mkdir top; cd top; git init -q; toolbay init; toolbay new hello --lang python")
    os.chdir("top/hello")
    Path("../.gitignore").write_text("local.py")
    Path("local.py").write_text("KEY = 1")
    output("toolbay", "pack", "--unsigned", "--output", "../../package")
    assert [name in output("tar", "tzf", "../../package") for name in ["tools.py", "local.py"]] == [True, False]
    # Accepting a build wakes the root's hosts, which is no save.
    with subprocess.Popen(["toolbay", "dev"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as dev:
        next(line for line in dev.stdout if "Built" in line)
        time.sleep(3)
        dev.terminate()
        assert "Built" not in dev.stdout.read()

with new_user():
    output("sh", "-ec", "toolbay init; toolbay new hello --lang python")
    os.chdir("hello")
    replace(
        "pyproject.toml", "settings = { ", "settings = { login = { type = 'string', writeOnly = true }, size = {}, "
    )
    said = refusal("toolbay", "pack", "--unsigned")
    assert "login" in said and "size" in said, said
    settings = ["--set", "login=hunter", "--set", "size=1"]
    output("toolbay", "pack", "--unsigned", "--output", "../package", *settings)
    os.chdir("..")
    assert "--set login=VALUE --set size=VALUE" in refusal("toolbay", "install", "./package", "--yes")
    output("toolbay", "install", "./package", "--yes", *settings)
    assert "hunter" not in Path(".toolbay/config.toml").read_text()

with new_user() as home:
    output("sh", "-ec", "toolbay keygen; toolbay new hello --lang python; mkdir -p user; echo private > user/a.txt")
    os.chdir("hello")
    output("uv", "run", "-m", "unittest")
    assert json.loads(output("toolbay", "check", ".", "--call", "--json"))["passed"]
    output("toolbay", "pack", "--output", "../one.toolbay")
    Path("id_rsa").write_text("private")
    assert "id_rsa is a link or may hold secrets" in refusal("toolbay", "pack")
    Path("id_rsa").unlink()
    replace("pyproject.toml", "permissions = {}", "permissions = { nets = ['a.invalid'] }")
    assert "nets" in refusal("toolbay", "pack")
    replace("pyproject.toml", "{ nets = ['a.invalid'] }", "{}")
    replace("pyproject.toml", '"0.1.0"', '"0.2.0"')
    replace("pyproject.toml", '"tools.py"', '"hello/tools.py"')
    output("sh", "-ec", "mkdir hello; mv tools.py hello; echo 'MARK = \"?\"' > hello/marks.py; touch hello/__init__.py")
    replace("hello/tools.py", "import os\n", "import os\nfrom .marks import MARK\n")
    replace("hello/tools.py", "{name}!", "{name}{MARK} {os.access('a.txt', os.R_OK) and open('a.txt').read()}")
    output("toolbay", "pack", "--output", "../two.toolbay")

    os.chdir("../user")
    output("sh", "-ec", "git init -q; toolbay init; toolbay install ../one.toolbay --yes --set greeting=Hi")
    assert greeting() == "Hi, Ada!"
    output("toolbay", "update", "hello", "../two.toolbay", "--yes")
    assert greeting().startswith("Hi, Ada? False")
    output("toolbay", "rollback", "hello")
    output("toolbay", "clean", "--yes")
    assert greeting() == "Hi, Ada!"
    output("sh", "-ec", "git add .toolbay; git -c user.name=a -c user.email=a@a.invalid commit -qm hello")
    with new_user():
        output("git", "clone", "-q", home / "user", home / "clone")
        os.chdir(home / "clone")
        output("sh", "-ec", "toolbay trust; toolbay install --yes")
        assert greeting() == "Hi, Ada!"

with new_user():
    output("toolbay", "new", "hello", "--lang", "typescript")
    output("sh", "-ec", "npm install-test; toolbay pack --unsigned --output ../a.toolbay", cwd="hello")
    output("toolbay", "install", "./a.toolbay", "--yes", "--set", "greeting=Hi")
    assert greeting() == "Hi, Ada!"

with new_user():
    output("sh", "-ec", "mkdir project; cd project; toolbay init")
    os.chdir("project")
    source = 'from slugify import slugify\ndef NAME(title: str):\n    """A slug."""\n    return slugify(title)\n'
    for name, file, text in [
        ("listed", "requirements.txt", "\ufeff# Mine.\r\npython-slugify  # for slugs\r\n"),
        ("declared", "pyproject.toml", "[project]\nname = 'a'\ndependencies = ['python-slugify']"),
        ("inline", "inline.py", "# /// script\n# dependencies = [\n#   'python-slugify',\n# ]\n# ///\n"),
    ]:
        Path(name).mkdir()
        Path(name, file).write_text(text)
        with Path(name, f"{name}.py").open("a") as tools:
            tools.write(source.replace("NAME", name))
        assert "installs python-slugify" in output("sh", "-c", f"toolbay import {name}/{name}.py --yes 2>&1")
        assert output("toolbay", "call", name, "title=A B") == "a-b\n"
    assert "inline: ready" in output("toolbay", "import", "inline/inline.py", "--yes")
    output("toolbay", "update", "--yes")
