"""`cargo install --git`, and then a new user's first toolkit, in an empty home folder."""

import os
import shutil
import tempfile
from pathlib import Path

from harness import BUILT, REPOSITORY, new_user, output

# The working tree as a repository. The same files give the same commit, so a second run builds nothing.
source = BUILT.with_name("install-source")
shutil.rmtree(source, ignore_errors=True)
shutil.copytree(REPOSITORY, source, ignore=shutil.ignore_patterns(".git", "target", BUILT.parent.name))
identity = {"NAME": "Toolbay", "EMAIL": "toolbay@example.com", "DATE": "2000-01-01T00:00:00Z"}
signed = {f"GIT_{role}_{key}": value for role in ["AUTHOR", "COMMITTER"] for key, value in identity.items()}
for step in [["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "All"]]:
    output("git", *step, cwd=source, env={**os.environ, **signed})

with tempfile.TemporaryDirectory() as prefix:
    # A debug build in the shared folder takes a fraction of the time.
    quickly = ["--debug", "--target-dir", BUILT.parent]
    output("cargo", "install", "--locked", "--git", source.as_uri(), "toolbay-cli", "--root", prefix, *quickly)
    shutil.rmtree(source)
    with new_user(Path(prefix, "bin")):
        assert shutil.which("toolbay").startswith(prefix)
        output("toolbay", "new", "first", "--lang", "c")
        output("make", "-C", "first")
        output("toolbay", "install", "first/libfirst.so", "--yes")
        assert output("toolbay", "call", "greet", "name=you") == "Hello, you!\n"
        output("toolbay", "new", "second")
        output("cargo", "tree", cwd="second")
